"""Pascal VOC: one XML file for each photo, and lists of each split's photos in `ImageSets`."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from boxpaint.datasets.entries import FLAGS, Entry, Shape, size_if_known
from boxpaint.datasets.folders import file_name, photo_stem, split_path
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
            width, height = (
                _side(root, "size/width", "imagesize/ncols"),
                _side(root, "size/height", "imagesize/nrows"),
            )
        shapes = []
        for index, item in enumerate(root.findall("object"), 1):
            with placed(f"{file}, object {index}"):
                if shape := _shape(item):
                    shape.flags = _flags(item)
                    shapes.append(shape)
                else:
                    source.problems.add("Objects without a <bndbox> or a <polygon>, skipped", file)
        size = size_if_known(width, height)
        entries += [Entry(name, photo, split, size, shapes, label_file=str(file)) for split in splits]
    source.classes.add_from(entries)
    return entries


def _side(root: Element, *tags: str) -> float | None:
    texts = ((tag, (root.findtext(tag) or "").strip()) for tag in tags)
    return next((number(text, f"<{tag}>") for tag, text in texts if text), None)


def _shape(item: Element) -> Shape | None:
    label = item.findtext("name") or ""
    # Roboflow writes <x1>, <y1>, <x2> and so on; the LabelMe website writes <pt><x>, <y></pt>.
    tags = [tag for tag in item.findall("polygon//*") if re.fullmatch(r"[xy]\d*", tag.tag)]
    xs, ys = ([number(tag.text, f"<{tag.tag}>") for tag in tags if tag.tag[0] == axis] for axis in "xy")
    points = list(zip(xs, ys, strict=False))
    polygon = Shape.from_polygons(label, points) if len(points) >= 3 else None
    if (box := item.find("bndbox")) is None:
        return polygon
    x0, y0, x1, y1 = (number(box.findtext(tag), f"<{tag}>") for tag in ("xmin", "ymin", "xmax", "ymax"))
    return Shape.between(label, [(x0, y0), (x1, y1)], polygon and polygon.outline)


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
    """The splits of each stem."""
    lists = {file.stem: file for file in files}
    splits: dict[str, list[str | None]] = {}
    for split, file in lists.items():
        # A line may name a subfolder too, which tells apart photos of one name.
        paths = [(file_name(folder), photo_stem(name)) for folder, name in map(split_path, read_lines(file))]
        for key in {key for folder, stem in paths for key in (stem, f"{folder}/{stem}")}:
            splits.setdefault(key, []).append(split)
    return splits
