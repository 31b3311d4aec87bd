"""Which object shows where."""

from collections.abc import Sequence

import numpy as np

from boxpaint.layout.moving import carried
from boxpaint.layout.regions import WHOLE, Region
from boxpaint.layout.types import Box, Layout, LayoutObject, label_key


def area(box: Box) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def shared_area(box: Box, other: Box) -> float:
    return area((max(box[0], other[0]), max(box[1], other[1]), min(box[2], other[2]), min(box[3], other[3])))


def front_to_back(layout: Layout) -> list[LayoutObject]:
    """By `z`, then the smaller, then the one that stands lower. The list's order plays no part."""

    def depth(item: LayoutObject) -> tuple:
        return (
            -item.z,
            round(area(item.box), 9),
            -item.box[3],
            item.box,
            label_key(item.label),
            item.prompt or "",
        )

    return sorted(layout.objects, key=depth)


def coverage(item: LayoutObject, grid: tuple[int, int]) -> np.ndarray:
    """(height, width): the object's share of each cell. One too small to fill any cell is given one."""
    if item.has_outline:
        covered = Region().coverage(item, grid)
        if covered.any():
            return covered / covered.max()
    across, down = (
        np.diff((np.arange(cells + 1) / cells).clip(start, end))
        for cells, start, end in zip(grid, item.box[:2], item.box[2:], strict=True)
    )
    return np.outer(down / down.max(), across / across.max()).astype(np.float32)


def body(item: LayoutObject, view: Box, grid: tuple[int, int], roundness: float = 2.5) -> np.ndarray:
    """On a grid over `view`: its outline, else its box without the corners, where other things lie."""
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


def blend_weights(masks: Sequence[np.ndarray], in_front: bool) -> tuple[list[np.ndarray], np.ndarray]:
    """For masks from front to back, and for what they leave. Overlaps go to the front one, or are shared."""
    left, total = np.ones_like(masks[0]), np.zeros_like(masks[0])
    weights = []
    for mask in masks:
        weights.append(np.minimum(mask, left) if in_front else mask)
        left = (left - mask).clip(min=0)
        total += weights[-1]
    return [weight / (total + left) for weight in weights], left / (total + left)
