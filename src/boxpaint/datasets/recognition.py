"""Recognising the annotation format of a folder or a file."""

import re
from pathlib import Path

import msgspec

from boxpaint.datasets.formats import csv_corners
from boxpaint.datasets.formats.yolo import is_label_file, looks_like_labels
from boxpaint.datasets.parsing import read_json, read_xml
from boxpaint.datasets.source import Source
from boxpaint.documents import YAML_SUFFIXES, read_document, reading
from boxpaint.errors import BoxpaintError

_SUPPORTED = "COCO, YOLO, Pascal VOC, LabelMe, CVAT XML, CSV, metadata.jsonl or Visual Genome"
_ONE_FILE_A_PHOTO = ("voc", "labelme")
_UNREADABLE = "unreadable"
# JSON with the keys that other labelling tools give to boxes.
_UNSUPPORTED = "unsupported"
_OTHER_TOOLS = rb'"(bbox|coordinates|rectanglelabels|polygonlabels|shape_attributes|box2d)"\s*:'
# These formats are often converted from another one and kept beside it, so the other one is read.
_DERIVED = ("csv", "huggingface")
_XML_ROOTS = {"annotation": "voc", "annotations": "cvat"}
# Patterns near the start of a file that show its format, even if it cannot be parsed.
_SIGNS = {
    "coco": rb'"(images|annotations|categories|licenses)"\s*:\s*\[',
    "labelme": rb'"(shapes|imagePath|imageData)"\s*:',
    "yolo": rb"(?m)^(names|nc)\s*:",
    "voc": rb"<annotation[\s>]",
    "cvat": rb"<annotations[\s>]",
}


def is_layout_file(path: Path) -> bool:
    """Whether `path` is meant as a layout file, however faulty, rather than as a data set."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix not in (".json", ".jsonl", *YAML_SUFFIXES):
        return False
    return not path.exists() or format_of(path) in (None, _UNREADABLE, _UNSUPPORTED)


def recognise(source: Source) -> tuple[str, list[Path]]:
    """DATA's format and its annotation files. For YOLO these are its settings files, and may be none."""
    found: dict[str, list[Path]] = {}
    voc_folders = set()
    for file in source.files:
        # Parsing is slow, so after one VOC file, the other XML files in its folder are taken to be VOC too.
        name = "voc" if file.suffix.lower() == ".xml" and file.parent in voc_folders else format_of(file)
        if name:
            found.setdefault(name, []).append(file)
        if name == "voc":
            voc_folders.add(file.parent)
    unreadable = found.pop(_UNREADABLE, [])
    for file in unreadable:
        source.problems.add("Files that are empty or cannot be parsed, not read", file)
    if "sg2im" in found:
        found.pop("vg", None)
    unsupported = found.pop(_UNSUPPORTED, [])
    if chosen := _choose(source, found):
        unread = [file for name, files in found.items() if name != chosen[0] for file in files]
        labels = filter(is_label_file, source.files) if chosen[0] != "yolo" else ()
        for file in (*unread, *unsupported, *labels):
            source.problems.add("Annotations in another format, not read", file)
        return chosen
    for file in unreadable:
        # Parse it again to raise its syntax error, which is more useful than the message below.
        (read_xml if file.suffix.lower() == ".xml" else read_document)(file)
    # Hand any table to the CSV reader, whose error says which columns are needed.
    if not unsupported and (tables := [f for f in source.files if f.suffix.lower() in csv_corners.SUFFIXES]):
        return "csv", tables
    raise BoxpaintError(
        f"{source.path} holds no annotations in a known format ({_SUPPORTED})."
        " Give the unpacked folder or the annotation file; name photos that lie apart with --images"
    )


def _choose(source: Source, found: dict[str, list[Path]]) -> tuple[str, list[Path]] | None:
    if original := {name: files for name, files in found.items() if name not in _DERIVED}:
        found = original
    elif looks_like_labels(source):
        return "yolo", []
    if len(found) <= 1:
        return next(iter(found.items()), None)
    # A YOLO settings file at the top wins. The other formats are taken to be what it was converted from.
    if any(file.parent == source.root for file in found.get("yolo", ())):
        return "yolo", found["yolo"]
    places = [
        f"\n  {name}: {place}"
        for name, files in found.items()
        for place in list(
            dict.fromkeys(file.parent if name in _ONE_FILE_A_PHOTO else file for file in files)
        )[:3]
    ]
    raise BoxpaintError(
        f"{source.path} holds annotations in several formats. Give the file or folder of one as DATA,"
        f" or move the others away:{''.join(places)}"
    )


def format_of(file: Path) -> str | None:
    suffix = file.suffix.lower()
    if suffix == ".h5":
        return "sg2im" if (file.parent / "vocab.json").exists() else None
    if (
        suffix not in (".json", ".jsonl", ".xml", ".data", *YAML_SUFFIXES, *csv_corners.SUFFIXES)
        or not file.is_file()
    ):
        return None
    with reading(file), file.open("rb") as opened:
        start = opened.read(2**16)
    if suffix in csv_corners.SUFFIXES:
        return "csv" if csv_corners.holds_boxes(start) else None
    if suffix == ".jsonl":
        has_keys = all(re.search(key + rb"\s*:", start) for key in (b'"file_name"', b'"objects"'))
        return "huggingface" if has_keys else None
    try:
        if suffix == ".json":
            return _json_format(file, start) or (_UNSUPPORTED if re.search(_OTHER_TOOLS, start) else None)
        if suffix == ".xml":
            return "cvat" if re.search(_SIGNS["cvat"], start) else _XML_ROOTS.get(read_xml(file).tag)
        if suffix == ".data":
            return "yolo" if re.search(rb"\b(names|classes)\s*=", start) else None
        return "yolo" if _is_yolo_settings(read_document(file)) else None
    except BoxpaintError:
        # Guess the format of a broken file, so that the format's reader can say what is wrong with it.
        return next((name for name, sign in _SIGNS.items() if re.search(sign, start)), _UNREADABLE)


def _json_format(file: Path, start: bytes) -> str | None:
    if re.match(rb"(\xef\xbb\xbf)?\s*\[", start):
        return "vg" if b'"object_id"' in start and re.search(rb'"objects"\s*:', start) else None
    fields = read_json(file, dict[str, msgspec.Raw])
    if "objects" in fields:
        return None
    if "shapes" in fields and ("imagePath" in fields or "imageWidth" in fields):
        return "labelme"
    lists = [memoryview(fields[key])[:1] == b"[" for key in ("images", "annotations") if key in fields]
    return "coco" if lists and all(lists) else None


def _is_yolo_settings(content: object) -> bool:
    if not isinstance(content, dict) or "objects" in content:
        return False
    # The files that describe YOLO's networks have `nc` too.
    return "names" in content or ("nc" in content and "train" in content)
