"""Reads a data set: recognises its format, parses it, selects images and drops unusable ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from msgspec import structs

from boxpaint.datasets.built_in import locate
from boxpaint.datasets.dataset import Dataset
from boxpaint.datasets.entries import Entry
from boxpaint.datasets.folders import tidy_path
from boxpaint.datasets.formats import (
    coco,
    csv_corners,
    cvat,
    huggingface,
    labelme,
    sg2im,
    visual_genome,
    voc,
    yolo,
)
from boxpaint.datasets.partition import Partition, partition
from boxpaint.datasets.places import places_of
from boxpaint.datasets.plausibility import check_boxes
from boxpaint.datasets.problems import Problems
from boxpaint.datasets.protocols import PROTOCOLS
from boxpaint.datasets.recognition import recognise
from boxpaint.datasets.screening import screen_photos, screen_shapes, screen_sizes, without_repeated_shapes
from boxpaint.datasets.selection import in_split, with_ids, without_repeats
from boxpaint.datasets.sizes import reconcile_sizes
from boxpaint.datasets.source import Source
from boxpaint.datasets.splits import held_out_tenth, standard_split
from boxpaint.errors import BoxpaintError, suggest
from boxpaint.keywords import refuse
from boxpaint.options import AnyPath

Data = Dataset | AnyPath

_READERS: dict[str, Callable[[Source, list[Path]], list[Entry]]] = {
    "coco": coco.read,
    "csv": csv_corners.read,
    "cvat": cvat.read,
    "huggingface": huggingface.read,
    "labelme": labelme.read,
    "sg2im": sg2im.read,
    "vg": visual_genome.read,
    "voc": voc.read,
    "yolo": yolo.read,
}
_SPLIT_ORDER = {"train": 0, "val": 1, "test": 2}


def read_dataset(
    path: Data,
    split: str | None = None,
    *,
    images: AnyPath | None = None,
    protocol: str | None = None,
    ids: AnyPath | None = None,
    decode_photos: bool = False,
) -> Dataset:
    """Reads a data set in any of the supported formats.

    Example:
        data = boxpaint.read_dataset("my-data", split="val")
        print(data.classes, data[0].layout.objects)

    Args:
        path: Its folder or annotation file. A data set that is already read takes only `split`.
        split: train, val, test or another split. Default: all of them.
        images: The photos' folder, if they lie apart.
        protocol: A paper's selection, such as coco-stuff.
        ids: A file of the image ids or names to keep, one a line.
        decode_photos: Check every photo by decoding it, and not just by its first and last bytes.
    """
    if isinstance(path, Dataset):
        refuse({"images": images, "protocol": protocol, "ids": ids}, "acts only while files are read")
        problems, entries = Problems(), in_split(path.entries, split) if split else path.entries
        if not (entries := screen_photos(entries, problems, thorough=True) if decode_photos else entries):
            raise BoxpaintError(
                f"The data set has no usable images{f' in a split {split!r}' if split else ''}."
            )
        return replace(path, entries=entries, problems=[*path.problems, *problems.lines()], listed=None)
    data = _Data(path, images, protocol)
    entries = data.split(split) if split else data.every_split()
    return data.dataset(data.screened(entries, ids, decode_photos))


def read_for_training(
    path: Data,
    split: str | None = None,
    *,
    images: AnyPath | None = None,
    protocol: str | None = None,
    ids: AnyPath | None = None,
) -> tuple[Dataset, Dataset]:
    """The photos to train on, and the held-out `val` photos. Every one of them decodes.

    With no `val` in the data, a tenth of `train` is held out. The second part is empty only if there is
    nothing to hold out, as when `split` is `val` itself.
    `ids` narrows the first part alone, which also lists the problems of both.
    """
    if isinstance(path, Dataset):
        return _divided(
            read_dataset(path, split, images=images, protocol=protocol, ids=ids, decode_photos=True)
        )
    data = _Data(path, images, protocol)
    split = split or data.split_named_by_path() or "train"
    listed = data.as_listed(split)
    if not any(entry.photo for entry in listed):
        raise BoxpaintError(
            f"{path}: no photos were found, and training needs them. Name their folder with --images"
        )
    # A split such as `trainval` is trained on as asked, but still without the test photos.
    tested = {entry.photo for entry in data.partition.test if standard_split(split) not in _SPLIT_ORDER}
    allowed = {id(entry) for entry in data.split(split) if entry.photo not in tested}
    listed = [entry for entry in data.screened(listed, ids, thorough=True) if entry.photo]
    train = [entry for entry in listed if id(entry) in allowed]
    if not train:
        raise data.nothing_left("no training photos that are not validation or test photos too")
    seen = {entry.photo for entry in train}
    unseen = [entry for entry in data.partition.val if entry.photo and entry.photo not in seen]
    # If `val` is held out of `train`, its problems were already counted with those of `train`.
    problems = Problems() if data.partition.val_is_from_train else data.source.problems
    held_out = data.dataset(data.usable(unseen, problems, thorough=True))
    return replace(data.dataset(train), listed=listed), replace(held_out, problems=[])


def _divided(data: Dataset) -> tuple[Dataset, Dataset]:
    """The training and held-out photos of a data set that is already read. A lone split counts as `train`."""
    entries = [entry for entry in data.entries if entry.photo]
    if len(data.splits) <= 1:
        entries = [structs.replace(entry, split="train") for entry in entries]
    parts = partition(entries, may_hold_out=True)
    if not parts.train:
        raise BoxpaintError(
            "The data set has no training photos. Read it with its photos and its train split."
        )
    return replace(data, entries=parts.train), replace(data, entries=parts.val, problems=[])


def read_places(path: AnyPath, images: AnyPath | None = None, protocol: str | None = None) -> frozenset[Path]:
    """`Dataset.places`, without checking the photos."""
    return _Data(path, images, protocol).places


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
        self._check_boxes(files)
        self.places = places_of(self.source, self.entries)
        splits = {standard_split(entry.split) for entry in self.entries}
        self.has_splits = any(splits)
        # Many converted sets have no `train`. Their training photos are those of `trainval` that `val` lacks.
        self.trains_on_trainval = "trainval" in splits and "train" not in splits
        self.has_ids = any(entry.id >= 0 for entry in self.entries)
        for entry in self.entries if self.has_splits else ():
            if not (name := standard_split(entry.split)):
                # As in the COCO that `synth` writes, where only `val/` is named.
                entry.split = "train" if splits == {None, "val"} else "unlisted"
            elif name == "trainval" and self.trains_on_trainval:
                entry.split = "train"
        self.entries.sort(key=lambda entry: _SPLIT_ORDER.get(standard_split(entry.split) or "", 3))
        self._number_entries()

    def _check_boxes(self, files: list[Path]) -> None:
        """Checks each split's boxes on its own, because each may come from a different tool."""
        for split in dict.fromkeys(entry.split for entry in self.entries):
            own = [entry for entry in self.entries if entry.split == split]
            named = (
                [file for file in files if self.source.split_of_file(file) == split]
                if not own[0].label_file
                else []
            )
            folder = Path(own[0].label_file).parent if own[0].label_file else self.path
            check_boxes(own, self.format, str(named[0] if len(named) == 1 else folder))

    def _number_entries(self) -> None:
        """Gives the next free id to each entry that has none, or whose id is already used in its split."""
        free = max((entry.id for entry in self.entries), default=-1) + 1
        used: dict[str | None, set[int]] = {entry.split: set() for entry in self.entries}
        for entry in self.entries:
            if entry.id in used[entry.split]:
                self.source.problems.add("Image ids used twice in a split, renumbered", entry.id)
            if entry.id < 0 or entry.id in used[entry.split]:
                entry.id, free = free, free + 1
            used[entry.split].add(entry.id)

    def split_named_by_path(self) -> str | None:
        """The split that the path itself names, as `valid/` and `instances_val2017.json` do."""
        source = self.source
        named = (
            source.split_of_file(source.path)
            if source.path.is_file()
            else source.split_of_folder(source.path)
        )
        return named if {entry.split for entry in self.entries} == {named} else None

    @cached_property
    def partition(self) -> Partition:
        # A paper's splits are fixed, so nothing is held out of them.
        return partition(self.entries, may_hold_out=self.has_splits and not self.source.protocol)

    def every_split(self) -> list[Entry]:
        """All entries. A photo that is in `train` and also in `val` or `test` is left out of `train`."""
        self._report_leaks()
        held = {entry.photo or entry.label_file for entry in self.partition.val + self.partition.test}
        moved = {id(entry) for entry in self.partition.leaked if (entry.photo or entry.label_file) in held}
        return [entry for entry in self.entries if id(entry) not in moved]

    def split(self, name: str) -> list[Entry]:
        """One split, with no photo both in `train` and in `val` or `test`."""
        standard = (standard_split(name) or "").lower()
        if not self.has_splits:
            self.as_listed(name)
        if standard == "train":
            listed = {id(entry) for entry in self.as_listed(name)}
            self._report_leaks()
            return [entry for entry in self.partition.train if id(entry) in listed]
        part = {"val": self.partition.val, "test": self.partition.test}.get(standard, [])
        return in_split(part, name) or self.as_listed(name)

    def _report_leaks(self) -> None:
        expected = {
            entry.photo or entry.label_file for entry in self.partition.val if self.trains_on_trainval
        }
        for entry in self.partition.leaked:
            if (entry.photo or entry.label_file) not in expected:
                self.source.problems.add(
                    "Training photos that are in val or test too, not trained on", entry.name
                )

    def as_listed(self, name: str) -> list[Entry]:
        """One split as the files list it. Data without splits is divided into `train` and `val` first."""
        if not self.has_splits:
            if name.lower() == "default":
                return self.entries
            for entry, held in zip(self.entries, held_out_tenth(self.entries), strict=True):
                entry.split = "val" if held else "train"
        if self.trains_on_trainval and standard_split(name) == "trainval":
            name = "train"
        if chosen := in_split(self.entries, name):
            return chosen
        names = dict.fromkeys(standard_split(entry.split) or "" for entry in self.entries)
        if not names:
            raise self.nothing_left("no images")
        raise BoxpaintError(
            f"{self.path} has no split {name!r}. Give --split {' or '.join(map(repr, names))}"
        )

    def screened(self, entries: list[Entry], ids: AnyPath | None, thorough: bool) -> list[Entry]:
        """The usable entries. Raises an error if no image, or no box, is left."""
        with_boxes = {id(entry) for entry in entries if any(not shape.crowd for shape in entry.shapes)}
        entries = self.usable(entries, self.source.problems, thorough, ids)
        if not entries:
            raise self.nothing_left("no usable images")
        if not any(entry.shapes for entry in entries) and not with_boxes.isdisjoint(map(id, entries)):
            raise self.nothing_left("no usable boxes")
        labelled = {entry.split for entry in entries if entry.shapes}
        for split in dict.fromkeys(entry.split for entry in entries if entry.split not in labelled):
            self.source.problems.add(
                "Splits without any object (check the labels' keys and folders)", split or self.path
            )
        return entries

    def usable(
        self, entries: list[Entry], problems: Problems, thorough: bool, ids: AnyPath | None = None
    ) -> list[Entry]:
        entries = without_repeats(entries, problems)
        if ids is not None:
            entries = with_ids(entries, Path(ids), not self.has_ids, problems)
        if entries and self.source.protocol and (select := PROTOCOLS[self.source.protocol].select):
            entries = select(self.source, screen_sizes(entries, problems))
        entries = reconcile_sizes(screen_photos(entries, problems, thorough), problems, thorough)
        entries = screen_sizes(entries, problems)
        screen_shapes(entries, problems)
        return entries

    def nothing_left(self, what: str) -> BoxpaintError:
        under = f" under the protocol {self.source.protocol}" if self.source.protocol else ""
        causes = "".join(f"\n  {line}" for line in self.source.problems.lines())
        return BoxpaintError(f"{self.path} has {what}{under}. Check its annotations and photos{causes}")

    def dataset(self, entries: list[Entry]) -> Dataset:
        source = self.source
        # Under a paper's protocol, repeated boxes are kept, so that the counts match the paper's.
        if not source.protocol:
            entries = [without_repeated_shapes(entry, source.problems) for entry in entries]
        return Dataset(self.format, source.classes.ids, source.problems.lines(), entries, places=self.places)
