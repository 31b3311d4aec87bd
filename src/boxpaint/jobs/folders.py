"""Taking an output folder for one job at a time. No torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from boxpaint.errors import BoxpaintError
from boxpaint.files import PARTIAL_SUFFIX

LOCK_FILE = ".lock"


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


def check_outside(output: Path, data: Path) -> None:
    if data.is_dir() and output.resolve().is_relative_to(data.resolve()):
        raise BoxpaintError(
            f"{output} is inside the data set {data}, which is never written to. Name another place."
        )
