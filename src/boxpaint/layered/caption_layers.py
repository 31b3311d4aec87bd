"""The layers of a layout for a text-to-image model: one an object, and the background. No torch."""

from collections.abc import Callable

import numpy as np

from boxpaint.layered.captions import background_caption, object_caption, whole_caption
from boxpaint.layered.stack import LayerMasks, LayerSpec, LayerStack, Subject
from boxpaint.layout import Layout, LayoutObject
from boxpaint.layout.depth import area, blend_weights, coverage, front_to_back, hidden
from boxpaint.layout.regions import areas, shared_areas
from boxpaint.models.config import Layering

# An object that outgrows its box is cut square. So it starts in this share of each side, and then gets
# the box and this many cells around it.
EARLY_SIDE, LATE_MARGIN = 0.85, 0.3
# An object stands on one behind it that holds this much of its box.
STANDING_SHARE = 0.9
# A rearmost box that covers this much of the canvas is the background.
GROUND_SHARE = 0.99


def caption_stack(
    layout: Layout, grid: tuple[int, int], layering: Layering, fits: Callable[[str], bool]
) -> LayerStack[str | None]:
    layout = layout.without_objects(hidden(layout, boxes_cover=True))
    caption, negative = whole_caption(layout), layout.negative_prompt or None
    if not layout.objects or not layering.layered:
        return LayerStack.flat(caption, negative)
    items, background = front_to_back(layout), background_caption(layout)
    whole: LayerSpec[str | None] | None = LayerSpec("whole picture", caption) if fits(caption) else None
    if layering.as_published:
        return LayerStack(_published(items, background, grid, layering), whole, negative)
    if len(items) > 1 and area(items[-1].box) >= GROUND_SHARE and not items[-1].has_outline:
        background = object_caption(items.pop())
    return LayerStack(_isolated(items, background, grid, layering, fits), whole, negative, background)


def _published(
    items: list[LayoutObject], background: str, grid: tuple[int, int], layering: Layering
) -> list[LayerSpec[str | None]]:
    masks = [coverage(item, grid) for item in items]
    weights, uncovered = blend_weights(items, masks, layering.overlap == "front")
    planes: list[LayerSpec[str | None]] = []
    for item, mask, reach in zip(items, masks, map(LayerMasks, weights), strict=True):
        planes.append(
            LayerSpec(object_caption(item), object_caption(item), reach, reach, Subject(item, mask, None))
        )
    return [*planes, LayerSpec(background, background, LayerMasks(uncovered), LayerMasks(uncovered))]


def _isolated(
    items: list[LayoutObject],
    background: str,
    grid: tuple[int, int],
    layering: Layering,
    fits: Callable[[str], bool],
) -> list[LayerSpec[str | None]]:
    """Each layer sees its own object and what that stands on. It would take any other for its own."""
    bases = _bases(items)

    def reaches(side: float, margin: float) -> tuple[list[np.ndarray], list[LayerMasks]]:
        masks = [_resized_mask(item, side, margin, grid) for item in items]
        weights, uncovered = blend_weights(items, masks, layering.overlap == "front")
        views = [weight.copy() for weight in weights]
        for index, base in enumerate(bases):
            if base is not None:
                views[index] += weights[base]
                views[base] += weights[index]
        return masks, [*map(LayerMasks, weights, views), LayerMasks(uncovered, uncovered)]

    (masks, early), (_, late) = reaches(EARLY_SIDE, 0), reaches(1, LATE_MARGIN)
    planes: list[LayerSpec[str | None]] = []
    for index, (item, base) in enumerate(zip(items, bases, strict=True)):
        # A box holds more than its object, and the rest must match what lies around it.
        setting = background if base is None else f"{object_caption(items[base])}, {background}"
        name = object_caption(item)
        caption, absent = (both, setting) if fits(both := f"{name}, {setting}") else (name, None)
        planes.append(
            LayerSpec(name, caption, early[index], late[index], Subject(item, masks[index], absent))
        )
    planes.append(LayerSpec(background, background, early[-1], late[-1]))
    return [plane for plane in planes if np.any(plane.early.weight) or np.any(plane.late.weight)]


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
        # An outline already has its object's form. It gets the margin as more of the cells on its edge.
        return np.minimum(coverage(item, grid) / (1 - 2 * margin), 1)
    x0, y0, x1, y1 = item.box
    dx, dy = (side - 1) * (x1 - x0) / 2 + margin / grid[0], (side - 1) * (y1 - y0) / 2 + margin / grid[1]
    return coverage(item.model_copy(update={"box": (x0 - dx, y0 - dy, x1 + dx, y1 + dy)}), grid)
