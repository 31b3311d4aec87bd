"""The built-in data set `shapes`: procedural scenes, written to the user's cache on first use."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from boxpaint.datasets import shapes
from boxpaint.datasets.dataset import Sample
from boxpaint.datasets.writers import write_coco

NAME = "shapes"
# Increase this when the scenes change.
VERSION = 1
SPLITS = {"train": 2000, "val": 200, "test": 200}


def locate(data: str | PathLike[str]) -> Path:
    """The path of a data set. `shapes` is the built-in one, unless a file or folder has that name."""
    if fspath(data) != NAME or Path(data).exists():
        return Path(data)
    folder = user_cache_path("boxpaint", ensure_exists=True) / f"{NAME}-{VERSION}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            _write(whole := Path(scratch) / NAME)
            # Another process may have finished first.
            with suppress(OSError):
                whole.rename(folder)
    return folder


def _write(folder: Path) -> None:
    classes = {label: number for number, label in enumerate(shapes.LABELS, 1)}
    first = 0
    for split, count in SPLITS.items():
        (folder / split).mkdir(parents=True)
        write_coco(
            folder / split / "annotations.json", _saved(folder / split, range(first, first + count)), classes
        )
        first += count


def _saved(folder: Path, numbers: range) -> Iterator[Sample]:
    for number in numbers:
        image, layout = shapes.random_scene(np.random.default_rng([0, number]))
        image.save(path := folder / f"{number:04d}.png", compress_level=1)
        yield Sample(image_path=path, layout=layout, image_id=number)
