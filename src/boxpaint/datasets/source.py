"""The input of a format's reader: the data set's files, and ways to find their photos."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from boxpaint.datasets.entries import Classes
from boxpaint.datasets.folders import Folders, file_name, is_photo, photo_stem
from boxpaint.datasets.photo_finder import PhotoFinder
from boxpaint.datasets.problems import Problems
from boxpaint.datasets.splits import split_of_file, split_of_folders


@dataclass
class Source:
    """A data set's folder or annotation file (DATA). A reader fills in `classes` and `problems`."""

    path: Path
    images: Path | None = None
    protocol: str | None = None
    problems: Problems = field(default_factory=Problems)
    folders: Folders = field(default_factory=Folders)
    _finders: dict[tuple[Path, str | None], PhotoFinder] = field(default_factory=dict)

    @cached_property
    def classes(self) -> Classes:
        return Classes(self.problems)

    @cached_property
    def root(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def files(self) -> list[Path]:
        """Everything in DATA but the photos."""
        if self.path != self.root:
            return [self.path]
        return [Path(file) for file in self.folders.walk(self.root) if not is_photo(file)]

    def companion(self, *names: str) -> Path | None:
        """A file with one of these names, in DATA or beside it."""
        nearby = [*self.files, *self._beside]
        return next((file for name in names for file in nearby if file.name.lower() == name), None)

    @cached_property
    def _beside(self) -> list[Path]:
        return [self.root / name for name in self.folders.files(self.root) if not is_photo(name)]

    def split_of_folder(self, folder: Path) -> str | None:
        """The split that a folder's path names. Folders above the data set are ignored."""
        inside = folder.is_relative_to(self.root.parent)
        return split_of_folders(folder.relative_to(self.root.parent).parts if inside else [folder.name])

    def split_of_file(self, file: Path) -> str | None:
        return split_of_file(file.stem) or self.split_of_folder(file.parent)

    def finder(self, folder: Path, split: str | None) -> PhotoFinder:
        """Finds the photos of the annotations in `folder`."""
        if (folder, split) not in self._finders:
            self._finders[folder, split] = PhotoFinder(
                self.folders, folder, split, self.images, self._by_name
            )
        return self._finders[folder, split]

    def _by_name(self, name: str) -> Iterable[str]:
        return self._all_photos.get(name.lower(), ())

    @cached_property
    def _all_photos(self) -> dict[str, list[str]]:
        photos: dict[str, list[str]] = {}
        if self.images or self.path == self.root:
            for file in filter(is_photo, self.folders.walk(self.images or self.root)):
                photos.setdefault(file_name(file).lower(), []).append(file)
        return photos

    def photo_of(
        self, file: Path, recorded: str | None, split: str | None, labelled: Container[str]
    ) -> tuple[str, str | None]:
        """The name and path of the photo that `file` annotates. `labelled` has all annotation files' stems.

        The file's own stem is tried before the name recorded in it, which goes stale when files are renamed.
        """
        finder = self.finder(file.parent, split)
        recorded = (recorded or "").strip()
        stem = photo_stem(file_name(recorded))
        if stem == file.stem:
            return recorded, finder.find(recorded)
        photo = finder.find(file.stem)
        if photo is None and stem and stem not in labelled:
            photo = finder.find(recorded)
        return file.stem, photo
