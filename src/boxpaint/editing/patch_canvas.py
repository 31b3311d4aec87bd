"""One window of an edit, at the picture's resolution and at the network's."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor
from torch.nn import functional as F

from boxpaint.diffusion.inpainting import Known, spread_inward
from boxpaint.editing.cutouts import Cutout
from boxpaint.editing.plan import Patch
from boxpaint.layout import LayoutObject
from boxpaint.layout.depth import body, coverage
from boxpaint.layout.regions import WHOLE
from boxpaint.models.interface import Model

# How much of the picture's light a new object takes on.
OBJECT_TONING = 0.3
# The light is read from the ground, and from objects only where no ground is near.
OBJECT_WEIGHT = 0.02
LANCZOS = Image.Resampling.LANCZOS


class PatchCanvas:
    def __init__(
        self,
        model: Model,
        picture: Image.Image,
        patch: Patch,
        cutouts: Sequence[Cutout],
        random: np.random.Generator,
    ) -> None:
        self.model, self.picture, self.patch, window = model, picture, patch, patch.window
        self.grid = model.spec.grid(window.working)
        crop = picture.crop(window.crop)
        self.pixels, self.small = np.asarray(crop, np.float32), crop.resize(window.working, LANCZOS)
        carried = Image.new("L", window.size)
        for (x, y), _, matte, _ in cutouts:
            carried.paste(255, (x - window.crop[0], y - window.crop[1]), matte)
        self.redrawn, self.carried = window.redrawn(), np.asarray(carried) / np.float32(255)
        self.share = self.redrawn * (1 - self.carried)
        if patch.hidden:
            hidden, fresh = (
                self._union(body(item, WHOLE, self.grid) for item in part)
                for part in (patch.hidden, patch.fresh)
            )
            kept = Image.fromarray(hidden > fresh).convert("L").filter(ImageFilter.BoxBlur(1))
            kept = kept.resize(window.size, Image.Resampling.BILINEAR)
            self.share *= 1 - np.asarray(kept) / np.float32(255)
        # A large photo has grain that is finer than the network draws. The patch gets as much, as noise.
        fine = np.abs(self.pixels - np.asarray(self.small.resize(window.size, LANCZOS)))
        spread = np.minimum(fine, 2 * np.median(fine) + 1).mean()
        self.grain = spread * random.standard_normal((*fine.shape[:2], 1), np.float32)

    def known(self) -> Known:
        patch, free = self.patch, (self._cells(self.redrawn == 1) > 0).float()
        x0, hidden = self.model.codec.encode(np.array(self.small)[None]), self._covered(patch.hidden)
        ground = (1 - free) * (1 - hidden) * (1 - (1 - OBJECT_WEIGHT) * self._covered(patch.layout.objects))
        return Known(
            x0.lerp(spread_inward(x0, ground), hidden),
            torch.maximum(1 - free, self._cells(self.carried)),
            ground,
            1 - (1 - OBJECT_TONING) * self._covered(patch.fresh),
        )

    def blended(self, sample: Tensor) -> Image.Image:
        drawn = Image.fromarray(self.model.codec.decode(sample)[0]).resize(self.patch.window.size, LANCZOS)
        mixed = self.pixels + self.share[..., None] * (drawn + self.grain - self.pixels)
        return Image.fromarray(mixed.round().clip(0, 255).astype(np.uint8))

    def preview(self, x0: Tensor) -> list[Image.Image]:
        picture = self.picture.copy()
        picture.paste(self.blended(x0), self.patch.window.crop)
        return [picture]

    def _covered(self, objects: Iterable[LayoutObject]) -> Tensor:
        return self._cells(self._union(coverage(item, self.grid) for item in objects))

    def _union(self, masks: Iterable[np.ndarray]) -> np.ndarray:
        return reduce(np.maximum, masks, np.zeros(self.grid[::-1], np.float32))

    def _cells(self, values: np.ndarray) -> Tensor:
        cells = F.adaptive_avg_pool2d(torch.from_numpy(values).float()[None, None], self.grid[::-1])
        return cells.to(self.model.device)
