"""Editing, for both engines: each window is drawn again around what is known of it, and blended back."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from boxpaint.diffusion.inpainting import Known
from boxpaint.layout import Layout
from boxpaint.layout.depth import area, coverage
from boxpaint.layout.moving import cropped
from boxpaint.rendering.cutouts import Cutout, cut_out
from boxpaint.rendering.edits import Edit, Patch
from boxpaint.rendering.engines import AnyModel, engine_for
from boxpaint.rendering.painter import paint
from boxpaint.rendering.windows import Window, Zone

# The share done, and a function that gives the picture so far.
Progress = tuple[float, Callable[[], Image.Image]]
# How much of the picture's light a new object takes on.
OBJECT_TONING = 0.5
# The light is read from the ground, and from objects only where no ground is near.
OBJECT_WEIGHT = 0.02
# Away from the old label, at every level: the class is settled in the first steps.
RELABEL_GUIDANCE = 2


def edit_steps(
    model: AnyModel, edit: Edit, random: np.random.Generator, batch_size: int
) -> Iterator[Progress]:
    """The last picture is the result."""
    picture, sampling, done = edit.picture.convert("RGB"), edit.order.sampling, 0

    def redraw(patches: list[Patch], cutouts: list[Cutout]) -> Iterator[Progress]:
        nonlocal done
        for patch in patches:
            canvas = _Canvas(model, picture, patch, cutouts, random)
            guided = sampling
            if patch.unwanted and sampling.guidance > 1:
                guided = sampling.changed(
                    guidance=max(sampling.guidance, RELABEL_GUIDANCE), guided_range=None
                )
            engine, known = engine_for(model, canvas.grid, guided, patch.view), canvas.known()
            for count, step in enumerate(
                paint(
                    engine,
                    [patch.layout],
                    edit.order.layering,
                    [random],
                    batch_size,
                    known=known,
                    unwanted=patch.unwanted,
                )
            ):
                yield (
                    (done + count / sampling.steps) / max(len(edit.patches), done + 1),
                    partial(canvas.preview, step.clean),
                )
            picture.paste(canvas.blended(step.sample), patch.window.crop)
            done += 1

    yield from redraw(edit.clearing, [])
    moves = sorted(
        ((old, new) for _, old, new in edit.moves if old and new),
        key=lambda pair: (pair[1].z, -area(pair[1].box)),
    )
    cutouts = [
        cut_out(*move, edit.picture.convert("RGB"), picture, edit.source.objects, edit.target.objects)
        for move in moves
    ]
    for (_, new), cutout in zip(moves, cutouts, strict=True):
        # A cut-out has a rim, which may be wider than the margin.
        x, y = cutout.corner
        place = Window(
            (x, y, x + cutout.matte.width, y + cutout.matte.height),
            (0, 0),
            [Zone.around(new.box, picture.size, edit.options.margin, None)],
        )
        picture.paste(
            cutout.pixels,
            cutout.corner,
            Image.fromarray((place.redrawn() * np.asarray(cutout.matte)).astype(np.uint8)),
        )
    whole = [new for (_, new), cutout in zip(moves, cutouts, strict=True) if cutout.is_whole]
    yield from redraw(edit.drawing(whole), cutouts)
    yield 1, lambda: picture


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
            carried.paste(
                255, (cutout.corner[0] - window.crop[0], cutout.corner[1] - window.crop[1]), cutout.matte
            )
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

        def covered(layout: Layout) -> Tensor:
            masks = (coverage(item, self.grid) for item in layout.objects)
            return cells(reduce(np.maximum, masks, np.zeros(self.grid[::-1], np.float32)))

        return Known(
            self.model.codec.encode(np.array(self.small)[None]),
            torch.maximum(1 - free, cells(self.carried)),
            (1 - free) * (1 - (1 - OBJECT_WEIGHT) * covered(patch.layout)),
            1 - (1 - OBJECT_TONING) * covered(fresh),
        )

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
