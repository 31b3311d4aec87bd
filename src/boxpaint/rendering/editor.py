"""Editing, for both engines: each window is drawn again around what is known of it, and blended back."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from boxpaint.diffusion.inpainting import Known
from boxpaint.layout.depth import area, coverage
from boxpaint.layout.moving import cropped
from boxpaint.rendering.cutouts import Cutout, cut_out
from boxpaint.rendering.edits import Edit, Patch
from boxpaint.rendering.engines import AnyModel, engine_for
from boxpaint.rendering.painter import paint

# The share done, and a function that gives the picture so far.
Progress = tuple[float, Callable[[], Image.Image]]
# How much of the picture's light a new object takes on.
OBJECT_TONING = 0.3


def edit_steps(
    model: AnyModel, edit: Edit, random: np.random.Generator, batch_size: int
) -> Iterator[Progress]:
    """The last picture is the result."""
    picture, done, total = edit.picture.copy(), 0, sum(map(len, edit.stages))
    cutouts: list[Cutout] = []
    for patches in edit.stages:
        if patches is edit.stages[1]:
            cutouts = _carry(edit, picture)
        for patch in patches:
            canvas = _Canvas(model, picture, patch, cutouts, random)
            sampling = edit.order.sampling
            engine = engine_for(model, canvas.grid, sampling, patch.view)
            steps = paint(
                engine, [patch.layout], edit.order.layering, [random], batch_size, known=canvas.known()
            )
            for count, step in enumerate(steps):
                yield (done + count / sampling.steps) / total, partial(canvas.preview, step.clean)
            picture.paste(canvas.blended(step.sample), patch.window.crop)
            done += 1
    yield 1, lambda: picture


def _carry(edit: Edit, cleared: Image.Image) -> list[Cutout]:
    """Pastes the moved objects onto the cleared picture, the rearmost first."""
    moves = [(old, new) for _, old, new in edit.moves if old and new]
    moves.sort(key=lambda pair: (pair[1].z, -area(pair[1].box)))
    cutouts = [
        cut_out(old, new, edit.picture, cleared, edit.source.objects, edit.target.objects)
        for old, new in moves
    ]
    for cutout in cutouts:
        cleared.paste(cutout.pixels, cutout.box, cutout.matte)
    return cutouts


class _Canvas:
    """One window of the picture, at the picture's resolution and at the network's."""

    def __init__(
        self,
        model: AnyModel,
        picture: Image.Image,
        patch: Patch,
        cutouts: Sequence[Cutout],
        random: np.random.Generator,
    ) -> None:
        self.model, self.picture, self.patch, window = model, picture, patch, patch.window
        self.grid = window.working[0] // model.config.factor, window.working[1] // model.config.factor
        self.crop = picture.crop(window.crop)
        self.small = self.crop.resize(window.working, Image.Resampling.LANCZOS)
        carried = Image.new("L", window.size)
        for cutout in cutouts:
            carried.paste(255, (cutout.box[0] - window.crop[0], cutout.box[1] - window.crop[1]), cutout.matte)
        self.redrawn, self.carried = window.redrawn(), np.asarray(carried) / np.float32(255)
        # Grain finer than the network draws. Without it, a patch of a large photo looks wiped.
        fine = np.asarray(self.crop, np.float32) - self.small.resize(window.size, Image.Resampling.LANCZOS)
        spread = np.minimum(np.abs(fine), 2 * np.median(np.abs(fine)) + 1).mean()
        self.grain = spread * random.standard_normal((*fine.shape[:2], 1), np.float32)

    def known(self) -> Known:
        def cells(values: np.ndarray) -> Tensor:
            grid = F.adaptive_avg_pool2d(torch.from_numpy(values).float()[None, None], self.grid[::-1])
            return grid.to(self.model.device)

        free, patch = (cells(self.redrawn == 1) > 0).float(), self.patch
        fresh = cropped(patch.layout.model_copy(update={"objects": patch.fresh}), patch.view, self.grid, 1)
        objects = np.zeros(self.grid[::-1], np.float32)
        for item in fresh.objects:
            objects = np.maximum(objects, coverage(item, self.grid))
        clean = self.model.codec.encode(np.array(self.small)[None])
        pinned = torch.maximum(1 - free, cells(self.carried))
        return Known(clean, pinned, 1 - free, 1 - (1 - OBJECT_TONING) * cells(objects))

    def blended(self, sample: Tensor) -> Image.Image:
        drawn = Image.fromarray(self.model.codec.decode(sample)[0]).resize(
            self.crop.size, Image.Resampling.LANCZOS
        )
        share, old = (self.redrawn * (1 - self.carried))[..., None], np.asarray(self.crop, np.float32)
        return Image.fromarray(
            (old + share * (drawn + self.grain - old)).round().clip(0, 255).astype(np.uint8)
        )

    def preview(self, clean: Tensor) -> Image.Image:
        picture = self.picture.copy()
        picture.paste(self.blended(clean), self.patch.window.crop)
        return picture
