"""Writing annotations as COCO, YOLO or Pascal VOC, one sample at a time. Photos are not copied."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from boxpaint.datasets.dataset import Details, Sample
from boxpaint.datasets.entries import ClassIds
from boxpaint.datasets.outlines import encode_mask
from boxpaint.documents import yaml_text
from boxpaint.errors import BoxpaintError, suggest
from boxpaint.files import replacing, write_whole
from boxpaint.layout import LayoutObject, label_key

Size = tuple[int, int]

_MOST_SKIPPED_INDICES = 10_000


def write_coco(
    path: Path,
    samples: Iterable[Sample],
    classes: Mapping[str, int],
    image_fields: Callable[[int], Mapping[str, Any]] | None = None,
) -> None:
    """One JSON file. `image_fields(position)` gives more keys for that image's record."""
    id_of = _id_finder(classes)
    annotation_id = 0
    # Annotations come after all the images in the file, so they are collected in a temporary file.
    with replacing(path) as file, tempfile.TemporaryFile(dir=path.parent) as annotations:
        categories = [{"id": class_id, "name": name} for class_id, name in _names_by_id(classes).items()]
        file.write(
            b'{"info": {}, "licenses": [],\n"categories": %b,\n"images": [' % json.dumps(categories).encode()
        )
        for position, sample in enumerate(samples):
            size = _size(sample)
            name = (
                os.path.relpath(sample.image_path, path.parent) if sample.image_path else str(sample.image_id)
            )
            image = {
                "id": sample.image_id,
                "file_name": Path(name).as_posix(),
                "width": size[0],
                "height": size[1],
            }
            image |= _given(caption=sample.layout.prompt, background=sample.layout.background)
            _write_item(
                file, {**image, **(image_fields(position) if image_fields else {})}, first=position == 0
            )
            for item, crowd in _labelled(sample):
                annotation_id += 1
                details = sample.details_of(item)
                ids = {"id": annotation_id, "image_id": sample.image_id, "category_id": id_of(item, details)}
                flags = _given(attributes=dict.fromkeys(details.flags, True))
                _write_item(
                    annotations, ids | _coco_shape(item, size, crowd) | flags, first=annotation_id == 1
                )
        file.write(b'\n],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write(b"\n]}\n")


def write_yolo(folder: Path, samples: Iterable[Sample], classes: Mapping[str, int]) -> None:
    """`labels/` and `data.yaml`, for photos in `images/`. Photos in `val/images/` get `val/labels/`.

    Ids that count from 0 are kept, and others are renumbered from 0 in their order. YOLO has no crowds.
    """
    classes = as_indices(classes)
    id_of = _id_finder(classes)
    splits = {}
    for sample in samples:
        split, top = sample.split or "train", folder
        if sample.image_path and sample.image_path.is_relative_to(folder / split / "images"):
            top = folder / split
        name, lines = _photo_name(sample, top / "images"), []
        for item in sample.layout.objects:
            x0, y0, x1, y1 = item.box
            values = ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0)
            index = id_of(item, sample.details_of(item))
            lines.append(f"{index} {' '.join(f'{value:.8f}' for value in values)}\n")
        write_whole(top / "labels" / name.with_suffix(".txt"), "".join(lines))
        if top != folder:
            splits[split] = f"{split}/images"
        elif name.parts[0] == split:
            splits[split] = f"images/{split}"
        else:
            splits.setdefault("train", "images")
    places = splits or {"train": "images"}
    names = _yolo_names(classes)
    write_whole(folder / "data.yaml", yaml_text({**places, "nc": len(names), "names": names}))


def write_voc(folder: Path, samples: Iterable[Sample], classes: Mapping[str, int]) -> None:
    """`Annotations/` and `ImageSets/Main/`, for photos in `JPEGImages/` or `images/`."""
    class_of = _class_finder(classes)
    lists: dict[str, BinaryIO] = {}
    with ExitStack() as stack:
        for sample in samples:
            name = _photo_name(sample, folder / "JPEGImages", folder / "images")
            split = sample.split or "train"
            write_whole(folder / "Annotations" / name.with_suffix(".xml"), _voc_xml(sample, name, class_of))
            if split not in lists:
                lists[split] = stack.enter_context(
                    replacing(folder / "ImageSets" / "Main" / Path(f"{split}.txt").name)
                )
            lists[split].write(f"{name.with_suffix('').as_posix()}\n".encode())


def _class_finder(classes: Mapping[str, int]) -> Callable[[LayoutObject], str]:
    names = {label_key(name): name for name in classes}

    def class_of(item: LayoutObject) -> str:
        if label_key(item.label) not in names:
            raise BoxpaintError(f"{item.label!r} is not one of the classes. {suggest(item.label, classes)}")
        return names[label_key(item.label)]

    return class_of


