"""YOLO, as Ultralytics and Darknet lay it out: one text file for each photo, in fractions."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from boxpaint.datasets.entries import Entry
from boxpaint.datasets.folders import is_folder, is_photo, photo_stem, split_path, tails, tidy_path
from boxpaint.datasets.formats.yolo_rows import check_polygons, hold_keypoints, read_rows, shape_of
from boxpaint.datasets.formats.yolo_settings import NAME_LISTS, Settings, read_settings
from boxpaint.datasets.source import Source
from boxpaint.datasets.splits import names_a_split, split_of_folders, standard_split
from boxpaint.documents import read_lines
from boxpaint.errors import BoxpaintError

# A photo, its label file, or both.
Pair = tuple[str | None, Path | None]

_LABEL_LINE = re.compile(rb"(?m)^(\xef\xbb\xbf)?[ \t]*\d+(\.0*)?([ \t,;]+[-+\d.eE]+){4}")
_NOT_LABELS = re.compile(r"(readme|licen[cs]e|source|notes|requirements)(\..*)?\.txt", re.IGNORECASE)


def looks_like_labels(source: Source) -> bool:
    """Whether a data set without a settings file has YOLO label files."""
    files = source.files
    if source.path == source.root and (twin := _twin(source.root, ("images",), "labels")):
        files = [*files, *map(Path, source.folders.walk(twin))]
    return any(map(is_label_file, files))


def is_label_file(file: Path) -> bool:
    return file.suffix.lower() == ".txt" and not _NOT_LABELS.fullmatch(file.name) and _holds_boxes(file)


def _holds_boxes(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as opened:
        return _LABEL_LINE.search(opened.read(1024)) is not None
    return False


def read(source: Source, files: list[Path]) -> list[Entry]:
    settings = read_settings(source, files)
    tree = _Tree(source)
    pairs = list(_listed(source, settings, tree)) or _found(source, tree)
    entries = []
    for split, (photo, labels) in pairs + _left_out(source, tree, pairs):
        name = Path(photo).name if photo else labels.stem if labels else ""
        if labels is None:
            source.problems.add("Photos without a label file, taken to hold no objects", photo)
        elif photo is None or source.images:
            photo = source.finder(labels.parent, split).find(name)
        label_file = str(labels) if labels else None
        entries.append(Entry(name, photo, split, None, [], label_file=label_file, in_fractions=True))
    _read_labels(source, entries, settings)
    return entries


def _twin(folder: Path, names: tuple[str, ...], other: str) -> Path | None:
    """The parallel folder, such as `labels/val` for `images/val`. `other` replaces one of `names`."""
    parts = folder.parts
    for index in reversed(range(len(parts))):
        if parts[index].lower() in names:
            twins = (Path(*parts[:index], spelt, *parts[index + 1 :]) for spelt in (other, other.title()))
            return next(filter(is_folder, twins), None)
    return None


class _Tree:
    """Pairs photos with label files, which lie beside them or in the parallel `labels` folder."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._pairs: dict[Path, dict[str, Pair]] = {}

    def exists(self, folder: Path) -> bool:
        return is_folder(folder) or self._label_folder(folder) is not None

    def _label_folder(self, folder: Path) -> Path | None:
        return _twin(folder, ("images", "jpegimages"), "labels")

    def pairs_in(self, folder: Path) -> dict[str, Pair]:
        """The pairs in a folder of photos or of labels, keyed by stem."""
        if folder not in self._pairs:
            listing = self._source.folders
            photo_folder = _twin(folder, ("labels",), "images") if not listing.photos(folder) else None
            photos = {
                Path(path).stem: path for path in sorted(set(listing.photos(photo_folder or folder).values()))
            }
            labels = {
                name[:-4]: place / name
                for place in filter(None, (folder, self._label_folder(folder)))
                for name in listing.files(place)
                if name.lower().endswith(".txt") and (name[:-4] in photos or _may_be_labels(place / name))
            }
            stems = sorted({*photos, *labels}, key=lambda stem: f"{stem}.")
            self._pairs[folder] = {stem: (photos.get(stem), labels.get(stem)) for stem in stems}
        return self._pairs[folder]

    def pairs_below(self, top: Path) -> Iterator[tuple[Path, list[Pair]]]:
        """The pairs in each folder below `top`. Each label file appears once."""
        tops = filter(None, (top, self._label_folder(top)))
        parents = dict.fromkeys(
            file.rpartition(os.sep)[0] for place in tops for file in self._source.folders.walk(place)
        )
        seen: set[Path | None] = set()
        # Folders of photos go first, because they claim the label files in their parallel folders.
        for folder in sorted(map(Path, parents), key=lambda folder: not self._source.folders.photos(folder)):
            pairs = list(self.pairs_in(folder).values())
            if self._source.folders.photos(folder) or not any(
                labels in seen for _, labels in pairs if labels
            ):
                seen.update(labels for _, labels in pairs)
                yield folder, pairs


