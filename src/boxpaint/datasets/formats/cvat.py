"""CVAT's own XML, for images and for video."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from boxpaint.datasets.entries import FLAGS, Entry, Shape, size_if_known
from boxpaint.datasets.outlines import decode_runs, ellipse, patch_mask, rotate, rotated_box
from boxpaint.datasets.parsing import number, placed, read_xml
from boxpaint.datasets.source import Source


def read(source: Source, files: list[Path]) -> list[Entry]:
    entries = []
    for file in files:
        root = read_xml(file)
        for label in root.iterfind("meta/*/labels/label"):
            if label.find("parent") is None:  # A label with a parent is a joint of a skeleton.
                source.classes.add(label.findtext("name") or "")
        with placed(file):
            images = [*root.iterfind("image"), *_frames(root)]
        for image in images:
            with placed(f"{file}, image {image.get('name')!r}"):
                entries.append(_entry(source, file, image))
    source.classes.add_from(entries)
    return entries


def _frames(root: Element) -> Iterator[Element]:
    """Regroups a video's tracks into one <image> for each frame, as in an export of images."""
    frames: dict[tuple[str, str, int], list[Element]] = {}
    for track in root.iterfind("track"):
        video = track.get("subset", ""), track.get("task_id", "")
        for item in track:
            if item.get("outside") != "1":
                item.set("label", track.get("label", ""))
                frames.setdefault((*video, int(_number(item, "frame"))), []).append(item)
    # Each task of a project is a video with a size of its own.
    tasks = {task.findtext("id"): task for task in root.iterfind("meta/project/tasks/task")}
    for (subset, task, frame), items in sorted(frames.items(), key=lambda pair: pair[0]):
        holder = tasks.get(task, root.find("meta"))
        size = {
            side: (holder is not None and holder.findtext(f".//original_size/{side}")) or "0"
            for side in ("width", "height")
        }
        image = Element("image", size, id=str(frame), name=f"frame_{frame:06}", subset=subset)
        image.extend(items)
        yield image


def _entry(source: Source, file: Path, image: Element) -> Entry:
    name, split = image.get("name", ""), image.get("subset") or source.split_of_file(file)
    size = size_if_known(_number(image, "width", "0"), _number(image, "height", "0"))
    shapes = []
    for item in image:
        if shape := _shape(item, size):
            shape.flags = tuple(flag for flag in FLAGS if _attribute(item, flag) in ("1", "true"))
            shapes.append(shape)
        elif item.tag != "tag":
            source.problems.add("Points, lines and other shapes without an area, skipped", name)
    photo = source.finder(file.parent, split).find(name)
    return Entry(name, photo, split, size, shapes, int(_number(image, "id", "-1")))


def _shape(item: Element, size: tuple[int, int] | None) -> Shape | None:
    label, degrees = item.get("label", ""), _number(item, "rotation", "0")
    if item.tag == "box":
        x0, y0, x1, y1 = (_number(item, name) for name in ("xtl", "ytl", "xbr", "ybr"))
        return rotated_box(Shape.between(label, [(x0, y0), (x1, y1)]), degrees)
    if item.tag == "ellipse":
        x, y, *radii = (_number(item, name) for name in ("cx", "cy", "rx", "ry"))
        return Shape.from_polygons(label, rotate(ellipse((x, y), radii), (x, y), degrees))
    if item.tag == "polygon":
        pairs = (pair.partition(",") for pair in item.get("points", "").split(";") if pair.strip())
        points = [(number(x, "a point's x"), number(y, "a point's y")) for x, _, y in pairs]
        return Shape.from_polygons(label, points) if len(points) >= 3 else None
    if item.tag == "mask":
        left, top, width, height = (int(_number(item, name)) for name in ("left", "top", "width", "height"))
        runs = [int(number(run, "a run of rle")) for run in item.get("rle", "").split(",")]
        mask = patch_mask(partial(decode_runs, runs, (width, height)), (left, top), size)
        return Shape(label, (left, top, width, height), mask)
    return None


def _attribute(item: Element, name: str) -> str:
    """Reads an attribute. CVAT's own are XML attributes, and user-defined ones are child elements."""
    return (item.get(name) or item.findtext(f"attribute[@name='{name}']") or "").strip().lower()


def _number(item: Element, name: str, default: str | None = None) -> float:
    return number(item.get(name) or default, f"{name} of <{item.tag}>")
