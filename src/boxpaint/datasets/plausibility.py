"""Noticing files whose numbers are in other units, or another order, than their format says."""

from collections.abc import Callable, Sequence
from pathlib import Path

from boxpaint.datasets.entries import Entry, Shape
from boxpaint.datasets.photos import read_header
from boxpaint.errors import BoxpaintError

_FEWEST_OUTSIDE = 3
# For each format with widths and heights: how to get back a box's numbers as written, and their meaning.
_AS_WRITTEN: dict[str, tuple[Callable[..., tuple[float, ...]], str]] = {
    "coco": (lambda *box: box, "x, y, width and height"),
    "huggingface": (lambda *box: box, "x, y, width and height"),
    "yolo": (lambda x, y, w, h: (x + w / 2, y + h / 2, w, h), "the centre's x and y, width and height"),
}


def check_boxes(entries: Sequence[Entry], format_name: str, place: Path | str) -> None:
    """Refuses boxes that seem to be in the wrong units or form. `place` names their file or split."""
    if _are_fractions(entries):
        raise BoxpaintError(
            f"{place}: every box lies within the first pixel, so these look like fractions of the image."
            f" The {format_name} format takes pixels. Multiply them by each image's width and height"
        )
    if format_name in _AS_WRITTEN:
        as_written, meaning = _AS_WRITTEN[format_name]
        if _are_corners(entries, as_written):
            raise BoxpaintError(
                f"{place}: many boxes reach outside their image, and all would fit if their numbers were two"
                f" corners. The {format_name} format takes {meaning}. Convert them"
            )


def _are_fractions(entries: Sequence[Entry]) -> bool:
    found = False
    for entry in entries:
        for shape in entry.shapes:
            if entry.in_fractions or max(shape.box) > 1.01:
                return False
            found |= min(shape.box[2:]) > 0
    return found


def _are_corners(entries: Sequence[Entry], as_written: Callable[..., tuple[float, ...]]) -> bool:
    count = outside = 0
    for entry in entries:
        for shape in entry.shapes:
            x0, y0, x1, y1 = as_written(*shape.box)
            if shape.outline is not None or x1 <= x0 or y1 <= y0 or not (canvas := _canvas(entry)):
                return False
            if not fits(Shape.between("", [(x0, y0), (x1, y1)]), canvas):
                return False
            count, outside = count + 1, outside + (not fits(shape, canvas))
    return outside >= max(_FEWEST_OUTSIDE, count / 4)


def _canvas(entry: Entry) -> tuple[int, int] | None:
    if entry.in_fractions or entry.size:
        return entry.canvas
    header = read_header(entry.photo) if entry.photo else None
    return header.upright_size if header else None


def fits(shape: Shape, canvas: tuple[int, int]) -> bool:
    """Whether the box lies inside the canvas, give or take 2%."""
    x, y, width, height = shape.box
    return (
        min(x / canvas[0], y / canvas[1]) >= -0.02
        and max((x + width) / canvas[0], (y + height) / canvas[1]) <= 1.02
    )
