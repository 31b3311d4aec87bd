"""Whether a box's content looks like its class, judged by kernel regression on crops of the real objects."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.layout import Layout, label_key
from boxpaint.layout.regions import box_array, overlaps

# A crop shows this much around its box on each side, so that the object's edge is in it.
CONTEXT = 0.15
PIXEL_SIDE = 12
# A box that overlaps no object by more than this is an example of "nothing there".
MISPLACED_IOU = 0.3
RIDGE = 0.1
# Far from every real crop, as noise is, all scores fall to 0.
LEAST_SCORE = 0.25

# From a picture and boxes in it to a feature vector for each box.
CropFeatures = Callable[[Image.Image, np.ndarray], Tensor]


def crops(image: Image.Image, boxes: np.ndarray, side: int) -> Tensor:
    """(boxes, side, side, 3), from 0 to 1."""
    context = CONTEXT * (boxes[:, 2:] - boxes[:, :2])
    wider = (boxes + np.hstack([-context, context])).clip(0, 1) * np.tile(image.size, 2)
    resized = [image.resize((side, side), Image.Resampling.BILINEAR, tuple(box)) for box in wider.tolist()]
    return torch.from_numpy(np.array(resized, np.float32).reshape(-1, side, side, 3)) / 255


def pixel_features(image: Image.Image, boxes: np.ndarray) -> Tensor:
    """Tiny crops. They take a second and need no download, but show only colour and rough shape."""
    pixels = crops(image, boxes, PIXEL_SIDE)
    # Most of a crop's mean is the light, not the object.
    return (pixels - 0.7 * pixels.mean((1, 2), keepdim=True)).flatten(1)


class PlacementProbe:
    def __init__(
        self,
        classes: Iterable[str],
        photos: Iterable[tuple[Image.Image, Layout]],
        objects_per_photo: int,
        features: CropFeatures = pixel_features,
    ) -> None:
        self.rows = {label_key(label): row for row, label in enumerate(classes, 1)}
        self.features = features
        random, known, rows = np.random.default_rng(0), [], []
        for image, layout in photos:
            boxes, own = box_array(layout), self._rows(layout)
            kept = classes_in_turn(own, random)[:objects_per_photo]
            sides = boxes[kept, 2:] - boxes[kept, :2]
            corners = random.random(sides.shape) * (1 - sides)
            elsewhere = np.hstack([corners, corners + sides])
            elsewhere = elsewhere[overlaps(elsewhere, boxes).max(1, initial=0) <= MISPLACED_IOU]
            if len(kept):
                known.append(features(image, np.vstack([boxes[kept], elsewhere])))
            rows += [*own[kept], *[0] * len(elsewhere)]
        self.known = torch.cat(known)
        self.bandwidth = self.known.var(0, correction=0).sum().clamp(min=1e-6)
        targets = torch.eye(len(self.rows) + 1)[rows]
        self.weights = torch.linalg.solve(self._kernel(self.known) + RIDGE * torch.eye(len(rows)), targets)

    def recognised(self, layouts: Sequence[Layout], images: Iterable[Image.Image]) -> np.ndarray:
        """For each object of each layout in turn, whether its box's content looks like its class."""
        pairs = zip(layouts, images, strict=True)
        seen = [self.features(image, box_array(layout)) for layout, image in pairs if layout.objects]
        if not seen:
            return np.zeros(0, bool)
        score, row = (self._kernel(torch.cat(seen)) @ self.weights).max(1)
        asked = np.concatenate([self._rows(layout) for layout in layouts])
        return (row.numpy() == asked) & (score.numpy() >= LEAST_SCORE)

    def _rows(self, layout: Layout) -> np.ndarray:
        return np.array([self.rows[label_key(item.label)] for item in layout.objects], int)

    def _kernel(self, features: Tensor) -> Tensor:
        return torch.exp(-torch.cdist(features, self.known).square() / self.bandwidth)


def classes_in_turn(classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A random order of the objects in which every class comes once before any comes twice."""
    order = random.permutation(len(classes))
    earlier_alike = np.tril(classes[order, None] == classes[order], -1).sum(1)
    return order[np.argsort(earlier_alike, kind="stable")]
