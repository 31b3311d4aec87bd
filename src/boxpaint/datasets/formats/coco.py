"""COCO JSON: instances, stuff and captions."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from boxpaint.datasets.entries import FLAGS, Entry, Shape, size_if_known
from boxpaint.datasets.outlines import parse_segmentation, rotated_box
from boxpaint.datasets.parsing import number, placed, read_json
from boxpaint.datasets.source import Source
from boxpaint.errors import BoxpaintError
from boxpaint.layout import Mask

Id = int | str

# COCO's official files describe the same photos, and differ by these prefixes. _PARTS are merged.
_PARTS = ("instances", "stuff", "captions")
_PREFIX = re.compile(rf"({'|'.join(_PARTS)}|person_keypoints|panoptic|image_info)(?:[-_](.*))?")


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    filename: str | None = None
    coco_url: str | None = None
    width: float | None = None
    height: float | None = None
    caption: Any = None
    background: Any = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id | None = None
    bbox: tuple[float, ...] | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    iscrowd: bool | int | None = False
    caption: str | None = None
    prompt: Any = None
    attributes: Any = None
    # Detectron2's key: 0 for two corners, and 1 for COCO's own form.
    bbox_mode: Any = None


class _Category(msgspec.Struct):
    id: Id
    name: str | int
    supercategory: Any = None


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation] = []
    # Some published sets spell the key this way.
    annotation: list[_Annotation] = []
    categories: list[_Category] = []


def read(source: Source, files: list[Path]) -> list[Entry]:
    entries: list[Entry] = []
    labelled_by: dict[tuple[str | None, Path | None], dict[str, Path]] = defaultdict(dict)
    groups = _groups(source, files)
    for file in sorted(set(files).difference(*groups)):
        if _part(file)[0] != "image_info":
            source.problems.add("COCO files of keypoints or panoptic segments, not read", file)
    for group in groups:
        split = source.split_of_file(group[0])
        by_id: dict[Id, Entry] = {}
        for file in group:
            _read_file(source, file, split, by_id)
        # Two missing photos of the same name count as one only if their annotations are in the same folder.
        found, absent = labelled_by[split, None], labelled_by[split, group[0].parent]
        for entry in by_id.values():
            other = (found if entry.photo else absent).setdefault(entry.photo or entry.name, group[0])
            if other is not group[0]:
                raise BoxpaintError(f"{other} and {group[0]} both label {entry.name!r}. Give one as DATA")
        entries += by_id.values()
    return entries


def _part(file: Path) -> tuple[str, str]:
    """Splits a file's name: `instances_val2017.json` gives `instances` and `val2017`."""
    match = _PREFIX.fullmatch(file.stem.lower())
    return (match[1], match[2] or "") if match else ("instances", file.name)


def _groups(source: Source, files: list[Path]) -> list[list[Path]]:
    """Groups the files that describe the same photos. Training files come first, so their class ids win."""
    if source.protocol and source.path.is_file():
        beside = (source.root / name for name in source.folders.files(source.root))
        files = [
            file
            for file in beside
            if file.suffix == source.path.suffix and _part(file)[1] == _part(files[0])[1]
        ]
    groups: dict[tuple[Path, str], list[Path]] = {}
    for file in (file for part in _PARTS for file in files if _part(file)[0] == part):
        part, name = _part(file)
        # Stuff and captions come in archives of their own, and may be unpacked elsewhere.
        split = source.split_of_file(file)
        partners = [
            key
            for key, group in groups.items()
            if part != "instances" and source.split_of_file(group[0]) == split
        ]
        groups.setdefault(partners[0] if len(partners) == 1 else (file.parent, name), []).append(file)
    ordered = list(groups.values()) or [[file] for file in files]
    return sorted(ordered, key=lambda group: "train" not in (source.split_of_file(group[0]) or "").lower())


