"""A data set: photos and their layouts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, overload

from PIL import Image

from boxpaint.datasets.entries import Entry, Points, Shape
from boxpaint.datasets.outlines import in_fractions
from boxpaint.datasets.photos import open_photo, read_header
from boxpaint.datasets.screening import clipped_box
from boxpaint.datasets.splits import standard_split
from boxpaint.errors import BoxpaintError
from boxpaint.layout import Box, Layout, LayoutObject, Mask
from boxpaint.layout.image_file import NO_TURN, Turn, turned
from boxpaint.layout.types import extent_of


class Details(NamedTuple):
    """What the annotation file says about an object, beyond what a layout can hold."""

    # Any of `difficult`, `truncated` and `occluded`.
    flags: tuple[str, ...] = ()
    # The object's class id, if the annotation file lists its label under several ids.
    class_id: int | None = None


@dataclass(frozen=True, kw_only=True)
class Sample:
    """A photo's `image_path`, `layout`, `image_id` and `split`. `open_image()` gives it upright, in RGB."""

    image_path: Path | None
    layout: Layout
    image_id: int
    split: str | None = None
    # Regions of many objects that were not labelled one by one. They are no part of the layout.
    crowds: tuple[LayoutObject, ...] = ()
    # Keyed by label and box, not by position, so that they stay valid when objects are added or removed.
    details: Mapping[tuple[str, Box], Details] = field(default_factory=dict)

    def details_of(self, item: LayoutObject) -> Details:
        return self.details.get((item.label, item.box), Details())

    def open_image(self, at_least: tuple[int, int] | None = None) -> Image.Image:
        """Opens the photo upright and in RGB. `at_least` lets a large JPEG decode smaller and faster."""
        if self.image_path is None:
            raise BoxpaintError(f"Image {self.image_id} has no photo. Name the photos' folder with --images")
        return open_photo(self.image_path, at_least)


@dataclass(eq=False)
class Dataset(Sequence[Sample]):
    """A sequence of `Sample`s in a stable order, with `classes`, `splits` and `problems`."""

    format: str
    # Each class's id in the source.
    classes: dict[str, int] = field(repr=False)
    problems: list[str]
    entries: list[Entry] = field(repr=False)
    listed: list[Entry] | None = field(default=None, repr=False)
    # The files and folders that hold the data, in any of its splits.
    places: frozenset[Path] = field(default=frozenset(), repr=False)

    def as_listed(self) -> "Dataset":
        """Training data with its held-out photos and repeated boxes put back.

        Version 0.2 trained on this, and the digests in its runs and `synth` jobs describe it.
        """
        return replace(self, entries=self.listed or self.entries, listed=None)

    @property
    def splits(self) -> dict[str, int]:
        """The number of images in each split; empty if the data has none."""
        counts = Counter(standard_split(entry.split) for entry in self.entries)
        return {name: count for name, count in counts.items() if name}

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "Sample | Dataset":
        if isinstance(index, slice):
            return replace(self, entries=self.entries[index], listed=None)
        return _sample(self.entries[index])


def _sample(entry: Entry) -> Sample:
    size, turn = entry.size, NO_TURN
    if header := entry.photo and read_header(entry.photo):
        size = header.upright_size
        # If the annotations record the unrotated size, the tool ignored EXIF rotation, so turn the boxes too.
        if entry.size == header.stored_size != size:
            turn = header.turn
    layout = Layout(
        size=size,
        prompt=entry.captions[0] if entry.captions else None,
        background=entry.background,
        objects=[_object(shape, entry.canvas, turn) for shape in entry.shapes],
    )
    path = Path(entry.photo) if entry.photo else None
    return Sample(
        image_path=path,
        layout=layout,
        image_id=entry.id,
        split=standard_split(entry.split),
        crowds=tuple(LayoutObject(**_object(shape, entry.canvas, turn)) for shape in entry.crowds),
        details={
            (item.label, item.box): Details(shape.flags, shape.class_id)
            for item, shape in zip(layout.objects, entry.shapes, strict=True)
            if shape.flags or shape.class_id is not None
        },
    )


def _object(shape: Shape, canvas: tuple[int, int], turn: Turn) -> dict[str, Any]:
    box, outline = clipped_box(shape.box, canvas), in_fractions(shape.outline, canvas)
    if turn != NO_TURN:
        box = extent_of(_turn_points([box[:2], box[2:]], turn))
        if isinstance(outline, Mask):
            outline = Mask(partial(_turn_mask, outline, turn))
        elif outline:
            outline = _turn_points(outline, turn)
    fields = {"prompt": shape.prompt, "mask" if isinstance(outline, Mask) else "polygon": outline}
    return {"label": shape.label, "box": box, **{key: value for key, value in fields.items() if value}}


def _turn_points(points: Points, turn: Turn) -> Points:
    swap, mirror_x, mirror_y = turn
    swapped = (point[::-1] if swap else point for point in points)
    return [(1 - x if mirror_x else x, 1 - y if mirror_y else y) for x, y in swapped]


def _turn_mask(mask: Mask, turn: Turn) -> Image.Image:
    return turned(mask.decode(), turn)
