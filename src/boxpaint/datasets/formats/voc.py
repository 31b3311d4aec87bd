"""Pascal VOC: one XML file for each photo, and lists of each split's photos in `ImageSets`."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from boxpaint.datasets.entries import FLAGS, Entry, Shape, shape_from_corners, size_if_known
from boxpaint.datasets.folders import file_name, photo_stem, split_path
from boxpaint.datasets.outlines import rotated_box
from boxpaint.datasets.parsing import number, placed, read_xml
from boxpaint.datasets.source import Source
from boxpaint.datasets.splits import names_a_split
from boxpaint.documents import read_lines


def read(source: Source, files: list[Path]) -> list[Entry]:
    entries = []
    stems = {file.stem for file in files}
    list_files = {folder: _list_files(source, folder) for folder in {file.parent for file in files}}
    contents = {group: _read_lists(group) for group in set(list_files.values())}
    lists = {folder: contents[group] for folder, group in list_files.items()}
    # Check only the lists inside the data set. Those above it may name photos of other folders.
    own = (content for group, content in contents.items() if group and group[0].is_relative_to(source.path))
    for stem in sorted({key for content in own for key in content if key and "/" not in key} - stems):
        source.problems.add("Photos that ImageSets lists without an XML file, skipped", stem)
    for file in files:
        root = read_xml(file)
        if root.tag != "annotation":
            source.problems.add("XML files that are not VOC annotations, not read", file)
            continue
        listed = lists[file.parent].get(f"{file.parent.name}/{file.stem}") or lists[file.parent].get(
            file.stem
        )
        splits = listed or [source.split_of_folder(file.parent)]
        name, photo = source.photo_of(file, root.findtext("filename"), splits[0], stems)
        with placed(file):
            width = _side(root, "size/width", "imagesize/ncols")
            height = _side(root, "size/height", "imagesize/nrows")
        shapes = []
        for index, item in enumerate(root.findall("object"), 1):
            # The LabelMe website keeps the objects that were erased.
            if (item.findtext("deleted") or "").strip() == "1":
                continue
            with placed(f"{file}, object {index}"):
                if shape := _shape(source, file, item):
                    shape.flags = _flags(item)
                    shapes.append(shape)
                else:
                    source.problems.add("Objects without a <bndbox> or a <polygon>, skipped", file)
        if len(root.findall(".//bndbox")) > len(root.findall("object//bndbox")):
            source.problems.add("Boxes that are not in an <object> of the <annotation>, skipped", file)
        size = size_if_known(width, height)
        entries += [Entry(name, photo, split, size, shapes, label_file=str(file)) for split in splits]
    source.classes.add_from(entries)
    return entries


def _side(root: Element, *tags: str) -> float | None:
    texts = ((tag, (root.findtext(tag) or "").strip()) for tag in tags)
    return next((number(text, f"<{tag}>") for tag, text in texts if text), None)


def _shape(source: Source, file: Path, item: Element) -> Shape | None:
    label = item.findtext("name") or ""
    # roLabelImg gives the centre, the sides and the clockwise angle in radians.
    if (turned := item.find("robndbox")) is not None:
        x, y, width, height, angle = _numbers(turned, "cx", "cy", "w", "h", "angle")
        return rotated_box(Shape(label, (x - width / 2, y - height / 2, width, height)), math.degrees(angle))
    # Roboflow writes <x1>, <y1>, <x2> and so on; the LabelMe website writes <pt><x>, <y></pt>.
    tags = [tag for tag in item.findall("polygon//*") if re.fullmatch(r"[xy]\d*", tag.tag)]
    xs, ys = ([number(tag.text, f"<{tag.tag}>") for tag in tags if tag.tag[0] == axis] for axis in "xy")
    points = list(zip(xs, ys, strict=False))
    polygon = Shape.from_polygons(label, points) if len(points) >= 3 else None
    if (box := item.find("bndbox")) is None:
        is_box = item.findtext("type") == "bounding_box"
        return rotated_box(polygon, _rotation(item)) if polygon and is_box else polygon
    shape = shape_from_corners(label, _numbers(box, "xmin", "ymin", "xmax", "ymax"), source.problems, file)
    if polygon:
        shape.outline = polygon.outline
        return shape
    return rotated_box(shape, _rotation(item))


def _numbers(element: Element, *tags: str) -> list[float]:
    return [number(element.findtext(tag), f"<{tag}>") for tag in tags]


def _rotation(item: Element) -> float:
    """A box's rotation in degrees. CVAT writes it as tags in VOC, and as text in LabelMe's XML."""
    in_text = re.search(r"(?:^|,)\s*rotation=([^,]*)", item.findtext("attributes") or "")
    written = in_text[1] if in_text else item.findtext("attributes/attribute[name='rotation']/value")
    return number(written or "0", "rotation")


def _flags(item: Element) -> tuple[str, ...]:
    return tuple(flag for flag in FLAGS if (item.findtext(flag) or "").strip().lower() in ("1", "true"))


def _list_files(source: Source, folder: Path) -> tuple[Path, ...]:
    """The splits' lists in the nearest `ImageSets` above the annotations."""
    above = [parent for parent in (folder, *folder.parents) if parent.is_relative_to(source.root.parent)]
    for image_sets in (found for parent in above for found in source.folders.named(parent, ["ImageSets"])):
        for place in (*source.folders.named(image_sets, ["Main"]), image_sets, image_sets / "Segmentation"):
            files = [place / name for name in source.folders.files(place) if name.lower().endswith(".txt")]
            if lists := tuple(file for file in files if names_a_split(file.stem)):
                return lists
    return ()


def _read_lists(files: tuple[Path, ...]) -> dict[str, list[str | None]]:
    """Maps each photo's stem to the splits that list it."""
    lists = {file.stem: file for file in files}
    splits: dict[str, list[str | None]] = {}
    for split, file in lists.items():
        # A line may name a subfolder too, which tells apart photos of one name.
        paths = [(file_name(folder), photo_stem(name)) for folder, name in map(split_path, read_lines(file))]
        for key in {key for folder, stem in paths for key in (stem, f"{folder}/{stem}")}:
            splits.setdefault(key, []).append(split)
    return splits
