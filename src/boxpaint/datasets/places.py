"""Where a data set lies on disk, so that no command writes there."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from boxpaint.datasets.entries import Entry
from boxpaint.datasets.source import Source
from boxpaint.datasets.splits import names_a_split

_USUAL_FOLDERS = ("images", "jpegimages", "labels", "annotations")


def places_of(source: Source, entries: Sequence[Entry]) -> frozenset[Path]:
    """DATA, `--images`, and the folders with the photos and labels of every split, wherever they lie."""
    photos = _folders(entry.photo for entry in entries)
    labels = _folders(entry.label_file for entry in entries)
    places = {source.path, *photos, *labels, *source.folders.walked}
    if source.images:
        places.add(source.images)
    else:
        # Protect a folder that holds both photos and labels, such as `pets` for `pets/data.yaml`.
        places |= set(map(_top, photos)) & set(map(_top, labels or {source.root}))
    return frozenset(places)


def _folders(files: Iterable[str | None]) -> set[Path]:
    return set(map(Path, {file.rpartition(os.sep)[0] or os.sep for file in files if file}))


def _top(folder: Path) -> Path:
    """The data set's top folder: `pets` for `pets/images/train` or `pets/annotations`."""
    for _ in range(2):
        if folder.name.lower() in _USUAL_FOLDERS or names_a_split(folder.name):
            folder = folder.parent
    return folder
