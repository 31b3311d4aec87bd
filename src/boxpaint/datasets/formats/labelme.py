"""LabelMe: one JSON file for each photo."""

import math
from functools import partial
from pathlib import Path

import msgspec
from PIL import Image

from boxpaint.datasets.entries import Entry, Points, Shape, size_if_known
from boxpaint.datasets.outlines import ellipse, patch_mask
from boxpaint.datasets.parsing import read_json
from boxpaint.datasets.source import Source
from boxpaint.layout import Mask, label_key


class _Shape(msgspec.Struct):
    points: list[tuple[float, float]]
    label: str | int | None = None
    shape_type: str | None = None
    group_id: int | str | None = None
    # A PNG in base64, as large as the box.
    mask: str | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read(source: Source, files: list[Path]) -> list[Entry]:
    entries = []
    stems = {file.stem for file in files}
    for file in files:
        content: _File = read_json(file, _File)
        split = source.split_of_folder(file.parent)
        size = size_if_known(content.image_width, content.image_height)
        name, photo = source.photo_of(file, content.image_path, split, stems)
        shapes = _shapes(source, file, content.shapes, size)
        entries.append(Entry(name, photo, split, size, shapes, label_file=str(file)))
    source.classes.add_from(entries)
    return entries


def _shapes(source: Source, file: Path, items: list[_Shape], size: tuple[int, int] | None) -> list[Shape]:
    shapes: dict[object, Shape] = {}
    groups: dict[object, list[Points]] = {}
    for index, item in enumerate(items):
        label, points = "" if item.label is None else str(item.label), item.points
        kind = label_key(item.shape_type or "polygon")
        if kind in ("rectangle", "mask") and points:
            shapes[index] = shape = Shape.between(label, points)
            if item.mask:
                corner = int(shape.box[0]), int(shape.box[1])
                shape.outline = patch_mask(partial(_decode, item.mask), corner, size)
        elif kind == "circle" and len(points) == 2:
            shapes[index] = Shape.from_polygons(label, ellipse(points[0], [math.dist(*points)] * 2))
        elif kind in ("polygon", "oriented_rectangle", "rotation") and len(points) >= 3:
            # Polygons with one label and one group are the parts of one object.
            key = index if item.group_id is None else (label, item.group_id)
            shapes.setdefault(key, Shape(label, ()))
            groups.setdefault(key, []).append(points)
        else:
            source.problems.add("Points, lines and other shapes without an area, skipped", file)
    return [
        Shape.from_polygons(shape.label, *groups[key]) if key in groups else shape
        for key, shape in shapes.items()
    ]


def _decode(encoded: str) -> Image.Image:
    return Mask.from_text(f"data:image/png;base64,{encoded}", None).decode()
