"""Finds the photo on this machine that an annotation names."""

from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import unquote

from boxpaint.datasets.folders import Folders, is_folder, photo_stem, split_path, tails, tidy_path
from boxpaint.datasets.splits import split_of_folders, standard_split

_PHOTO_FOLDERS = ("images", "JPEGImages", "img", "imgs", "data")


class PhotoFinder:
    """Finds photos for the annotations of one split in one folder."""

    def __init__(
        self,
        folders: Folders,
        folder: Path,
        split: str | None,
        images: Path | None,
        photos_named: Callable[[str], Iterable[str]],
    ) -> None:
        self._folders, self._images, self._photos_named = folders, images, photos_named
        self._split = standard_split(split)
        self._listings: dict[str, list[dict[str, str]]] = {}
        tops = [images] if images else [folder, folder.parent]
        if not images and folder.name == split:
            tops.append(folder.parent.parent)
        plain = [base for top in tops for base in (*folders.named(top, _PHOTO_FOLDERS), top)]
        own = [found for base in plain for found in folders.named(base, [split or "default"])]
        own += [found for base in own for found in folders.named(base, _PHOTO_FOLDERS)]
        # A photo beside its annotations comes first, and then the split's own folders.
        self._bases = list(dict.fromkeys([*([] if images else [folder]), *own, *plain]))

    def find(self, written: str) -> str | None:
        folder, name = split_path(written)
        if folder not in self._listings:
            self._listings[folder] = self._listings_for(folder)
        for photos in self._listings[folder]:
            if name in photos:
                return photos[name]
        return self._find_respelt(self._listings[folder], name) or self._find_anywhere(name)

    def _listings_for(self, written: str) -> list[dict[str, str]]:
        candidates = dict.fromkeys(tidy_path(base / tail) for tail in tails(written) for base in self._bases)
        found = (folder for folder in candidates if is_folder(folder))
        return [self._folders.photos(f) for f in found if not self._images or f.is_relative_to(self._images)]

    @staticmethod
    def _find_respelt(listings: list[dict[str, str]], name: str) -> str | None:
        """Looks for the name in another letter case, with another suffix, or with URL escapes decoded."""
        if not any(listings):
            return None
        stem = photo_stem(name)
        keys = (name.lower(), stem, stem.lower(), unquote(name))
        return next((photos[key] for key in keys for photos in listings if key in photos), None)

    def _find_anywhere(self, name: str) -> str | None:
        """Searches all of the data for the name, except other splits' folders. Only a single match counts."""
        found = [path for path in self._photos_named(name) if self._may_be_ours(path)]
        return found[0] if len(found) == 1 else None

    def _may_be_ours(self, path: str) -> bool:
        split = standard_split(split_of_folders(Path(path).parts[-3:-1]))
        return None in (split, self._split) or split == self._split