def _id_finder(classes: Mapping[str, int]) -> Callable[[LayoutObject, Details], int]:
    class_of, names = _class_finder(classes), _names_by_id(classes)

    def id_of(item: LayoutObject, details: Details) -> int:
        name, own_id = class_of(item), details.class_id
        return own_id if own_id is not None and names.get(own_id) == name else classes[name]

    return id_of


def _names_by_id(classes: Mapping[str, int]) -> dict[int, str]:
    second_ids = classes.second_ids if isinstance(classes, ClassIds) else {}
    return {class_id: name for name, class_id in classes.items()} | second_ids


def as_indices(classes: Mapping[str, int]) -> Mapping[str, int]:
    ids = sorted(_names_by_id(classes))
    if (isinstance(classes, ClassIds) and classes.are_indices) or ids == list(range(len(ids))):
        return classes
    return {name: index for index, name in enumerate(classes)}


def _yolo_names(classes: Mapping[str, int]) -> list[str] | dict[int, str]:
    """The `names` of data.yaml. Trainers expect a list, so an unused index is named by its number."""
    names = _names_by_id(classes)
    count = max(names, default=-1) + 1
    if count > len(names) + _MOST_SKIPPED_INDICES:
        return names
    return [names.get(index, str(index)) for index in range(count)]


def _labelled(sample: Sample) -> list[tuple[LayoutObject, bool]]:
    """Every object and crowd region, and whether it is a crowd."""
    return [(item, False) for item in sample.layout.objects] + [(item, True) for item in sample.crowds]


def _size(sample: Sample) -> Size:
    if sample.layout.size is None:
        raise BoxpaintError(
            f"Image {sample.image_id} has no size, and this format is in pixels. Give its layout one"
        )
    return sample.layout.size


def _photo_name(sample: Sample, *photo_folders: Path) -> Path:
    """The photo's path inside the photos' folder. For a photo elsewhere, it is `SPLIT/NAME`."""
    if sample.image_path is None:
        return Path(Path(sample.split or "").name, f"{sample.image_id}.jpg")
    photo = sample.image_path.absolute()
    inside = (
        photo.relative_to(top) for top in map(Path.absolute, photo_folders) if photo.is_relative_to(top)
    )
    return next(inside, Path(Path(sample.split or "").name, photo.name))


def _given(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _write_item(file: Any, item: Mapping[str, Any], first: bool) -> None:
    file.write((b"\n" if first else b",\n") + json.dumps(item).encode())


def _coco_shape(item: LayoutObject, size: Size, crowd: bool) -> dict[str, Any]:
    x0, y0, x1, y1 = (value * size[axis % 2] for axis, value in enumerate(item.box))
    area = (x1 - x0) * (y1 - y0)
    segmentation: Any = []
    if item.polygon:
        points = np.array(item.polygon) * size
        (xs, ys), segmentation = points.T, [points.round(3).ravel().tolist()]
        area = abs(float(xs @ np.roll(ys, 1) - ys @ np.roll(xs, 1))) / 2
    elif outline := item.outline(size):
        segmentation, area = encode_mask(outline), sum(outline.histogram()[128:])
    box = [round(value, 3) for value in (x0, y0, x1 - x0, y1 - y0)]
    shape = {"bbox": box, "area": round(area, 3), "iscrowd": int(crowd), "segmentation": segmentation}
    return shape | _given(prompt=item.prompt)


def _voc_xml(sample: Sample, name: Path, class_of: Callable[[LayoutObject], str]) -> bytes:
    width, height = _size(sample)
    root = Element("annotation")
    _add_children(root, filename=name.name)
    _add_children(SubElement(root, "size"), width=width, height=height, depth=3)
    for item, crowd in _labelled(sample):
        element = SubElement(root, "object")
        # VOC has no crowds, but its scores ignore a difficult object just as COCO's ignore a crowd.
        flags = {"truncated": 0, "difficult": int(crowd)} | dict.fromkeys(sample.details_of(item).flags, 1)
        _add_children(element, name=class_of(item), pose="Unspecified", **flags)
        (xmin, xmax), (ymin, ymax) = (
            _whole_pixels(*item.box[::2], width),
            _whole_pixels(*item.box[1::2], height),
        )
        _add_children(SubElement(element, "bndbox"), xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)
    indent(root)
    return tostring(root) + b"\n"


def _whole_pixels(low: float, high: float, side: int) -> tuple[int, int]:
    """Rounds a span to whole pixels, which many VOC readers need. It stays at least one pixel long."""
    start, end = round(low * side), round(high * side)
    middle = min(int((low + high) / 2 * side), side - 1)
    return (start, end) if start < end else (middle, middle + 1)


def _add_children(parent: Element, **texts: object) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = str(text)
