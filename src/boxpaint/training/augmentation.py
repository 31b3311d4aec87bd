"""The training photos, and which part of a photo an example shows."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from boxpaint.datasets import Dataset
from boxpaint.layout import Box, Layout
from boxpaint.layout.regions import WHOLE, Region

CACHE_BYTES = 2**30


def crop_shapes(window: int, stride: int) -> list[tuple[int, int]]:
    """Steps take turns through these (width, height), so that a model learns canvases of any aspect."""

    def side(share: float) -> int:
        return max(1, round(window * share / stride)) * stride

    square, long, short, small = side(1), side(1.25), side(0.75), side(0.625)
    return [(square, square), (long, short), (square, square), (short, long), (small, small)]


def scaled_crop(
    photo: tuple[int, int],
    side: float,
    shape: tuple[int, int],
    zooms: tuple[float, float],
    any_orientation: bool,
    random: np.random.Generator,
) -> Region:
    """A crop of `shape` from the photo scaled to the area of a square of `side`, and zoomed a little."""
    mirror, flip, transpose = random.random(3) < (0.5, 0.5 * any_orientation, 0.5 * any_orientation)
    width, height = shape[::-1] if transpose else shape
    scale = side / math.sqrt(photo[0] * photo[1]) * zooms[0] * (zooms[1] / zooms[0]) ** random.random()
    scale = max(scale, width / photo[0], height / photo[1])
    box = _placed(width / scale / photo[0], height / scale / photo[1], random)
    return Region(box, bool(mirror), bool(flip), bool(transpose))


def moved_onto_object(
    region: Region, boxes: np.ndarray, classes: np.ndarray, random: np.random.Generator
) -> Region:
    """The crop, shifted so that one object's centre lies in its middle part. Rare classes are as likely."""
    _, kinds, counts = np.unique(classes, return_inverse=True, return_counts=True)
    centre = random.choice(boxes, p=1 / counts[kinds] / len(counts)).reshape(2, 2).mean(0)
    sides = np.subtract(region.box[2:], region.box[:2])
    left, top = (centre - sides * random.uniform(0.15, 0.85, 2)).clip(0, (1 - sides).clip(0)).tolist()
    return replace(region, box=(left, top, min(1, left + sides[0]), min(1, top + sides[1])))


def paper_crop(photo: tuple[int, int], random: np.random.Generator) -> Region:
    """A mirror and, 5 times in 6, a crop of 30% to 100% of each side with an aspect within 2:1."""
    mirror = random.random() < 0.5
    if random.random() < 5 / 6:
        for width, height in random.uniform(0.3, 1, (50, 2)):
            if 0.5 <= width * photo[0] / (height * photo[1]) <= 2:
                return Region(_placed(width, height, random), mirror)
    return Region(WHOLE, mirror)


def centred_in(region: Region, boxes: np.ndarray) -> np.ndarray:
    """Indices of the boxes that the paper's crop keeps."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return np.flatnonzero(((centres > region.box[:2]) & (centres < region.box[2:])).all(axis=1))


def _placed(width: float, height: float, random: np.random.Generator) -> Box:
    left, top = random.random(2) * (max(0, 1 - width), max(0, 1 - height))
    return left, top, min(1, left + width), min(1, top + height)


class Photos:
    """Past the cache's size, photos are decoded on each use."""

    def __init__(self, dataset: Dataset, side: float) -> None:
        self.dataset = dataset
        self.side = side
        self.kept: dict[int, tuple[Image.Image, Layout]] = {}
        self.kept_bytes = 0

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> tuple[Image.Image, Layout]:
        """The photo, with at most the area of a square of `side` pixels, and its layout."""
        if index in self.kept:
            return self.kept[index]
        sample = self.dataset[index]
        image = sample.open_image(at_least=(math.ceil(self.side),) * 2)
        if (scale := self.side / math.sqrt(image.width * image.height)) < 1:
            size = math.ceil(image.width * scale), math.ceil(image.height * scale)
            image = image.resize(size, Image.Resampling.LANCZOS)
        photo = image, sample.layout
        if self.kept_bytes < CACHE_BYTES:
            self.kept[index] = photo
            self.kept_bytes += 4 * image.width * image.height + 1000 * len(photo[1].objects)
        return photo
