"""YOLO, as Ultralytics and Darknet lay it out: one text file for each photo, in fractions."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from boxpaint.datasets.entries import Entry, Shape
from boxpaint.datasets.folders import is_folder, photo_stem, split_path, tails, tidy_path
from boxpaint.datasets.formats.yolo_settings import NAME_LISTS, Settings, read_settings
from boxpaint.datasets.parsing import number
from boxpaint.datasets.source import Source
from boxpaint.datasets.splits import names_a_split, split_of_folders
from boxpaint.documents import read_lines
from boxpaint.errors import BoxpaintError

# A photo, its label file, or both.
Pair = tuple[str | None, Path | None]

_LABEL_LINE = re.compile(rb"(?m)^(\xef\xbb\xbf)?[ \t]*\d+(\.0*)?([ \t,;]+[-+\d.eE]+){4}")
_NOT_LABELS = re.compile(r"(readme|licen[cs]e|source|notes|requirements)(\..*)?\.txt", re.IGNORECASE)


def looks_like_labels(source: Source) -> bool:
    """For a set without a settings file."""
    files = source.files
    if source.path == source.root and (twin := _twin(source.root, ("images",), "labels")):
        files = [*files, *map(Path, source.folders.walk(twin))]
    return any(file.suffix.lower() == ".txt" and _holds_boxes(file) for file in files)


def _holds_boxes(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as opened:
        return _LABEL_LINE.search(opened.read(1024)) is not None
    return False


def read(source: Source, files: list[Path]) -> list[Entry]:
    settings = read_settings(source, files)
    names = {index: source.classes.add(name, index) for index, name in (settings.names or {}).items()}
    source.classes.ids.are_indices = True
    tree = _Tree(source)
    entries = []
    for split, (photo, labels) in list(_listed(source, settings, tree)) or _found(source, tree):
        name = Path(photo).name if photo else labels.stem if labels else ""
        if labels is None:
            source.problems.add("Photos without a label file, taken to hold no objects", photo)
        elif photo is None or source.images:
            photo = source.finder(labels.parent, split).find(name)
        shapes = _read_labels(source, labels, settings, names) if labels else []
        label_file = str(labels) if labels else None
        entries.append(Entry(name, photo, split, None, shapes, label_file=label_file, in_fractions=True))
    if settings.names is None:
        for index in sorted(names):
            source.classes.add(names[index], index)
            source.problems.add(
                "Classes named by their numbers, for want of a data.yaml or classes.txt", index
            )
    return entries


def _twin(folder: Path, names: tuple[str, ...], other: str) -> Path | None:
    """`folder` with its last part that has one of these names replaced: `labels/val` for `images/val`."""
    parts = folder.parts
    for index in reversed(range(len(parts))):
        if parts[index].lower() in names:
            twins = (Path(*parts[:index], spelt, *parts[index + 1 :]) for spelt in (other, other.title()))
            return next(filter(is_folder, twins), None)
    return None


class _Tree:
    """Pairs photos with label files, which lie beside them or in the twin folder."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._pairs: dict[Path, dict[str, Pair]] = {}

    def exists(self, folder: Path) -> bool:
        return is_folder(folder) or self._label_folder(folder) is not None

    def _label_folder(self, folder: Path) -> Path | None:
        return _twin(folder, ("images", "jpegimages"), "labels")

    def pairs_in(self, folder: Path) -> dict[str, Pair]:
        """By stem, for a folder of photos or of labels."""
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
        """Folder by folder, and each label file once."""
        tops = filter(None, (top, self._label_folder(top)))
        parents = dict.fromkeys(
            file.rpartition(os.sep)[0] for place in tops for file in self._source.folders.walk(place)
        )
        seen: set[Path | None] = set()
        # Folders of photos go first, since they claim the label files in their twins.
        for folder in sorted(map(Path, parents), key=lambda folder: not self._source.folders.photos(folder)):
            pairs = list(self.pairs_in(folder).values())
            if self._source.folders.photos(folder) or not any(
                labels in seen for _, labels in pairs if labels
            ):
                seen.update(labels for _, labels in pairs)
                yield folder, pairs


def _may_be_labels(file: Path) -> bool:
    """For a text file that no photo claims."""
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
    """A missing `test/images` must not turn into `images`, which holds other photos."""
    whole, *rest = tails(written)
    own = split_of_folders(whole.rstrip("/").split("/")[-2:])
    # Roboflow writes `../train` for a folder beside the file, where another export may lie one folder up.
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
    """The pairs in DATA, where no settings say what to read."""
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


def _read_labels(source: Source, file: Path, settings: Settings, names: dict[int, str]) -> list[Shape]:
    shapes = []
    for line_number, line in enumerate(read_lines(file), 1):
        if fields := line.partition("#")[0].split():
            try:
                shapes.append(shape := _shape(fields, settings, names))
                shape.class_id = source.classes.second_id(shape.label, int(float(fields[0])))
            except ValueError as error:
                raise BoxpaintError(f"{file}, line {line_number}: {error}") from None
    return shapes


def _shape(fields: list[str], settings: Settings, names: dict[int, str]) -> Shape:
    # A sixth value is a detector's confidence.
    is_box = len(fields) in (5, 6) or (settings.has_keypoints and len(fields) > 5)
    if not is_box and (len(fields) < 7 or len(fields) % 2 == 0):
        raise ValueError(
            f"{' '.join(fields)!r:.60} is neither a box nor a polygon. Write 'class x y width height' or"
            " 'class x1 y1 x2 y2 x3 y3 ...' with spaces between; for keypoints, put kpt_shape in data.yaml"
        )
    index, *values = (
        number(text, f"value {place}") for place, text in enumerate(fields[: 5 if is_box else None], 1)
    )
    if settings.names is None and index >= 0 and index.is_integer():
        names[int(index)] = str(int(index))
    if index not in names:
        where = (
            f"{settings.file}, which lists {len(names)} counting from 0"
            if settings.names is not None
            else "any list"
        )
        raise ValueError(f"class {fields[0]} is not in {where}. Correct the number, or add the class there")
    label = names[int(index)]
    if not is_box:
        return Shape.from_polygons(label, list(zip(values[::2], values[1::2], strict=True)))
    x, y, width, height = values
    return Shape(label, (x - width / 2, y - height / 2, width, height))
