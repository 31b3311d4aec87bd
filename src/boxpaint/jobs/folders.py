"""What every output folder needs: a place outside the data, a lock, and a manifest. No torch."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from boxpaint.datasets.folders import is_photo, tidy_path
from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.files import PARTIAL_SUFFIX, write_whole
from boxpaint.validation import check_format_version

LOCK_FILE = ".lock"
Manifest = dict[str, Any]


@contextmanager
def locked(folder: Path, *subfolders: str) -> Iterator[None]:
    """Holds the folder, and clears what a killed job left half-written in it and in `subfolders`."""
    if folder.is_file():
        raise BoxpaintError(f"{folder} is a file. Name a folder for the output.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK_FILE, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise BoxpaintError(
            f"Another job is writing to {folder}. Wait for it, or name another folder."
        ) from None
    try:
        for place in (folder, *(folder / name for name in subfolders)):
            for leftover in place.glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
        yield
    finally:
        lock.release()


def check_outside(places: Collection[Path], *outputs: Path) -> None:
    """Refuses an output that is one of a data set's `places` or lies inside one, by whatever path."""
    protected = {_identity(place): place for place in (*_linked_folders(places), *places) if place.exists()}
    for output in outputs:
        for path in (tidy_path(output), output.resolve()):
            for above in filter(Path.exists, (path, *path.parents)):
                if place := protected.get(_identity(above)):
                    raise BoxpaintError(
                        f"{output} is part of the data set at {place}, which is never written to."
                        " Name another place."
                    )


def _identity(path: Path) -> tuple[int, int]:
    """An id that is the same for every path to a file or folder, through links, mounts or letter case."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _linked_folders(places: Collection[Path]) -> set[Path]:
    """Where the photos really lie, if the data set holds only links to them."""
    folders = set()
    for place in places:
        with suppress(OSError), os.scandir(place) as entries:
            links = (entry for entry in entries if entry.is_symlink() and is_photo(entry.name))
            folders |= {Path(link.path).resolve().parent for link in links}
    return folders


def read_manifest(file: Path, version: int, keys: type = dict) -> Manifest | None:
    """None if the file is no manifest of boxpaint's. `keys` is a struct of the keys that it must have."""
    manifest = read_document(file) if file.exists() else None
    if not (isinstance(manifest, dict) and {"format_version", "weights"} <= manifest.keys()):
        return None
    try:
        manifest = dict(check_format_version(manifest, version))
    except ValueError as error:
        raise BoxpaintError(f"{file}: {error}") from None
    try:
        msgspec.convert(manifest, keys)
    except msgspec.ValidationError as error:
        raise BoxpaintError(
            f"{file} is damaged: {error}. Restore it, or run the job again into another folder."
        ) from None
    return manifest


def write_manifest(file: Path, manifest: Mapping[str, Any]) -> None:
    write_whole(file, json.dumps(manifest, indent=2) + "\n")
