"""Hugging Face's image folders: `metadata.jsonl`, with one line for each photo."""

from pathlib import Path
from typing import Any

import msgspec

from boxpaint.datasets.entries import Entry, Shape, size_if_known
from boxpaint.datasets.parsing import placed
from boxpaint.datasets.source import Source
from boxpaint.documents import read_front_matter, read_json_lines

_CLASS_KEYS = ("category", "categories", "label", "labels", "category_id")


class _Line(msgspec.Struct):
    file_name: str
    # Either a dictionary of parallel lists, or a list of objects.
    objects: dict[str, Any] | list[dict[str, Any]] | None = None
    width: float | None = None
    height: float | None = None
    text: Any = None
    caption: Any = None


class _Object(msgspec.Struct):
    # x, y, width and height, in pixels.
    bbox: tuple[float, float, float, float]
    category: int | float | str
    iscrowd: bool | int | None = False


def read(source: Source, files: list[Path]) -> list[Entry]:
    names = _class_names(source)
    source.classes.ids.are_indices = bool(names)
    entries, numbers = [], set()
    for file in files:
        split = source.split_of_file(file)
        for line_number, content in read_json_lines(file):
            with placed(f"{file}, line {line_number}"):
                line = msgspec.convert(content, _Line, strict=False)
                shapes = []
                for item in _objects(line):
                    if not isinstance(label := item.category, str):
                        if label < 0 or label % 1 or (names and label not in names):
                            raise ValueError(f"category {label} is not a class's number, counting from 0")
                        numbers.add(int(label))
                        label = names.get(int(label), str(int(label)))
                    shapes.append(Shape(label, item.bbox, crowd=bool(item.iscrowd)))
            photo = source.finder(file.parent, split).find(line.file_name)
            captions = tuple(text for text in (line.text, line.caption) if isinstance(text, str))
            size = size_if_known(line.width, line.height)
            entries.append(Entry(line.file_name, photo, split, size, shapes, captions=captions))
    source.classes.ids.are_indices |= bool(numbers)
    for number, name in (names or {number: str(number) for number in sorted(numbers)}).items():
        source.classes.add(name, number)
    source.classes.add_from(entries)
    return entries


def _objects(line: _Line) -> list[_Object]:
    objects = line.objects or []
    if isinstance(objects, dict):
        if "bbox" not in objects:
            raise ValueError(f"objects has {', '.join(map(repr, objects))} but no 'bbox'. Add that key")
        lists = {key: objects[key] or [] for key in ("bbox", "iscrowd", *_CLASS_KEYS) if key in objects}
        if not all(
            isinstance(values, list) and len(values) == len(lists["bbox"]) for values in lists.values()
        ):
            raise ValueError(f"the lists {' and '.join(lists)} differ in length. Give one value for each box")
        objects = [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
    return [_object(item) for item in objects]


def _object(item: dict[str, Any]) -> _Object:
    if (key := next((key for key in _CLASS_KEYS if key in item), None)) is None:
        raise ValueError("an object has no class. Give it under the key 'category'")
    return msgspec.convert(item | {"category": item[key]}, _Object, strict=False)


def _class_names(source: Source) -> dict[int, str]:
    """The class names that the data set's card (README.md) declares, if it has one."""
    above = [source.root.parent / "README.md"] if source.split_of_folder(source.root) else []
    card = next(filter(Path.is_file, [source.root / "README.md", *above]), None)
    pending = [read_front_matter(card) if card else None]
    while pending:
        if isinstance(node := pending.pop(), list):
            pending += node
        elif isinstance(node, dict):
            if node.get("name") in _CLASS_KEYS and (names := _declared_names(node)):
                return names
            pending += node.values()
    return {}


def _declared_names(feature: dict[str, Any]) -> dict[int, str]:
    for holder in map(feature.get, ("dtype", "sequence", "list")):
        match holder:
            case {"class_label": {"names": list(names)}}:
                return dict(enumerate(map(str, names)))
            case {"class_label": {"names": dict(names)}}:
                return {int(key): str(name) for key, name in names.items() if str(key).isdecimal()}
    return {}
