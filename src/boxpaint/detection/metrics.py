"""AP and placement for one set of pictures: overall, by class and by size. No torch."""

from collections.abc import Collection, Sequence
from typing import Any

from boxpaint.detection.placement import SIZES, Detection, Match, Placement, Tally
from boxpaint.detection.precision import AveragePrecision
from boxpaint.layout import Layout, label_key


class DetectionMetrics:
    def __init__(self, labels: Collection[str]) -> None:
        """Objects and detections with other labels are left out."""
        self.labels = {label_key(label): label for label in labels}
        self.precision, self.placement = AveragePrecision(), Placement()
        self.pictures = 0

    def add(self, layout: Layout, detections: Sequence[Detection]) -> Match:
        layout = layout.with_objects(item for item in layout.objects if label_key(item.label) in self.labels)
        detections = [found for found in detections if label_key(found.label) in self.labels]
        self.pictures += 1
        self.precision.add(layout, detections)
        return self.placement.add(layout, detections)

    def figures(self) -> dict[str, Any]:
        return {"all": self.overall(), "classes": self.by_class(), "sizes": self.by_size()}

    def overall(self) -> dict[str, Any]:
        return self._figures(self.placement.total)

    def by_class(self) -> dict[str, dict[str, Any]]:
        tallies = self.placement.by_class
        return {
            label: self._figures(tallies[key], key=key)
            for key, label in self.labels.items()
            if key in tallies
        }

    def by_size(self) -> dict[str, dict[str, Any]]:
        tallies = self.placement.by_size
        return {size: self._figures(tallies[size], size) for size in SIZES if size in tallies}

    def _figures(self, tally: Tally, size: str = "all", key: str | None = None) -> dict[str, Any]:
        curve = self.precision.curve(size, key)
        ap, ap50, ap75 = (None,) * 3 if curve is None else map(float, (curve.mean(), curve[0], curve[5]))
        return {
            "objects": tally.asked,
            "ap": ap,
            "ap50": ap50,
            "ap75": ap75,
            "placement": tally.rate,
            "mean_iou": tally.mean_iou,
            "extra": tally.extra / self.pictures,
        }
