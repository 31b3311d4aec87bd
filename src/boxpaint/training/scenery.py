"""Whether the photos come from one fixed camera, and what it sees when the objects are gone."""

import numpy as np

from boxpaint.datasets import Dataset
from boxpaint.training.survey import spread_over

COMPARED_PHOTOS, COMPARED_SIZE = 63, (48, 48)
# With fewer, the median would keep the objects.
FEWEST_PHOTOS = 20
# The share of the photos' contrast that their mean keeps: 0.78 for a chess board, 0.25 for blood smears.
FIXED_SHARE = 0.5


def has_fixed_camera(data: Dataset) -> bool:
    if len(data) < FEWEST_PHOTOS:
        return False
    photos = _photos(data, COMPARED_SIZE).astype(np.float32)
    photos -= photos.mean((1, 2), keepdims=True)
    return bool(photos.mean(0).var() > FIXED_SHARE * photos.var())


def median_photo(data: Dataset, size: tuple[int, int]) -> np.ndarray:
    return np.median(_photos(data, size), axis=0).astype(np.uint8)


def _photos(data: Dataset, size: tuple[int, int]) -> np.ndarray:
    return np.array([sample.open_image(size).resize(size) for sample in spread_over(data, COMPARED_PHOTOS)])