def _read_file(source: Source, file: Path, split: str | None, by_id: dict[Id, Entry]) -> None:
    content: _File = read_json(file, _File)
    content.annotations += content.annotation
    _add_images(source, file, split, content.images, by_id)
    labels = _labels(source, file, content)
    # The papers' code ignores the crowd flag on stuff, and some releases set it on every region.
    has_crowds = _part(file)[0] != "stuff"
    # Pop annotations one by one, so that each new shape can reuse a freed annotation's memory.
    content.annotations.reverse()
    while content.annotations:
        annotation = content.annotations.pop()
        entry = by_id.get(annotation.image_id) or by_id.get(_id(annotation.image_id))
        if entry is None:
            source.problems.add("Annotations of an image that is not listed, skipped", annotation.image_id)
        elif annotation.category_id is None and annotation.caption is not None:
            entry.captions += (annotation.caption,)
        elif (label := labels.get(annotation.category_id)) is None:
            source.problems.add(
                "Annotations whose category_id is not listed, skipped", annotation.category_id
            )
        elif (box := annotation.bbox or _extent(annotation.segmentation)) and len(box) == 4:
            shape = _shape(file, annotation, label, box)
            shape.crowd &= has_crowds
            if source.classes.ids.second_ids:
                shape.class_id = source.classes.second_id(label, _id(annotation.category_id or 0))
            entry.shapes.append(shape)
        else:
            source.problems.add("Annotations without a bbox of four numbers, skipped", entry.name)


def _shape(file: Path, annotation: _Annotation, label: str, box: tuple[float, ...]) -> Shape:
    if annotation.bbox and annotation.bbox_mode == 0:
        box = Shape.between(label, [box[:2], box[2:]]).box
    prompt = annotation.prompt if isinstance(annotation.prompt, str) else None
    # An unparsed outline keeps the whole file in memory, so do not keep empty ones (`[]` and `null`).
    outline = annotation.segmentation if len(annotation.segmentation) > 4 else None
    shape = Shape(label, box, outline, bool(annotation.iscrowd), prompt)
    if not isinstance(attributes := annotation.attributes, dict):
        return shape
    shape.flags = tuple(flag for flag in FLAGS if attributes.get(flag) in (1, "1", "true"))
    # CVAT writes a rotated box before its rotation, but an outline after it.
    if attributes.get("rotation") and not parse_segmentation(annotation.segmentation):
        with placed(f"{file}, image {annotation.image_id!r}"):
            return rotated_box(shape, number(str(attributes["rotation"]), "rotation"))
    return shape


def _id(written: Id) -> Id:
    return (
        int(written) if isinstance(written, str) and written.isdecimal() and len(written) < 100 else written
    )


def _add_images(
    source: Source, file: Path, split: str | None, images: Iterable[_Image], by_id: dict[Id, Entry]
) -> None:
    names: dict[Id, str] = {}
    finder = source.finder(file.parent, split)
    for image in images:
        image_id = _id(image.id)
        name = image.file_name or image.filename or image.coco_url or str(image_id)
        if names.setdefault(image_id, name) != name:
            raise BoxpaintError(
                f"{file}: {names[image_id]!r} and {name!r} share the image id {image_id!r}."
                " Give each image its own id"
            )
        if image_id not in by_id:
            size = size_if_known(image.width, image.height)
            entry = by_id[image_id] = Entry(name, finder.find(name), split, size, [])
            entry.id = image_id if isinstance(image_id, int) else -1
            entry.captions = (image.caption,) if isinstance(image.caption, str) else ()
            entry.background = image.background if isinstance(image.background, str) else None


def _labels(source: Source, file: Path, content: _File) -> dict[Id | None, str]:
    """Maps this file's category ids to labels. Another file may number its classes differently."""
    used = {
        _id(id_) for id_ in {annotation.category_id for annotation in content.annotations} if id_ is not None
    }
    parents = {str(item.supercategory) for item in content.categories if item.supercategory != item.name}
    names = [str(item.name) for item in content.categories]
    labels: dict[Id | None, str] = {}
    for category in content.categories:
        category_id, name = _id(category.id), str(category.name)
        # Roboflow lists the project as category 0, the parent of the real classes, and may reuse its name.
        if category_id not in used and (name in parents or (category_id == 0 and name in names[1:])):
            continue
        label = source.classes.add(name, category_id if isinstance(category_id, int) else None)
        if labels.setdefault(category_id, label) != label:
            raise BoxpaintError(
                f"{file}: category {category_id!r} is both {labels[category_id]!r} and {label!r}."
                " Give each category its own id"
            )
        labels[str(category_id)] = label
    return labels


def _extent(segmentation: msgspec.Raw) -> tuple[float, ...] | None:
    """The box of an annotation that has only an outline."""
    outline = parse_segmentation(segmentation)
    if isinstance(outline, Mask):
        x0, y0, x1, y1 = outline.decode().getbbox() or (0, 0, 0, 0)
        return x0, y0, x1 - x0, y1 - y0
    points = [point for part in outline or () for point in zip(part[::2], part[1::2], strict=True)]
    return Shape.between("", points).box if points else None
