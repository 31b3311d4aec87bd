"""Cached folder listings, and helpers for paths that were written on other machines."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from boxpaint.layout.image_file import IMAGE_FORMATS

_PHOTO_SUFFIXES = tuple(IMAGE_FORMATS)
_CLUTTER = (".", "__MACOSX", "@eaDir")


# These work on strings: with a hundred thousand photos, Path objects would cost seconds.
def is_photo(name: str) -> bool:
    return name.lower().endswith(_PHOTO_SUFFIXES)


def split_path(written: str) -> tuple[str, str]:
    """Splits a path into its folder and file name. It accepts both slashes and backslashes."""
    folder, _, name = written.strip().replace("\\", "/").rpartition("/")
    return folder, name


def file_name(written: str) -> str:
    return split_path(written)[1]


def photo_stem(name: str) -> str:
    """Removes a photo's suffix, but no other: a stem may contain dots, as Roboflow's do."""
    return name.rpartition(".")[0] if is_photo(name) else name


def tails(written: str) -> list[str]:
    """The path as written, then without its first part, and so on down to the empty path."""
    path = written.strip().replace("\\", "/")
    parts = [part for part in path.split("/") if part not in ("", ".")][-32:]
    return list(dict.fromkeys([path, *("/".join(parts[start:]) for start in range(len(parts) + 1))]))


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises where a path from elsewhere is forbidden)


def tidy_path(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (Path.resolve would lose the names of linked folders)


class Folders:
    def __init__(self) -> None:
        self._listings: dict[Path, tuple[list[str], list[str]]] = {}
        self._subfolders: dict[Path, dict[str, str]] = {}
        self._photos: dict[Path, dict[str, str]] = {}
        self.walked: set[Path] = set()

    def _listing(self, folder: Path) -> tuple[list[str], list[str]]:
        if folder not in self._listings:
            _, folders, files = next(os.walk(folder), ("", [], []))
            self._listings[folder] = _without_clutter(folders), _without_clutter(files)
        return self._listings[folder]

    def files(self, folder: Path) -> list[str]:
        return self._listing(folder)[1]

    def subfolders(self, folder: Path) -> list[str]:
        return self._listing(folder)[0]

    def named(self, folder: Path, names: Sequence[str]) -> list[Path]:
        """The folders in `folder` that have one of these names, in any letter case."""
        if folder not in self._subfolders:
            self._subfolders[folder] = {name.lower(): name for name in self._listing(folder)[0]}
        inside = self._subfolders[folder]
        return [folder / inside[name.lower()] for name in names if name.lower() in inside]

    def walk(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[str]:
        """Every file in and below `folder`, in a stable order. Follows links, unless they form a loop."""
        real = folder.resolve()
        if any(passed.is_relative_to(real) for passed in above):
            return
        self.walked.add(real)
        folders, files = self._listing(folder)
        prefix = f"{folder}{os.sep}"
        yield from (prefix + name for name in files)
        for name in folders:
            yield from self.walk(folder / name, (*above, real))

    def photos(self, folder: Path) -> dict[str, str]:
        """Maps the name and stem of each photo in `folder`, as written and in lower case, to its path."""
        if folder not in self._photos:
            prefix = f"{folder}{os.sep}"
            paths = {name: prefix + name for name in self.files(folder) if is_photo(name)}
            paths = {name.rpartition(".")[0]: path for name, path in reversed(paths.items())} | paths
            self._photos[folder] = {
                key.lower(): path for key, path in paths.items() if not key.islower()
            } | paths
        return self._photos[folder]


def _without_clutter(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith(_CLUTTER))
