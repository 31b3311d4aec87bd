"""Annotated data sets. No torch."""

from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from boxpaint.datasets.dataset import Dataset, Sample
from boxpaint.datasets.photos import photo_size

__all__ = ["Dataset", "Sample", "read_dataset", "read_for_training"]


def read_dataset(
    path: str | PathLike[str],
    split: str | None = None,
    *,
    images: Any = None,
    protocol: Any = None,
    ids: Any = None,
) -> Dataset:
    root = Path(path)
    config = yaml.safe_load((root / "data.yaml").read_text())
    names = config["names"]
    entries: list[Any] = []
    for part in ("train", "val", "test"):
        for photo in sorted((root / config[part]).iterdir()):
            if photo.suffix.lower() not in (".jpg", ".jpeg", ".png"):
                continue
            objects = []
            for line in (root / "labels" / part / f"{photo.stem}.txt").read_text().splitlines():
                index, x, y, w, h = map(float, line.split())
                if w > 0 and h > 0:
                    objects.append(
                        {"label": names[int(index)], "box": (x - w / 2, y - h / 2, x + w / 2, y + h / 2)}
                    )
            entries.append((len(entries), photo, part, photo_size(photo), objects))
    kept = [entry for entry in entries if split in (None, entry[2])]
    return Dataset("yolo", {name: index for index, name in enumerate(names)}, [], kept)


def read_for_training(
    path: str | PathLike[str],
    split: str | None = None,
    *,
    images: Any = None,
    protocol: Any = None,
    ids: Any = None,
) -> tuple[Dataset, Dataset]:
    return read_dataset(path, split or "train"), read_dataset(path, "val")
