"""What is in a data set: counts and sizes."""

from collections import Counter
from math import sqrt
from typing import Any

import numpy as np

from boxpaint.datasets.dataset import Dataset
from boxpaint.datasets.screening import clipped_box


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Counts and sizes for `inspect`. An object's size is the square root of its share of the image."""
    sides: dict[str, list[float]] = {name: [] for name in dataset.classes}
    for entry in dataset.entries:
        for shape in entry.shapes:
            x0, y0, x1, y1 = clipped_box(shape.box, entry.canvas)
            sides[shape.label].append(sqrt((x1 - x0) * (y1 - y0)))
    counts = Counter(len(entry.shapes) for entry in dataset.entries)
    return {
        "format": dataset.format,
        "images": len(dataset),
        "objects": sum(map(len, sides.values())),
        "classes": {name: len(values) for name, values in sides.items()},
        "splits": dataset.splits,
        "problems": dataset.problems,
        "photos": sum(entry.photo is not None for entry in dataset.entries),
        "captions": sum(len(entry.captions) for entry in dataset.entries),
        "images_without_objects": counts[0],
        "objects_per_image": _spread(list(counts.elements())),
        "object_sizes": {name: _spread(values) for name, values in sides.items() if values},
    }


def _spread(values: list[Any]) -> dict[str, float]:
    return {
        "min": round(min(values), 4),
        "median": round(float(np.median(values)), 4),
        "max": round(max(values), 4),
    }