def _may_be_labels(file: Path) -> bool:
    """Whether a text file that has no photo may still be a label file."""
    if file.name.lower() in NAME_LISTS or names_a_split(file.stem) or _NOT_LABELS.fullmatch(file.name):
        return False
    return (
        "labels" in file.parts[-3:-1] or _holds_boxes(file) or (file.is_file() and file.stat().st_size <= 8)
    )


def _listed(source: Source, settings: Settings, tree: _Tree) -> Iterator[tuple[str | None, Pair]]:
    """The pairs in the folders and lists that the settings name."""
    folder = settings.folder or source.root
    as_written, *shortened = (tidy_path(folder / tail) for tail in tails(settings.top))
    tops = list(filter(is_folder, dict.fromkeys([as_written, folder, *shortened])))
    for split, places in settings.splits.items():
        for written in places:
            candidates = (tidy_path(top / tail) for tail in _tails_of_split(written) for top in tops)
            is_list = written.lower().endswith(".txt")
            place = next(filter(os.path.isfile if is_list else tree.exists, candidates), None)
            if place is None:
                source.problems.add(
                    "Splits whose folder or list does not exist, skipped", f"{split}: {written}"
                )
            elif is_list:
                yield from ((split, pair) for pair in _pairs_in_list(source, tree, place, tops))
            else:
                yield from ((split, pair) for _, pairs in tree.pairs_below(place) for pair in pairs)


def _tails_of_split(written: str) -> list[str]:
    """The paths to try for a split. Each keeps the split's name, so `test/images` never becomes `images`."""
    whole, *rest = tails(written)
    own = split_of_folders(whole.rstrip("/").split("/")[-2:])
    # Roboflow writes `../train` but means `train`. Try that first: another export may lie one folder up.
    return [
        whole.removeprefix("../"),
        whole,
        *(tail for tail in rest if tail and (own is None or own in tail.split("/"))),
    ]


def _pairs_in_list(source: Source, tree: _Tree, file: Path, tops: list[Path]) -> Iterator[Pair]:
    folders: dict[str, list[Path]] = {}
    for line in dict.fromkeys(filter(None, read_lines(file))):
        written, name = split_path(line)
        if written not in folders:
            places = (tidy_path(top / tail) for tail in tails(written) for top in (file.parent, *tops))
            usual = (top / name for top in tops for name in ("images", "obj", "obj_train_data"))
            folders[written] = list(filter(tree.exists, dict.fromkeys([*places, *usual])))
        stem = photo_stem(name)
        if pair := next(
            (pairs[stem] for pairs in map(tree.pairs_in, folders[written]) if stem in pairs), None
        ):
            yield pair
        else:
            source.problems.add("Listed photos that are missing, as are their labels, skipped", line)


