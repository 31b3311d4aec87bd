"""From a path to a data set: recognise, read, select, screen."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from boxpaint.datasets.built_in import locate
from boxpaint.datasets.dataset import Dataset
from boxpaint.datasets.entries import Entry
from boxpaint.datasets.folders import tidy_path
from boxpaint.datasets.formats import coco, cvat, labelme, sg2im, visual_genome, voc, yolo
from boxpaint.datasets.protocols import PROTOCOLS
from boxpaint.datasets.recognition import recognise
from boxpaint.datasets.screening import screen_photos, screen_shapes, screen_sizes
from boxpaint.datasets.selection import in_split, with_ids, without_repeats
from boxpaint.datasets.source import Source
from boxpaint.datasets.splits import hold_out, standard_split
from boxpaint.errors import BoxpaintError, suggest

AnyPath = str | PathLike[str]

_READERS: dict[str, Callable[[Source, list[Path]], list[Entry]]] = {
    "coco": coco.read,
    "cvat": cvat.read,
    "labelme": labelme.read,
    "sg2im": sg2im.read,
    "vg": visual_genome.read,
    "voc": voc.read,
    "yolo": yolo.read,
}
_SPLIT_ORDER = {"train": 0, "val": 1, "test": 2}


def read_dataset(
    path: AnyPath,
    split: str | None = None,
    *,
    images: AnyPath | None = None,
    protocol: str | None = None,
    ids: AnyPath | None = None,
    decode_photos: bool = False,
) -> Dataset:
    """The data set in a folder or an annotation file: one split of it, or all.

    `images` is the photos' folder, `protocol` a paper's rules, and `ids` a list of the images to keep.
    Photos are checked by their first and last bytes; `decode_photos` finds damage in between too.
    """
    data = _Data(path, images, protocol)
    entries = data.split(split) if split else data.entries
    return data.dataset(data.screened(entries, ids, decode_photos))


def read_for_training(
    path: AnyPath,
    split: str | None = None,
    *,
    images: AnyPath | None = None,
    protocol: str | None = None,
    ids: AnyPath | None = None,
) -> tuple[Dataset, Dataset]:
    """The photos to train on, and the `val` photos, which may be none. Every one of them decodes.

    `ids` narrows the first part alone, which also lists the problems of both.
    """
    data = _Data(path, images, protocol)
    split = split or data.split_named_by_path() or "train"
    chosen = data.split(split)
    if not any(entry.photo for entry in chosen):
        raise BoxpaintError(
            f"{path}: no photos were found, and training needs them. Name their folder with --images"
        )
    seen = {entry.photo for entry in chosen}
    unseen = [entry for entry in in_split(data.entries, "val") if entry.photo and entry.photo not in seen]
    train = [entry for entry in data.screened(chosen, ids, thorough=True) if entry.photo]
    held_out = data.screened(unseen, None, thorough=True, may_be_empty=True)
    return data.dataset(train), Dataset(data.format, data.source.classes.ids, [], held_out)


class _Data:
    """Every split of DATA as its files give it."""

    def __init__(self, path: AnyPath, images: AnyPath | None, protocol: str | None) -> None:
        if not (place := locate(path)).exists():
            raise BoxpaintError(f"{path} does not exist. Give a data set's folder or annotation file")
        if images is not None and not Path(images).is_dir():
            raise BoxpaintError(f"{images} is not a folder. Give --images the folder that holds the photos")
        if protocol is not None and protocol not in PROTOCOLS:
            raise BoxpaintError(f"There is no protocol {protocol!r}. {suggest(protocol, PROTOCOLS)}")
        self.path = path
        self.source = Source(tidy_path(place), tidy_path(Path(images)) if images else None, protocol)
        self.format, files = recognise(self.source)
        if protocol and self.format not in PROTOCOLS[protocol].formats:
            raise BoxpaintError(
                f"{path} is {self.format} data, and the protocol {protocol} is for"
                f" {' or '.join(PROTOCOLS[protocol].formats)} data. Leave out --protocol"
            )
        self.entries = _READERS[self.format](self.source, files)
        self.has_splits = any(standard_split(entry.split) for entry in self.entries)
        self.has_ids = any(entry.id >= 0 for entry in self.entries)
        for entry in self.entries if self.has_splits else ():
            entry.split = entry.split if standard_split(entry.split) else "unlisted"
        self.entries.sort(key=lambda entry: _SPLIT_ORDER.get(standard_split(entry.split) or "", 3))
        self._number_entries()

    def _number_entries(self) -> None:
        """An entry without an id of its own, or with one that its split has used, gets the next free one."""
        free = max((entry.id for entry in self.entries), default=-1) + 1
        used: dict[str | None, set[int]] = {entry.split: set() for entry in self.entries}
        for entry in self.entries:
            if entry.id in used[entry.split]:
                self.source.problems.add("Image ids used twice in a split, renumbered", entry.id)
            if entry.id < 0 or entry.id in used[entry.split]:
                entry.id, free = free, free + 1
            used[entry.split].add(entry.id)

    def split_named_by_path(self) -> str | None:
        """Pointing at `valid/` or at `instances_val2017.json` names that split."""
        source = self.source
        named = (
            source.split_of_file(source.path)
            if source.path.is_file()
            else source.split_of_folder(source.path)
        )
        return named if {entry.split for entry in self.entries} == {named} else None

    def split(self, name: str) -> list[Entry]:
        if not self.has_splits:
            if name.lower() == "default":
                return self.entries
            hold_out(self.entries)
        if chosen := in_split(self.entries, name):
            return chosen
        names = dict.fromkeys(standard_split(entry.split) or "" for entry in self.entries)
        if not names:
            raise self._nothing_left("no images")
        raise BoxpaintError(
            f"{self.path} has no split {name!r}. Give --split {' or '.join(map(repr, names))}"
        )

    def screened(
        self, entries: list[Entry], ids: AnyPath | None, thorough: bool, may_be_empty: bool = False
    ) -> list[Entry]:
        problems = self.source.problems
        entries = without_repeats(entries, problems)
        if ids is not None:
            entries = with_ids(entries, Path(ids), not self.has_ids, problems)
        if entries and self.source.protocol and (select := PROTOCOLS[self.source.protocol].select):
            entries = select(self.source, screen_sizes(entries, problems))
        entries = screen_sizes(screen_photos(entries, problems, thorough), problems)
        had_boxes = any(not shape.crowd for entry in entries for shape in entry.shapes)
        screen_shapes(entries, problems)
        if not may_be_empty and not entries:
            raise self._nothing_left("no usable images")
        if not may_be_empty and had_boxes and not any(entry.shapes for entry in entries):
            raise self._nothing_left("no usable boxes")
        return entries

    def _nothing_left(self, what: str) -> BoxpaintError:
        under = f" under the protocol {self.source.protocol}" if self.source.protocol else ""
        causes = "".join(f"\n  {line}" for line in self.source.problems.lines())
        return BoxpaintError(f"{self.path} has {what}{under}. Check its annotations and photos{causes}")

    def dataset(self, entries: list[Entry]) -> Dataset:
        return Dataset(self.format, self.source.classes.ids, self.source.problems.lines(), entries)
