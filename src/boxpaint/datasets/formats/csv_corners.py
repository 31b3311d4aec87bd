"""CSV with one row for each box, given by its corners: TensorFlow's, RetinaNet's and the like."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from boxpaint.datasets.entries import Entry, Shape, shape_from_corners, size_if_known
from boxpaint.datasets.folders import is_photo
from boxpaint.datasets.parsing import number, placed
from boxpaint.datasets.source import Source
from boxpaint.documents import reading
from boxpaint.errors import BoxpaintError

SUFFIXES = (".csv", ".tsv")
_DELIMITERS = ",;\t|"
# A title or notes may stand above the header.
_HEADER_LINES = 20
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CORNER_NAMES = (
    _CORNERS,
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("left", "top", "right", "bottom"),
)
# The header names that are accepted for each of the other columns, the likeliest first.
_NAMES = {
    "filename": "filename filepath file imagepath imagename imagefile image img path imageid frame",
    "class": "class classname label labelname category categoryname name classid categoryid",
    "width": "imagewidth width",
    "height": "imageheight height",
    "split": "split subset",
    "rotation": "rotation angle",
}
_UNNAMED_CLASS = "object"


class _Table(NamedTuple):
    delimiter: str
    # The line at which the boxes start, counting from 0.
    start: int
    header: list[str]
    columns: dict[str, int]


def holds_boxes(start: bytes) -> bool:
    """Whether a file that starts with these bytes is a table of boxes."""
    return _find_table(start.decode("utf-8-sig", "replace").splitlines()) is not None


def _find_table(lines: Sequence[str]) -> _Table | None:
    for index, line in enumerate(lines[:_HEADER_LINES]):
        for delimiter in _DELIMITERS:
            cells = _tidy(next(csv.reader([line[:4096]], delimiter=delimiter, skipinitialspace=True), []))
            if columns := _columns(cells):
                return _Table(delimiter, index + 1, cells, columns)
            # RetinaNet's files have no header.
            if len(cells) == 6 and is_photo(cells[0]) and not re.search(r"[^-\d.,]", "".join(cells[1:5])):
                header = ["filename", *_CORNERS, "class"]
                return (
                    _Table(delimiter, index, header, _columns(header))
                    if _starts_table(lines, index)
                    else None
                )
    return None


def _starts_table(lines: Sequence[str], index: int) -> bool:
    """Whether only blank lines come first. Rows under an unknown header must not pass as RetinaNet's."""
    return not any(line.strip() for line in lines[:index])


def _tidy(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _columns(header: list[str]) -> dict[str, int]:
    """The index of each known column. Empty unless the header has a file name and four corners."""
    places = {re.sub(r"[\W_]", "", name.lower()): place for place, name in enumerate(header)}
    corners = next((names for names in _CORNER_NAMES if set(names) <= places.keys()), ())
    columns = {corner: places[name] for corner, name in zip(_CORNERS, corners, strict=False)}
    for column, names in _NAMES.items():
        if found := [places[name] for name in names.split() if name in places]:
            columns[column] = found[0]
    return columns if corners and "filename" in columns else {}


def read(source: Source, files: list[Path]) -> list[Entry]:
    entries = [entry for file in files for entry in _read_file(source, file)]
    source.classes.add_from(entries)
    return entries


def _read_file(source: Source, file: Path) -> list[Entry]:
    entries: dict[tuple[str | None, str], Entry] = {}
    own_split = source.split_of_file(file)
    for line, row in _rows(source, file):
        with placed(place := f"{file}, line {line}"):
            if not (name := row["filename"]):
                raise ValueError("the file name is missing. Name the photo on every row")
            split = row.get("split") or own_split
            size = size_if_known(*(number(row.get(side) or "0", side) for side in ("width", "height")))
            if (split, name) not in entries:
                entries[split, name] = Entry(
                    name, source.finder(file.parent, split).find(name), split, size, []
                )
            if shape := _shape(source, row, place):
                entry = entries[split, name]
                entry.shapes.append(shape)
                # Some files give the box's width and height, not the photo's.
                if size != entry.size or _is_size_of(shape, size):
                    entry.size = None
    boxes = [shape.box for entry in entries.values() for shape in entry.shapes]
    if boxes and all(max(x + width, y + height) <= 1.01 for x, y, width, height in boxes):
        for entry in entries.values():
            entry.in_fractions = True
    return list(entries.values())


def _is_size_of(shape: Shape, size: tuple[int, int] | None) -> bool:
    x, y, width, height = shape.box
    return size is not None and max(x, y) > 1 and max(abs(width - size[0]), abs(height - size[1])) <= 1


def _rows(source: Source, file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    with reading(file), file.open(encoding="utf-8-sig", newline="") as opened:
        lines = list(opened)
    if (table := _find_table(lines)) is None:
        raise BoxpaintError(
            f"{file} has no header that names a file and a box's corners."
            " Start it with the line: filename,class,xmin,ymin,xmax,ymax"
        )
    if "class" not in table.columns:
        source.problems.add(f"Tables without a class column, every box named {_UNNAMED_CLASS!r}", file)
    reader = csv.reader(lines[table.start :], delimiter=table.delimiter, skipinitialspace=True)
    try:
        for cells in map(_tidy, reader):
            line = table.start + reader.line_num
            if not any(cells) or cells == table.header or (cells[0].startswith("#") and not any(cells[1:])):
                continue
            if any(cells[len(table.header) :]):
                raise csv.Error(f"there are more than {len(table.header)} values")
            cells += [""] * len(table.header)
            row = {column: cells[place] for column, place in table.columns.items()}
            # Spreadsheets that write decimal commas separate their values with something else.
            if table.delimiter != ",":
                row |= {
                    key: row[key].replace(",", ".") for key in row.keys() - {"filename", "class", "split"}
                }
            yield line, row
    except csv.Error as error:
        raise BoxpaintError(
            f"{file}, line {table.start + reader.line_num}: {error}."
            f" Put a value that holds {table.delimiter!r} in double quotes, and close every quote"
        ) from None


def _shape(source: Source, row: dict[str, str], place: str) -> Shape | None:
    """The row's box. None if the row has no corners, which lists a photo without objects."""
    if not any(row[corner] for corner in _CORNERS):
        return None
    if number(row.get("rotation") or "0", "rotation"):
        raise ValueError("the box is rotated, in unknown units. Export the set as COCO, CVAT or YOLO")
    corners = [number(row[corner] or None, corner) for corner in _CORNERS]
    return shape_from_corners(row.get("class", _UNNAMED_CLASS), corners, source.problems, place)
