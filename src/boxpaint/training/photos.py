"""Training photos, decoded once and kept at the size that training needs."""

import math

from PIL import Image

from boxpaint.datasets import Dataset
from boxpaint.layout import Layout

CACHE_BYTES = 2**30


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
