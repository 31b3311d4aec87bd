"""The difference between two layouts."""

import heapq
from collections.abc import Callable, Hashable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from boxpaint.layout.moving import carried
from boxpaint.layout.regions import Region, box_array, overlaps
from boxpaint.layout.types import Layout, LayoutObject, label_key

Kind = Literal["added", "removed", "moved", "resized", "relabelled", "reshaped", "reordered"]
# Boxes within this share of the canvas are equal, so rounding to pixels is not a change.
TOLERANCE = 1e-3
# Two outlines are equal if, stretched over the same box, their IoU is at least this.
SAME_OUTLINE, OUTLINE_GRID = 0.9, (48, 48)


class Change(NamedTuple):
    kind: Kind
    old: LayoutObject | None
    new: LayoutObject | None

    @property
    def keeps_look(self) -> bool:
        return self.kind in ("moved", "resized")


class Difference(NamedTuple):
    changes: list[Change]
    unchanged: list[LayoutObject]


def difference(source: Layout, target: Layout) -> Difference:
    old, new = dict(enumerate(source.objects)), dict(enumerate(target.objects))
    changes, unchanged = [], []
    for first, second in _pairs(old, new):
        if kind := _kind(first, second, target):
            changes.append(Change(kind, first, second))
        else:
            unchanged.append(second)
    changes += [Change("removed", item, None) for item in old.values()]
    return Difference([*changes, *(Change("added", None, item) for item in new.values())], unchanged)


def _pairs(
    old: dict[int, LayoutObject], new: dict[int, LayoutObject]
) -> Iterator[tuple[LayoutObject, LayoutObject]]:
    """Pairs objects by id, then by box, then by label and nearest place. Removes the paired ones."""

    def label(item: LayoutObject) -> str:
        return label_key(item.label)

    def pair_up(
        key: Callable[[LayoutObject], Hashable], reach: float, by_id: bool = False
    ) -> Iterator[tuple[LayoutObject, LayoutObject]]:
        groups: dict[Hashable, tuple[list[int], list[int]]] = {}
        for side, items in enumerate((old, new)):
            for index, item in items.items():
                groups.setdefault(key(item), ([], []))[side].append(index)
        groups.pop(None, None)
        for firsts, seconds in groups.values():
            for first, second in _nearest_first(
                [old[i] for i in firsts], [new[i] for i in seconds], reach, by_id
            ):
                yield old.pop(firsts[first]), new.pop(seconds[second])

    yield from pair_up(lambda item: None if item.id is None else str(item.id), np.inf, by_id=True)
    yield from pair_up(lambda item: (label(item), item.box), 0)
    yield from pair_up(label, TOLERANCE)
    yield from pair_up(lambda item: True, TOLERANCE)
    yield from pair_up(label, np.inf)


def _nearest_first(
    firsts: list[LayoutObject], seconds: list[LayoutObject], reach: float, by_id: bool
) -> Iterator[tuple[int, int]]:
    """Pairs the closest boxes first. The heap has one entry for each of `firsts`, so memory is linear."""
    if not seconds:
        return
    boxes, free = np.array([item.box for item in seconds]).T.copy(), np.ones(len(seconds), bool)
    named = np.array([item.id is not None for item in seconds])

    def nearest(row: int) -> tuple[float, int, int]:
        apart, own = np.abs(boxes - np.array(firsts[row].box)[:, None]).max(0), firsts[row].id
        # Objects with different ids are not paired, unless their box is the same.
        strangers = named & (apart > TOLERANCE) if own is not None and not by_id else False
        apart[~free | strangers] = np.inf
        return apart.min(), row, int(apart.argmin())

    heap = sorted(map(nearest, range(len(firsts))))
    while heap and heap[0][0] < np.inf and heap[0][0] <= reach:
        _, row, column = heapq.heappop(heap)
        if free[column]:
            free[column] = False
            yield row, column
        else:
            heapq.heappush(heap, nearest(row))


def _kind(old: LayoutObject, new: LayoutObject, target: Layout) -> Kind | None:
    if (label_key(old.label), old.prompt, old.color) != (label_key(new.label), new.prompt, new.color):
        return "relabelled"
    if not _same_outline(old, new):
        return "reshaped"
    shift = np.subtract(new.box, old.box)
    if np.abs(shift).max() > TOLERANCE:
        return "moved" if np.abs(shift[2:] - shift[:2]).max() <= TOLERANCE else "resized"
    if old.z != new.z and np.count_nonzero(overlaps(np.array([new.box]), box_array(target))) > 1:
        return "reordered"
    return None


def _same_outline(old: LayoutObject, new: LayoutObject) -> bool:
    """Whether two objects have the same shape. An object without an outline matches any shape."""
    if not (old.has_outline and new.has_outline) or (old.polygon, old.mask) == (new.polygon, new.mask):
        return True
    first, second = (
        Region(new.box).coverage(item, OUTLINE_GRID) for item in (carried(old, old.box, new.box), new)
    )
    return np.minimum(first, second).sum() >= SAME_OUTLINE * np.maximum(first, second).sum()