def _found(source: Source, tree: _Tree) -> list[tuple[str | None, Pair]]:
    """Searches the data set for pairs, when no settings file lists them."""
    if source.path.suffix.lower() == ".txt" and source.path != source.root:
        return [
            (
                source.split_of_folder(source.root),
                tree.pairs_in(source.root).get(source.path.stem, (None, source.path)),
            )
        ]
    lists = (file for file in source.files if file.suffix.lower() == ".txt" and names_a_split(file.stem))
    settings = Settings(splits={file.stem: [str(file)] for file in lists})
    return list(_listed(source, settings, tree)) or [
        (source.split_of_folder(folder), pair)
        for folder, pairs in tree.pairs_below(source.root)
        if any(labels for _, labels in pairs)
        for pair in pairs
    ]


def _left_out(
    source: Source, tree: _Tree, pairs: list[tuple[str | None, Pair]]
) -> list[tuple[str | None, Pair]]:
    """Finds unlisted splits beside the listed ones. Any other unused label file is reported."""
    used = {labels for _, (_, labels) in pairs if labels}
    used_folders = {labels.parent for labels in used}
    listed = {standard_split(split) for split, _ in pairs}
    patterns = set(map(_without_split_names, used_folders))
    added: dict[Path, str | None] = {}
    for file in _files_around(source, used_folders):
        if file in used or file.parent in added or not is_label_file(file):
            continue
        split = source.split_of_folder(file.parent)
        beside = file.parent not in used_folders and _without_split_names(file.parent) in patterns
        if beside and standard_split(split) not in listed:
            added[file.parent] = split
        else:
            source.problems.add("Label files that no split lists, not read", file)
    return [(split, pair) for folder, split in added.items() for pair in tree.pairs_in(folder).values()]


def _without_split_names(folder: Path) -> tuple[str, ...]:
    return tuple("" if names_a_split(part) else part for part in folder.parts)


def _files_around(source: Source, label_folders: set[Path]) -> list[Path]:
    """The files to search. Beside a settings file, which may lie among other things, only splits' folders."""
    if source.path == source.root or source.path.suffix.lower() == ".txt":
        return source.files
    inside = (
        folder.relative_to(source.root) for folder in label_folders if folder.is_relative_to(source.root)
    )
    tops = {part for folder in inside for part in folder.parts[:1]}
    names = [name for name in source.folders.subfolders(source.root) if name in tops or names_a_split(name)]
    return [
        Path(file) for name in names for file in source.folders.walk(source.root / name) if not is_photo(file)
    ]


def _read_labels(source: Source, entries: list[Entry], settings: Settings) -> None:
    """Fills in the entries' shapes, and the classes."""
    rows = [list(read_rows(Path(entry.label_file))) if entry.label_file else [] for entry in entries]
    long = [row for own in rows for row in own if row.is_long]
    keypoints = settings.has_keypoints
    if keypoints is None:
        keypoints = hold_keypoints(long, source.problems)
    if not keypoints:
        check_polygons(long)
    names = settings.names
    if names is None:
        used = {row.class_id for own in rows for row in own}
        names = {int(index): str(int(index)) for index in sorted(used) if index >= 0 and index.is_integer()}
        for index in names:
            source.problems.add(
                "Classes named by their numbers, because there is no data.yaml or classes.txt", index
            )
    source.classes.ids.are_indices = True
    labels = {index: source.classes.add(name, index) for index, name in names.items()}
    where = f"{settings.file}, which lists {len(names)} counting from 0" if settings.file else "any list"
    for entry, own in zip(entries, rows, strict=True):
        for row in own:
            if row.class_id not in labels:
                raise BoxpaintError(
                    f"{row.place}: class {row.class_id:g} is not in {where}."
                    " Correct the number, or add the class there"
                )
            shape = shape_of(row, labels[int(row.class_id)], keypoints, source.problems)
            shape.class_id = source.classes.second_id(shape.label, int(row.class_id))
            entry.shapes.append(shape)
