"""Two ways to draw each object from its own caption: LRDiff as published, and our default. No torch."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from boxpaint.layered.captions import background_caption, object_caption, whole_caption
from boxpaint.layered.settings import Layering
from boxpaint.layered.stack import LayerMasks, LayerSpec, LayerStack, Subject
from boxpaint.layout import Layout, LayoutObject
from boxpaint.layout.depth import area, blend_weights, coverage, front_to_back, hidden
from boxpaint.layout.regions import areas, shared_areas

if TYPE_CHECKING:
    from torch import Tensor

# Whether the text encoder can read all of a caption.
Fits = Callable[[str], bool]
# An object stands on one behind it that holds this much of its box.
STANDING_SHARE = 0.9


class Shift(NamedTuple):
    """What vision guidance adds to a layer's input, and to the starting noise: (channels, height, width)."""

    input: "Tensor"
    start: "Tensor | None" = None


class Published:
    """Every layer sees the whole picture, and vision guidance lasts for all the layered steps."""

    steered_share = 1.0

    def layers(
        self, items: list[LayoutObject], background: str, grid: tuple[int, int], front: bool, fits: Fits
    ) -> tuple[list[LayerSpec], str | None]:
        """Also gives the backdrop. `items` run from front to back, and with `front` the first one shows."""
        masks = [coverage(item, grid) for item in items]
        weights, uncovered = blend_weights(items, masks, front)
        layers = [
            LayerSpec(object_caption(item), object_caption(item), own, own, Subject(item, mask, None))
            for item, mask, own in zip(items, masks, map(LayerMasks, weights), strict=True)
        ]
        return [
            *layers,
            LayerSpec(background, background, LayerMasks(uncovered), LayerMasks(uncovered)),
        ], None

    def shift(self, vector: "Tensor", mask: np.ndarray, early: LayerMasks) -> Shift:
        return Shift(vector * (2 * vector.new_tensor(mask) - 1))


class Isolated:
    """Each layer sees only its own object and what that stands on, so it cannot take another for its own."""

    # Vision guidance lasts for this share of the layered steps. Longer, it fills each box to its corners.
    steered_share = 0.4
    # An object that outgrows its mask gets straight edges. So the mask starts at this share of the box's
    # sides, and later is the box with a margin of this many cells.
    early_side, late_margin = 0.85, 0.3
    # A rearmost box that covers this much of the canvas is the background.
    ground_share = 0.99
    # A strength is meant for a mask of the usual number of cells. Masks below the fewest count as the fewest.
    usual_cells, fewest_cells = 18, 6
    # The shift outside the mask, as a share of the shift inside it.
    outside_share = 0.3

    def layers(
        self, items: list[LayoutObject], background: str, grid: tuple[int, int], front: bool, fits: Fits
    ) -> tuple[list[LayerSpec], str | None]:
        if len(items) > 1 and area(items[-1].box) >= self.ground_share and not items[-1].has_outline:
            items, background = items[:-1], object_caption(items[-1])
        bases = _bases(items)
        masks = [_resized_mask(item, self.early_side, 0, grid) for item in items]
        late_masks = [_resized_mask(item, 1, self.late_margin, grid) for item in items]
        early, late = (_isolated(*blend_weights(items, some, front), bases) for some in (masks, late_masks))
        layers = []
        for at, (item, base) in enumerate(zip(items, bases, strict=True)):
            # An object does not fill its box. Naming the setting makes the rest match the surroundings.
            setting = background if base is None else f"{object_caption(items[base])}, {background}"
            name = object_caption(item)
            caption, absent = (both, setting) if fits(both := f"{name}, {setting}") else (name, None)
            layers.append(LayerSpec(name, caption, early[at], late[at], Subject(item, masks[at], absent)))
        layers.append(LayerSpec(background, background, early[-1], late[-1]))
        return [one for one in layers if np.any(one.early.weight) or np.any(one.late.weight)], background

    def shift(self, vector: "Tensor", mask: np.ndarray, early: LayerMasks) -> Shift:
        # The shift must outweigh the mean of the mask's noise, which falls with the root of its cell count.
        vector = vector * math.sqrt(self.usual_cells / max(mask.sum(), self.fewest_cells))
        shown, outside = vector.new_tensor(early.weight), 1 - vector.new_tensor(mask)
        return Shift(vector * (shown - self.outside_share * outside), vector * shown)


def strategy_for(layering: Layering) -> Published | Isolated:
    return Published() if layering.as_published else Isolated()


def caption_stack(layout: Layout, grid: tuple[int, int], layering: Layering, fits: Fits) -> LayerStack:
    """A layer for each object, and one for the background."""
    layout = layout.without_objects(hidden(layout, boxes_cover=True))
    caption, negative = whole_caption(layout), layout.negative_prompt or None
    if not layout.objects or not layering.layered:
        return LayerStack.flat(caption, negative)
    layers, backdrop = strategy_for(layering).layers(
        front_to_back(layout), background_caption(layout), grid, layering.overlap == "front", fits
    )
    return LayerStack(
        layers, LayerSpec("whole picture", caption) if fits(caption) else None, negative, backdrop
    )


def _isolated(weights: list[np.ndarray], uncovered: np.ndarray, bases: list[int | None]) -> list[LayerMasks]:
    """An object and its base see each other. The last masks are the background's."""
    visible = [weight.copy() for weight in weights]
    for index, base in enumerate(bases):
        if base is not None:
            visible[index] += weights[base]
            visible[base] += weights[index]
    return [*map(LayerMasks, weights, visible), LayerMasks(uncovered, uncovered)]


def _bases(items: list[LayoutObject]) -> list[int | None]:
    """For each object, the nearest much larger one behind it that holds it."""
    boxes = np.array([item.box for item in items])
    sizes, bases = areas(boxes), []
    for index, own in enumerate(sizes):
        (shared,) = shared_areas(boxes[[index]], boxes)
        holders = np.flatnonzero((sizes >= 2 * own) & (shared >= STANDING_SHARE * own))
        bases.append(next((int(holder) for holder in holders if holder > index), None))
    return bases


def _resized_mask(item: LayoutObject, side: float, margin: float, grid: tuple[int, int]) -> np.ndarray:
    if item.has_outline:
        # An outline is not resized. For a margin, the cells that its edge crosses count more.
        return np.minimum(coverage(item, grid) / (1 - 2 * margin), 1)
    x0, y0, x1, y1 = item.box
    dx, dy = (side - 1) * (x1 - x0) / 2 + margin / grid[0], (side - 1) * (y1 - y0) / 2 + margin / grid[1]
    return coverage(item.model_copy(update={"box": (x0 - dx, y0 - dy, x1 + dx, y1 + dy)}), grid)
