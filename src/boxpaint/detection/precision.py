"""COCO's average precision for boxes, gathered picture by picture. No torch.

It keeps 24 bytes a detection, where pycocotools keeps every annotation and match as a dictionary.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from boxpaint.detection.placement import SIZES, Detection, boxes_of, keys_of
from boxpaint.layout import Layout
from boxpaint.layout.regions import areas, overlaps

THRESHOLDS, RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
MOST_DETECTIONS = 100
RANGES = {"all": (0, np.inf), **SIZES}
_LEAST, _MOST = np.array(list(RANGES.values())).T[..., None]
# A detection's row. For each size range, `hit` and `ignored` have one bit per IoU threshold.
_ROW = np.dtype([("score", "f8"), ("hit", "u2", len(RANGES)), ("ignored", "u2", len(RANGES))])
_BITS = 1 << np.arange(len(THRESHOLDS))


class AveragePrecision:
    def __init__(self) -> None:
        self.rows: dict[str, bytearray] = defaultdict(bytearray)
        self.objects: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(RANGES), int))

    def add(self, layout: Layout, detections: Sequence[Detection]) -> None:
        ranked = sorted(detections, key=lambda found: -found.score)
        boxes, keys, scores = boxes_of(ranked), keys_of(ranked), np.array([found.score for found in ranked])
        truths, true_keys = boxes_of(layout.objects), keys_of(layout.objects)
        for key in {*keys.tolist(), *true_keys.tolist()}:
            chosen, own = np.flatnonzero(keys == key)[:MOST_DETECTIONS], truths[true_keys == key]
            rows = _judged(boxes[chosen], own)
            rows["score"] = scores[chosen]
            self.rows[key] += rows.tobytes()
            self.objects[key] += _within(own).sum(1)

    def curve(self, size: str = "all", key: str | None = None) -> np.ndarray | None:
        """The AP at each threshold, of one class or as the mean of all. None without such objects."""
        column = list(RANGES).index(size)
        keys = [name for name, counts in self.objects.items() if counts[column] and key in (None, name)]
        return np.mean([self._curve(name, column) for name in keys], axis=0) if keys else None

    def _curve(self, key: str, column: int) -> list[float]:
        rows = np.frombuffer(bytes(self.rows[key]), _ROW)
        rows = rows[np.argsort(-rows["score"], kind="stable")]
        values = []
        for bit in _BITS:
            hits = np.cumsum(rows["hit"][rows["ignored"][:, column] & bit == 0, column] & bit > 0)
            precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
            best_later = np.maximum.accumulate(precision[::-1])[::-1]
            values.append(best_later[np.searchsorted(hits / self.objects[key][column], RECALLS)].mean())
        return values


def _within(boxes: np.ndarray) -> np.ndarray:
    """(ranges, boxes)."""
    return (areas(boxes) >= _LEAST) & (areas(boxes) <= _MOST)


def _judged(boxes: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """Detections of one class, best first. One is ignored if it, or its match, is outside a range."""
    hit = np.zeros((len(boxes), len(RANGES), len(THRESHOLDS)), bool)
    ignored = np.repeat(~_within(boxes).T[..., None], len(THRESHOLDS), axis=2)
    # Among equal overlaps, pycocotools takes the last.
    table, counted = overlaps(boxes, truths[::-1]), _within(truths[::-1])
    free = np.ones((len(RANGES), len(THRESHOLDS), len(truths)), bool)
    for row in np.flatnonzero(table.max(1, initial=0) >= THRESHOLDS[0]):
        worth = (table[row] + counted[:, None]) * (free & (table[row] >= THRESHOLDS[:, None]))
        ranges, thresholds = np.nonzero(worth.any(-1))
        best = worth[ranges, thresholds].argmax(-1)
        free[ranges, thresholds, best] = False
        hit[row, ranges, thresholds] = True
        ignored[row, ranges, thresholds] = ~counted[ranges, best]
    rows = np.zeros(len(boxes), _ROW)
    rows["hit"], rows["ignored"] = hit @ _BITS, ignored @ _BITS
    return rows
