"""Parses YOLO label rows. A long row may be a polygon or keypoints, so all rows decide together."""

from collections.abc import Iterator, Sequence
from math import dist, isnan
from pathlib import Path
from typing import NamedTuple

from boxpaint.datasets.entries import Shape
from boxpaint.datasets.parsing import number, placed
from boxpaint.datasets.problems import Problems
from boxpaint.documents import read_lines
from boxpaint.errors import BoxpaintError

# With fewer rows than this, polygons may look like keypoints by chance.
_ENOUGH_ROWS = 5
_TWO_READINGS = "Add kpt_shape to data.yaml for keypoints, or 'task: segment' for polygons"


class Row(NamedTuple):
    file: Path
    line: int
    class_id: float
    values: list[float]

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"

    @property
    def is_long(self) -> bool:
        """Whether it holds more than a box and a confidence."""
        return len(self.values) > 5


def read_rows(file: Path) -> Iterator[Row]:
    for line, text in enumerate(read_lines(file), 1):
        if not (fields := text.partition("#")[0].split()):
            continue
        with placed(f"{file}, line {line}"):
            if len(fields) < 5:
                raise _neither(" ".join(fields))
            class_id, *values = (number(field, f"value {place}") for place, field in enumerate(fields[:5], 1))
            # A keypoint that was not found may be written as nan.
            values += (
                float(field) if field.lower() == "nan" else number(field, f"value {place}")
                for place, field in enumerate(fields[5:], 6)
            )
        yield Row(file, line, class_id, values)


def _neither(text: str) -> ValueError:
    return ValueError(
        f"{text!r:.60} is neither a box nor a polygon. Write 'class x y width height' or"
        " 'class x1 y1 x2 y2 x3 y3 ...' with spaces between; for keypoints, put kpt_shape in data.yaml"
    )


def hold_keypoints(rows: Sequence[Row], problems: Problems) -> bool:
    """Whether the long rows are a box and its keypoints, for a set whose settings do not say."""
    if len({len(row.values) for row in rows}) != 1:
        return False
    count = len(rows[0].values)
    # Each keypoint's third value is its visibility: 0, 1 or 2.
    if count % 3 == 1 and all(set(row.values[6::3]) <= {0, 1, 2} for row in rows):
        has_two = any(2 in row.values[6::3] for row in rows)
        if has_two or all(_surrounds_keypoints(row.values, 3) for row in rows):
            return True
    if all(_is_parallelogram(row.values) for row in rows):
        return False
    # A confidence may follow the last keypoint.
    strides = [stride for stride in (2, 3) if (count - 4) % stride <= 1]
    if any(sum(_surrounds_keypoints(row.values, s) for row in rows) >= 0.9 * len(rows) for s in strides):
        if len({tuple(row.values) for row in rows}) >= _ENOUGH_ROWS:
            raise BoxpaintError(
                f"{rows[0].place}: this row and the others may be polygons, or boxes with keypoints."
                f" {_TWO_READINGS}"
            )
        problems.add(f"Rows read as polygons that may be keypoints. {_TWO_READINGS}", rows[0].place)
    return False


def _surrounds_keypoints(values: list[float], stride: int) -> bool:
    """Whether the first four values make a box in the image, around the points that follow."""
    x, y, width, height = values[:4]
    if min(width, height) <= 0 or max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.52:
        return False
    points = zip(values[4::stride], values[5::stride], strict=False)
    # A hidden keypoint is written as 0 0.
    return all(abs(px - x) <= 0.55 * width and abs(py - y) <= 0.55 * height for px, py in points if px > 0)


def _is_parallelogram(values: list[float]) -> bool:
    """Whether four points form a parallelogram. An oriented box does, even in a stretched image."""
    if len(values) not in (8, 9):
        return False
    x1, y1, x2, y2, x3, y3, x4, y4 = values[:8]
    return dist((x1 + x3, y1 + y3), (x2 + x4, y2 + y4)) < 0.01


def check_polygons(rows: Sequence[Row]) -> None:
    """Refuses a row that lacks a coordinate. An odd last value is a confidence only if all rows have one."""
    odd = [row for row in rows if len(row.values) % 2]
    for row in odd:
        if len(odd) < len(rows) or not 0 <= row.values[-1] <= 1:
            with placed(row.place):
                raise _neither(" ".join(f"{value:g}" for value in (row.class_id, *row.values)))


def shape_of(row: Row, label: str, keypoints: bool, problems: Problems) -> Shape:
    values = row.values
    if row.is_long and not keypoints:
        if any(map(isnan, values)):
            raise BoxpaintError(f"{row.place}: a polygon's point is 'nan'. Write a number, as in 0.5")
        return Shape.from_polygons(label, list(zip(values[::2], values[1::2], strict=False)))
    if len(values) == 5 and not 0 <= values[4] <= 1:
        if not values[4].is_integer():
            raise BoxpaintError(
                f"{row.place}: the sixth value, {values[4]:g}, is not a confidence and may be an angle."
                " Write a rotated box as its corners: 'class x1 y1 x2 y2 x3 y3 x4 y4'"
            )
        problems.add("Sixth values taken for track ids, not angles, and ignored", row.place)
    x, y, width, height = values[:4]
    return Shape(label, (x - width / 2, y - height / 2, width, height))
