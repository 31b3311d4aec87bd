"""Depth order: which objects are in front, and which are hidden."""

from collections.abc import Callable, Sequence

import numpy as np

from boxpaint.layout.moving import carried
from boxpaint.layout.regions import WHOLE, Region, shared_areas
from boxpaint.layout.types import Box, Layout, LayoutObject, label_key

# An object without an outline is taken to be a superellipse in its box, with this exponent.
ROUNDNESS = 2.5
# An object is hidden if less than this share of it shows, judged on a grid over its box.
HIDDEN_SHARE, COVER_GRID = 0.05, (32, 32)


def area(box: Box) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def shared_area(box: Box, other: Box) -> float:
    return area((max(box[0], other[0]), max(box[1], other[1]), min(box[2], other[2]), min(box[3], other[3])))


def front_to_back(layout: Layout) -> list[LayoutObject]:
    """Higher `z` first, then the smaller box, then the one that reaches lower. List order is ignored."""
    return sorted(layout.objects, key=_depth)


def _depth(item: LayoutObject) -> tuple:
    return -item.z, round(area(item.box), 9), -item.box[3], item.box, label_key(item.label), item.prompt or ""


def raised(items: Sequence[LayoutObject]) -> list[bool]:
    """For each object, whether its box overlaps that of an object with a lower `z`."""
    depths, boxes = np.array([item.z for item in items]), np.array([item.box for item in items])
    lowest = min(depths, default=0)
    return [
        bool(item.z > lowest and shared_areas(boxes[[index]], boxes[depths < item.z]).any())
        for index, item in enumerate(items)
    ]


def hidden(layout: Layout, boxes_cover: bool, ties: Callable[[LayoutObject], bool] | None = None) -> set[int]:
    """The indices of the objects that are covered by those in front of them.

    A higher `z` is in front. If `ties(item)` is true, objects of equal `z` can cover the item too, in the
    order of `front_to_back`. That order puts small objects first, so only `z` hides one inside a large one.
    An object covers its `body`. With `boxes_cover`, it covers its whole box, unless that box has less than
    half the area of the one behind it.
    """
    order = sorted(range(len(layout.objects)), key=lambda index: _depth(layout.objects[index]))
    items = [layout.objects[index] for index in order]
    depths, boxes = np.array([item.z for item in items]), np.array([item.box for item in items])
    found = set()
    for at, item in enumerate(items):
        ahead = at if ties and ties(item) else int(np.sum(depths > item.z))
        if not ahead:
            continue
        (shared,) = shared_areas(boxes[[at]], boxes[:ahead])
        if shared.sum() > (0 if item.has_outline else area(item.box) / 2):
            covers = [items[index] for index in np.argsort(-shared)[: np.count_nonzero(shared)]]
            if _is_covered(item, covers, boxes_cover):
                found.add(order[at])
    return found


def _is_covered(item: LayoutObject, covers: Sequence[LayoutObject], boxes_cover: bool) -> bool:
    showing = body(item, item.box, COVER_GRID)
    least = HIDDEN_SHARE * showing.sum()
    for cover in covers:
        square = boxes_cover and area(cover.box) >= area(item.box) / 2
        showing = showing & ~body(cover, item.box, COVER_GRID, np.inf if square else ROUNDNESS)
        if showing.sum() < least:
            return True
    return False


def coverage(item: LayoutObject, grid: tuple[int, int]) -> np.ndarray:
    """How much of each cell the object covers, as (height, width). The fullest cell is scaled to 1."""
    if item.has_outline:
        covered = Region().coverage(item, grid)
        if covered.any():
            return covered / covered.max()
    across, down = (
        np.diff((np.arange(cells + 1) / cells).clip(start, end))
        for cells, start, end in zip(grid, item.box[:2], item.box[2:], strict=True)
    )
    return np.outer(down / down.max(), across / across.max()).astype(np.float32)


def body(item: LayoutObject, view: Box, grid: tuple[int, int], roundness: float = ROUNDNESS) -> np.ndarray:
    """The object's mask on a grid over `view`: its outline, or else its box with rounded corners."""
    if outline := carried(item, view, WHOLE).outline(grid):
        return np.asarray(outline) > 127
    x, y = (
        np.abs(
            (2 * np.linspace(view[axis], view[axis + 2], 2 * cells + 1)[1::2] - sum(item.box[axis::2]))
            / np.ptp(item.box[axis::2])
        )
        for axis, cells in enumerate(grid)
    )
    return x**roundness + y[:, None] ** roundness <= 1


def blend_weights(
    items: Sequence[LayoutObject], masks: Sequence[np.ndarray], in_front: bool
) -> tuple[list[np.ndarray], np.ndarray]:
    """Blending weights for masks that are ordered from front to back, and for the uncovered rest.

    Where masks overlap, the higher `z` wins. At equal `z`, the front one wins if `in_front`, else they share.
    """
    left, total = np.ones_like(masks[0]), np.zeros_like(masks[0])
    weights, room, z = [], left, items[0].z
    for item, mask in zip(items, masks, strict=True):
        if in_front or item.z != z:
            room, z = left, item.z
        weights.append(np.minimum(mask, room))
        left = (left - mask).clip(min=0)
        total += weights[-1]
    return [weight / (total + left) for weight in weights], left / (total + left)
