"""Carrying out an edit: each patch is inpainted, and blended back into the picture."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PIL import Image

from boxpaint.editing.cutouts import Cutout, cut_out
from boxpaint.editing.patch_canvas import PatchCanvas
from boxpaint.editing.plan import EditPlan, Patch
from boxpaint.editing.windows import Window, Zone
from boxpaint.layout import LayoutObject
from boxpaint.layout.depth import area
from boxpaint.models.interface import Model
from boxpaint.sampling.plan import Picture
from boxpaint.sampling.sample import sample

# The share done, and a function that gives the picture so far, in a list.
Progress = tuple[float, Callable[[], list[Image.Image]]]
# The least guidance away from an object's old label. It runs at every step: the first ones settle the class.
RELABEL_GUIDANCE = 2


@dataclass
class Editor:
    model: Model
    edit: EditPlan
    random: np.random.Generator
    batch_size: int
    cutouts: list[Cutout] = field(default_factory=list)
    patches_done: int = 0

    def __post_init__(self) -> None:
        self.picture = self.edit.picture.convert("RGB")
        self.view = self.model.nearest_view(self.picture)

    def run(self) -> Iterator[Progress]:
        """Leaves the result in `picture`."""
        for patch in self.edit.clearing:
            yield from self._redraw(patch)
        for patch in self.edit.drawing(self._carry() if self.edit.moves else ()):
            yield from self._redraw(patch)
        if self.patches_done < len(self.edit.patches):
            # Objects that were carried whole needed no patch of their own.
            yield 1, lambda: [self.picture.copy()]

    def _redraw(self, patch: Patch) -> Iterator[Progress]:
        canvas = PatchCanvas(self.model, self.picture, patch, self.cutouts, self.random)
        sampling, layering = self.edit.generation.sampling, self.edit.generation.layering
        if patch.negative and sampling.guidance > 1:
            sampling = sampling.changed(guidance=max(sampling.guidance, RELABEL_GUIDANCE), guided_range=None)
        picture = Picture(0, patch.layout, self.view, patch.crop)
        draw = partial(sample, self.model, [picture], canvas.grid, sampling, layering, [self.random])
        steps = draw(self.batch_size, known=canvas.known(), negative=patch.negative)
        total = max(len(self.edit.patches), self.patches_done + 1)
        for count, step in enumerate(steps, 1):
            yield (self.patches_done + count / sampling.steps) / total, partial(canvas.preview, step.x0)
        self.picture.paste(canvas.blended(step.sample), patch.window.crop)
        self.patches_done += 1

    def _carry(self) -> list[LayoutObject]:
        """Pastes the moved objects, the rearmost first. Gives those that need no more drawing."""
        edit, original = self.edit, self.edit.picture.convert("RGB")
        moves = [(old, new) for _, old, new in edit.moves if old and new]
        moves.sort(key=lambda move: (move[1].z, -area(move[1].box)))
        self.cutouts = [
            cut_out(*move, original, self.picture, edit.source.objects, edit.target.objects) for move in moves
        ]
        for (_, new), ((x, y), pixels, matte, _) in zip(moves, self.cutouts, strict=True):
            # A cut-out has a rim, which may be wider than the margin.
            zone = Zone.around(new.box, original.size, edit.margin, None)
            allowed = Window((x, y, x + matte.width, y + matte.height), matte.size, [zone]).redrawn()
            self.picture.paste(
                pixels, (x, y), Image.fromarray((allowed * np.asarray(matte)).astype(np.uint8))
            )
        return [new for (_, new), cutout in zip(moves, self.cutouts, strict=True) if cutout.is_whole]
