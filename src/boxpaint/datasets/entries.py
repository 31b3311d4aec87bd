"""The records that every format's reader returns: annotations as written, not yet checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

import msgspec

from boxpaint.datasets.problems import Problems
from boxpaint.layout.types import extent_of, label_key, tidy

Points = Sequence[Sequence[float]]
# The flags that Pascal VOC and CVAT can set on an object. Detector training and scoring use them.
FLAGS = ("difficult", "truncated", "occluded")


# Structs that the garbage collector ignores: there may be millions, and none is part of a cycle.
class Shape(msgspec.Struct, gc=False):
    label: str
    # x, y, width, height.
    box: tuple[float, ...]
    # A Mask, or a segmentation in COCO's form, which may still be unparsed JSON.
    outline: Any = None
    crowd: bool = False
    prompt: str | None = None
    flags: tuple[str, ...] = ()
    # Set only if the file lists this label under several ids, and this object uses a later one.
    class_id: int | None = None

    @classmethod
    def between(cls, label: str, corners: Points, outline: Any = None) -> "Shape":
        x0, y0, x1, y1 = extent_of(corners)
        return cls(label, (x0, y0, x1 - x0, y1 - y0), outline)

    @classmethod
    def from_polygons(cls, label: str, *polygons: Points) -> "Shape":
        outline = [[value for point in polygon for value in point] for polygon in polygons]
        return cls.between(label, [point for polygon in polygons for point in polygon], outline)


class Entry(msgspec.Struct, gc=False):
    """One photo's annotations."""

    # The photo as the annotations name it, and the file that was found for it.
    name: str
    photo: str | None
    # The split's name as the files spell it, such as `val2017`.
    split: str | None
    # Width and height as annotated; None if the source does not say.
    size: tuple[int, int] | None
    shapes: list[Shape]
    id: int = -1
    # The file that holds the shapes, if it holds no other photo's.
    label_file: str | None = None
    in_fractions: bool = False
    captions: tuple[str, ...] = ()
    background: str | None = None
    # Screening moves crowd regions here from `shapes`.
    crowds: tuple[Shape, ...] = ()

    @property
    def canvas(self) -> tuple[int, int]:
        """The width and height in the shapes' units."""
        return (1, 1) if self.in_fractions or self.size is None else self.size


def shape_from_corners(label: str, corners: Sequence[float], problems: Problems, place: object) -> Shape:
    """Makes a shape from `xmin`, `ymin`, `xmax` and `ymax`, and reports corners in the wrong order."""
    if corners[2] < corners[0] or corners[3] < corners[1]:
        problems.add(
            "Boxes whose xmax or ymax is below its minimum, swapped (is it a width or height?)", place
        )
    return Shape.between(label, [corners[:2], corners[2:]])


def size_if_known(width: float | None, height: float | None) -> tuple[int, int] | None:
    """The recorded size, or None. Tools that could not open a photo record 0 or nothing."""
    if width and height and 1 <= width < inf and 1 <= height < inf:
        return round(width), round(height)
    return None


class ClassIds(dict[str, int]):
    """Each class's id in the source, and what else a writer needs to number classes as the source does."""

    def __init__(self, ids: Mapping[str, int] | None = None) -> None:
        super().__init__(ids or {})
        # The later ids of names that the source lists more than once.
        self.second_ids: dict[int, str] = {}
        # Whether the ids are positions in a list of names, as in YOLO.
        self.are_indices = False


@dataclass
class Classes:
    """Names and their ids. Spellings that differ in case or spaces are one class, and no two share an id."""

    problems: Problems
    ids: ClassIds = field(default_factory=ClassIds)
    _spellings: dict[str, str] = field(default_factory=dict)
    _taken: set[int] = field(default_factory=set)
    _highest: int = 0

    def add(self, name: str, wanted_id: int | None = None) -> str:
        """Adds a class if it is new, and returns the spelling that it was first added with."""
        key = label_key(name)
        if not key:
            return ""
        if key not in self._spellings:
            class_id = self._highest + 1 if wanted_id is None or wanted_id in self._taken else wanted_id
            self._spellings[key] = tidy(name)
            self.ids[tidy(name)] = class_id
            self._taken.add(class_id)
            self._highest = max(self._highest, class_id)
        elif wanted_id not in (None, self.ids[self._spellings[key]]):
            self.problems.add("Classes listed under a second id, merged", name)
            if wanted_id is not None and wanted_id not in self._taken:
                self.ids.second_ids[wanted_id] = self._spellings[key]
                self._taken.add(wanted_id)
                self._highest = max(self._highest, wanted_id)
        return self._spellings[key]

    def second_id(self, label: str, class_id: object) -> int | None:
        """Returns `class_id` if it is one of this label's later ids, and otherwise None."""
        return class_id if isinstance(class_id, int) and self.ids.second_ids.get(class_id) == label else None

    def add_from(self, entries: Sequence[Entry]) -> None:
        """For formats that give names without ids: new names are numbered in alphabetical order."""
        names = dict.fromkeys(shape.label for entry in entries for shape in entry.shapes)
        spellings = {name: self.add(name) for name in sorted(names, key=label_key)}
        for entry in entries:
            for shape in entry.shapes:
                shape.label = spellings[shape.label]
