"""Whether the photos come from a fixed camera, and what it sees in each of its few views."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from boxpaint.datasets import Dataset, Sample
from boxpaint.diffusion.inpainting import spread_inward
from boxpaint.layout import Layout
from boxpaint.layout.regions import pixel_box
from boxpaint.training.dataset_stats import spread_over

COMPARED_PHOTOS, COMPARED_SIZE = 96, (48, 48)
FEWEST_PHOTOS = 20
# The share of the photos' contrast that their mean keeps: 0.78 for a chess board, 0.25 for blood smears.
FIXED_SHARE = 0.5
# A further view must serve this many photos, and leave no more than this share of what was unexplained.
MOST_VIEWS, FEWEST_IN_VIEW, UNEXPLAINED_SHARE = 4, 5, 0.8


def has_fixed_camera(data: Dataset) -> bool:
    if len(data) < FEWEST_PHOTOS:
        return False
    samples = spread_over(data, COMPARED_PHOTOS)
    photos = np.array(
        [sample.open_image(COMPARED_SIZE).resize(COMPARED_SIZE) for sample in samples], np.float32
    )
    photos -= photos.mean((1, 2), keepdims=True)
    return bool(photos.mean(0).var() > FIXED_SHARE * photos.var())


class CameraViews:
    """The photos, clustered by their backgrounds with greedy k-medoids. Each cluster is a view."""

    def __init__(self, data: Dataset) -> None:
        self.samples = spread_over(data, COMPARED_PHOTOS)
        grounds = _grounds(self.samples, COMPARED_SIZE)
        apart = np.array([_distances(ground, grounds) for ground in grounds])
        centres = [int(apart.sum(1).argmin())]
        while len(centres) < MOST_VIEWS:
            nearest = apart[centres].min(0)
            left = np.minimum(apart, nearest).sum(1)
            more = [*centres, int(left.argmin())]
            sizes = np.bincount(apart[more].argmin(0), minlength=len(more))
            if left.min() > UNEXPLAINED_SHARE * nearest.sum() or sizes.min() < FEWEST_IN_VIEW:
                break
            centres = more
        self.centres, self.members = grounds[centres], apart[centres].argmin(0)

    def __len__(self) -> int:
        return len(self.centres)

    def of(self, image: Image.Image, layout: Layout) -> int:
        return int(_distances(_ground(image, layout, COMPARED_SIZE), self.centres).argmin())

    def pictures(self, size: tuple[int, int]) -> np.ndarray:
        """Each view's median. What objects cover in all of its photos is filled from around it."""
        grounds = _grounds(self.samples, size)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            medians = np.array(
                [np.nanmedian(grounds[self.members == view], axis=0) for view in range(len(self))]
            )
        values = torch.from_numpy(medians).permute(0, 3, 1, 2)
        filled = spread_inward(values.nan_to_num(), values.isfinite().float())
        return filled.permute(0, 2, 3, 1).round().byte().numpy()


def _grounds(samples: Sequence[Sample], size: tuple[int, int]) -> np.ndarray:
    return np.array([_ground(sample.open_image(size), sample.layout, size) for sample in samples])


def _ground(image: Image.Image, layout: Layout, size: tuple[int, int]) -> np.ndarray:
    """The photo with NaN in its boxes, so that an object that seldom moves does not become scenery."""
    pixels = np.array(image.resize(size), np.float32)
    for x0, y0, x1, y1 in (pixel_box(item.box, size) for item in layout.objects):
        pixels[y0:y1, x0:x1] = np.nan
    return pixels


def _distances(ground: np.ndarray, others: np.ndarray) -> np.ndarray:
    apart = np.abs(others - ground).reshape(len(others), -1)
    return np.nansum(apart, axis=1) / np.isfinite(apart).sum(1).clip(min=1)
