"""Whether objects landed in their boxes, as a detector sees it. No torch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco_masks

from boxpaint.layout import Box, Layout, label_key

MIN_IOU = 0.5


class Detection(NamedTuple):
    label: str
    box: Box
    score: float


@dataclass
class Placement:
    """Counts by label. An object is placed if a detection of its class, used once, overlaps it by MIN_IOU."""

    min_score: float = 0.5
    asked: Counter[str] = field(default_factory=Counter)
    placed: Counter[str] = field(default_factory=Counter)
    extra: Counter[str] = field(default_factory=Counter)
    # Those of the extra detections that stand for no missed object, whatever its class.
    stray: int = 0

    def add(self, layout: Layout, detections: Sequence[Detection]) -> None:
        """A box that is listed again with the same label is one object: no picture could show it twice."""
        waiting = list({(label_key(item.label), item.box): item for item in layout.objects}.values())
        self.asked.update(label_key(item.label) for item in waiting)
        unmatched = []
        for found in sorted((d for d in detections if d.score >= self.min_score), key=lambda d: -d.score):
            key = label_key(found.label)
            candidates = [item for item in waiting if label_key(item.label) == key]
            overlaps = iou(found.box, [item.box for item in candidates])
            if candidates and overlaps.max() >= MIN_IOU:
                waiting.remove(candidates[overlaps.argmax()])
                self.placed[key] += 1
            else:
                self.extra[key] += 1
                unmatched.append(found)
        for found in unmatched:
            overlaps = iou(found.box, [item.box for item in waiting])
            if waiting and overlaps.max() >= MIN_IOU:
                del waiting[overlaps.argmax()]
            else:
                self.stray += 1


def iou(box: Box, others: Sequence[Box]) -> np.ndarray:
    sized = np.array([(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in (box, *others)], np.float64)
    return np.ravel(coco_masks.iou(sized[:1], sized[1:], [0] * len(others)))
