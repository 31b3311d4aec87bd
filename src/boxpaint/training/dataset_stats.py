"""What planning needs to know about the data."""

import hashlib
import math
import zlib
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from boxpaint.checksums import checksum_of
from boxpaint.datasets import Dataset, Sample
from boxpaint.layout import label_key

SURVEYED_PHOTOS = 5000
# Digests of older versions lack this prefix.
DIGEST_PREFIX = "sha256:"


@dataclass(frozen=True)
class DatasetStats:
    aspect: float
    # A side is the square root of an area. The median photo's is in pixels, and an object's is a share of it.
    photo_side: float
    object_sides: dict[str, list[float]]
    # The median object's shorter side, as a share of its photo's side.
    thickness: float
    has_outlines: bool
    most_objects: int


def spread_over(dataset: Dataset, count: int) -> list[Sample]:
    indices = np.linspace(0, len(dataset) - 1, min(count, len(dataset))).astype(int).tolist()
    return [dataset[index] for index in indices]


def dataset_stats(dataset: Dataset) -> DatasetStats:
    sizes, sides, thicknesses, has_outlines = [], defaultdict(list), [], False
    for sample in spread_over(dataset, SURVEYED_PHOTOS):
        width, height = sample.layout.size or sample.open_image().size
        sizes.append((width, height))
        for item in sample.layout.objects:
            x0, y0, x1, y1 = item.box
            sides[label_key(item.label)].append(math.sqrt((x1 - x0) * (y1 - y0)))
            thicknesses.append(min((x1 - x0) * width, (y1 - y0) * height) / math.sqrt(width * height))
            has_outlines |= item.has_outline
    most_objects = max(len(entry.shapes) for entry in dataset.entries)
    widths, heights = np.array(sizes).T
    return DatasetStats(
        float(np.median(widths / heights)),
        float(np.median(np.sqrt(widths * heights))),
        sides,
        float(np.median(thicknesses or [1])),
        has_outlines,
        most_objects,
    )


def data_digest(dataset: Dataset) -> str:
    """A hash of every photo and its annotations. It does not depend on where the folder lies."""
    digest = hashlib.sha256()
    for sample in dataset:
        assert sample.image_path is not None
        digest.update(bytes.fromhex(checksum_of(sample.image_path)))
        digest.update(repr((sample.layout.background, len(sample.layout.objects))).encode())
        for item in sample.layout.objects:
            mask = item.mask and zlib.crc32(item.mask.decode().tobytes())
            digest.update(repr((label_key(item.label), item.box, item.polygon, mask, item.prompt)).encode())
    return DIGEST_PREFIX + digest.hexdigest()
