"""Placement during training, judged in a second: kernel regression on small crops of the real objects."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.datasets import Dataset
from boxpaint.layout import Layout, label_key
from boxpaint.layout.regions import box_array, overlaps
from boxpaint.training.survey import spread_over

PHOTOS, OBJECTS, PHOTO_SIDE = 400, 1500, 256
# A crop shows this much around its box on each side, so that the object's edge is in it.
CROP_SIDE, CONTEXT = 12, 0.15
# A box that overlaps no object by more than this is an example of "nothing there".
MISPLACED_IOU = 0.3
RIDGE = 0.1
# Far from every real crop, as noise is, all scores fall to 0.
LEAST_SCORE = 0.25


class PlacementProbe:
    def __init__(self, data: Dataset) -> None:
        self.rows = {label_key(label): row for row, label in enumerate(data.classes, 1)}
        random, crops, rows = np.random.default_rng(0), [], []
        samples = spread_over(data, PHOTOS)
        for sample in samples:
            boxes, own = box_array(sample.layout), self._rows(sample.layout)
            # Rare classes first, so that a crowded photo's share holds them.
            kept = np.argsort(np.bincount(own)[own] + random.random(len(own)))[
                : max(4, OBJECTS // len(samples))
            ]
            sides = boxes[kept, 2:] - boxes[kept, :2]
            corners = random.random(sides.shape) * (1 - sides)
            elsewhere = np.hstack([corners, corners + sides])
            elsewhere = elsewhere[overlaps(elsewhere, boxes).max(1, initial=0) <= MISPLACED_IOU]
            crops.append(_crops(sample.open_image((PHOTO_SIDE,) * 2), np.vstack([boxes[kept], elsewhere])))
            rows += [*own[kept], *[0] * len(elsewhere)]
        self.crops = torch.cat(crops)
        self.reach = self.crops.var(0, correction=0).sum().clamp(min=1e-6)
        targets = torch.eye(len(self.rows) + 1)[rows]
        self.weights = torch.linalg.solve(self._kernel(self.crops) + RIDGE * torch.eye(len(rows)), targets)

    def placed(self, layouts: Sequence[Layout], images: Iterable[Image.Image]) -> float | None:
        """The share of the boxes whose content looks like their class."""
        crops = torch.cat(
            [_crops(image, box_array(layout)) for layout, image in zip(layouts, images, strict=True)]
        )
        if not len(crops):
            return None
        score, row = (self._kernel(crops) @ self.weights).max(1)
        asked = torch.from_numpy(np.concatenate([self._rows(layout) for layout in layouts]))
        return ((row == asked) & (score >= LEAST_SCORE)).float().mean().item()

    def _rows(self, layout: Layout) -> np.ndarray:
        return np.array([self.rows[label_key(item.label)] for item in layout.objects], int)

    def _kernel(self, crops: Tensor) -> Tensor:
        return torch.exp(-torch.cdist(crops, self.crops).square() / self.reach)


def _crops(image: Image.Image, boxes: np.ndarray) -> Tensor:
    reach = CONTEXT * (boxes[:, 2:] - boxes[:, :2])
    wider = (boxes + np.hstack([-reach, reach])).clip(0, 1) * np.tile(image.size, 2)
    crops = [
        image.resize((CROP_SIDE, CROP_SIDE), Image.Resampling.BILINEAR, tuple(box)) for box in wider.tolist()
    ]
    pixels = torch.from_numpy(np.array(crops, np.float32).reshape(-1, CROP_SIDE**2, 3))
    # Most of a crop's mean is the light, not the object.
    return (pixels - 0.7 * pixels.mean(1, keepdim=True)).flatten(1) / 255
