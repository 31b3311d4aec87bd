"""Whether objects landed in their boxes, as a detector sees it. No torch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from boxpaint.layout import Box, Layout, LayoutObject, label_key
from boxpaint.layout.depth import area
from boxpaint.layout.regions import overlaps

MIN_IOU, MIN_SCORE = 0.5, 0.5
# COCO's sizes as shares of the picture, at the 512x512 of the YOLO score.
SIZES = {
    "small": (0, (32 / 512) ** 2),
    "medium": ((32 / 512) ** 2, (96 / 512) ** 2),
    "large": ((96 / 512) ** 2, 1),
}


class Detection(NamedTuple):
    label: str
    box: Box
    score: float


class ObjectMatch(NamedTuple):
    item: LayoutObject
    # The detection that matches it, if any.
    found: Detection | None
    # Its IoU with the nearest detection of its class.
    iou: float


class Match(NamedTuple):
    objects: list[ObjectMatch]
    extra: list[Detection]

    @property
    def missed(self) -> list[LayoutObject]:
        return [one.item for one in self.objects if one.found is None]


def match(layout: Layout, detections: Iterable[Detection], min_score: float = MIN_SCORE) -> Match:
    """An object is placed if a detection of its class, used once, overlaps it by MIN_IOU.

    A box that is listed again with the same label is one object: no picture could show it twice.
    """
    items = list({(label_key(item.label), item.box): item for item in layout.objects}.values())
    sure = sorted((found for found in detections if found.score >= min_score), key=lambda found: -found.score)
    table = overlaps(boxes_of(sure), boxes_of(items)) * (keys_of(sure)[:, None] == keys_of(items))
    placers, extra = _assign(table)
    return Match(
        [
            ObjectMatch(item, sure[placers[index]] if index in placers else None, iou)
            for index, (item, iou) in enumerate(zip(items, table.max(0, initial=0).tolist(), strict=True))
        ],
        [sure[index] for index in extra],
    )


def _assign(table: np.ndarray) -> tuple[dict[int, int], list[int]]:
    """Each row in turn takes its best free column. Gives each column's row, and the rows left over."""
    free, taken, left = np.ones(table.shape[1]), {}, []
    for row, values in enumerate(table):
        if (values * free).max(initial=0) >= MIN_IOU:
            taken[column := int((values * free).argmax())] = row
            free[column] = 0
        else:
            left.append(row)
    return taken, left


def boxes_of(things: Sequence[Detection] | Sequence[LayoutObject]) -> np.ndarray:
    return np.array([thing.box for thing in things], np.float64).reshape(-1, 4)


def keys_of(things: Sequence[Detection] | Sequence[LayoutObject]) -> np.ndarray:
    return np.array([label_key(thing.label) for thing in things], str)


def size_of(thing: Detection | LayoutObject) -> str:
    return next((name for name, (_, most) in SIZES.items() if area(thing.box) <= most), "large")


@dataclass
class Tally:
    asked: int = 0
    placed: int = 0
    extra: int = 0
    iou_sum: float = 0

    @property
    def rate(self) -> float | None:
        return self.placed / self.asked if self.asked else None

    @property
    def mean_iou(self) -> float | None:
        return self.iou_sum / self.asked if self.asked else None


@dataclass
class Placement:
    min_score: float = MIN_SCORE
    total: Tally = field(default_factory=Tally)
    by_class: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    by_size: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    # The extra detections that do not lie on a missed object of any class.
    stray: int = 0

    def add(self, layout: Layout, detections: Iterable[Detection]) -> Match:
        result = match(layout, detections, self.min_score)
        for item, found, iou in result.objects:
            for tally in self._tallies(item):
                tally.asked += 1
                tally.placed += found is not None
                tally.iou_sum += iou
        for found in result.extra:
            for tally in self._tallies(found):
                tally.extra += 1
        self.stray += len(_assign(overlaps(boxes_of(result.extra), boxes_of(result.missed)))[1])
        return result

    def _tallies(self, thing: Detection | LayoutObject) -> tuple[Tally, ...]:
        return self.total, self.by_class[label_key(thing.label)], self.by_size[size_of(thing)]
