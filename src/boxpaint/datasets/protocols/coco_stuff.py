"""COCO-Stuff as LayoutDiffusion uses it (appendix D.1 and table 7)."""

from boxpaint.datasets.coco_names import COCO_STUFF_NAMES
from boxpaint.datasets.entries import Entry, Shape
from boxpaint.datasets.selection import read_ids
from boxpaint.datasets.source import Source
from boxpaint.datasets.splits import standard_split
from boxpaint.errors import BoxpaintError

MIN_AREA = 0.02
MIN_OBJECTS, MAX_OBJECTS = 3, 8
_STUFF = frozenset(name for class_id, name in COCO_STUFF_NAMES.items() if class_id >= 92)


def large_shapes(entry: Entry) -> list[Shape]:
    width, height = entry.canvas
    return [shape for shape in entry.shapes if shape.box[2] * shape.box[3] / (width * height) > MIN_AREA]


def select(source: Source, entries: list[Entry], subset: bool, crowds: bool) -> list[Entry]:
    """`subset` keeps only the images of the 2017 Stuff Segmentation Challenge, if their lists are there."""
    with_stuff = [entry for entry in entries if any(shape.label in _STUFF for shape in entry.shapes)]
    if not with_stuff:
        raise BoxpaintError(
            f"{source.path} has no stuff annotations for these images, and the protocol needs them."
            " Put stuff_*.json beside instances_*.json"
        )
    source.classes.ids.pop("other", None)
    subsets = {split: _subset(source, split) for split in {entry.split for entry in with_stuff} if subset}
    kept = []
    for entry in with_stuff:
        entry.shapes = [
            shape for shape in large_shapes(entry) if shape.label != "other" and (crowds or not shape.crowd)
        ]
        ids = subsets.get(entry.split)
        if MIN_OBJECTS <= len(entry.shapes) <= MAX_OBJECTS and (ids is None or entry.id in ids):
            for shape in entry.shapes:
                shape.crowd = False
            kept.append(entry)
    return kept


def _subset(source: Source, split: str | None) -> set[int] | None:
    name = f"{standard_split(split)}-ids.txt"
    for file in (*source.files, source.root / "deprecated-challenge2017" / name):
        if file.name == name and file.parent.name == "deprecated-challenge2017" and file.exists():
            return {int(text) for text in read_ids(file) if text.isdecimal()}
    # The challenge has all of val2017, so only training differs.
    if standard_split(split) == "train":
        source.problems.add("Lists missing from deprecated-challenge2017, so the full set is used", name)
    return None
