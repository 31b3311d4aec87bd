"""Visual Genome's own JSON files."""

from pathlib import Path

import msgspec

from boxpaint.datasets.entries import Entry, Shape, size_if_known
from boxpaint.datasets.parsing import read_json
from boxpaint.datasets.protocols import vg
from boxpaint.datasets.source import Source
from boxpaint.errors import BoxpaintError


class _Object(msgspec.Struct, gc=False):
    object_id: int
    x: float
    y: float
    w: float
    h: float
    # A record has either `names` or `name`.
    names: tuple[str, ...] = ()
    name: str = ""


class _Objects(msgspec.Struct):
    image_id: int
    objects: list[_Object]
    image_url: str | None = None


class ImageData(msgspec.Struct):
    image_id: int
    width: float
    height: float
    url: str


def read(source: Source, files: list[Path]) -> list[Entry]:
    # `scene_graphs.json` repeats the objects.
    file = source.companion("objects.json") if len(files) > 1 else files[0]
    if file is None:
        raise BoxpaintError(f"{source.path} holds both {files[0]} and {files[1]}. Give one of them as DATA")
    images, splits = read_image_data(source), _read_splits(source)
    entries: list[Entry] = []
    objects: dict[int, list[vg.Candidate]] = {}
    for record in read_json(file, list[_Objects]):
        image, split = images.get(record.image_id), splits.get(record.image_id)
        # The last two parts of the address are the photo's folder and file.
        name = "/".join(
            (image.url if image else record.image_url or f"{record.image_id}.jpg").split("/")[-2:]
        )
        size = size_if_known(image.width, image.height) if image else None
        entries.append(
            Entry(name, source.finder(file.parent, None).find(name), split, size, [], record.image_id)
        )
        objects[record.image_id] = [
            vg.Candidate(item.object_id, item.names or (item.name,), (item.x, item.y, item.w, item.h))
            for item in record.objects
        ]
    check_sizes_known(file, entries)
    if source.protocol:
        return vg.preprocess(source, entries, objects)
    for entry in entries:
        entry.shapes = [Shape(item.names[0], item.box) for item in objects[entry.id]]
    source.classes.add_from(entries)
    return entries


def check_sizes_known(file: Path, entries: list[Entry]) -> None:
    if entries and not any(entry.size or entry.photo for entry in entries):
        raise BoxpaintError(
            f"{file} does not give the images' sizes. Put image_data.json beside it,"
            " or name the photos' folder with --images"
        )


def read_image_data(source: Source) -> dict[int, ImageData]:
    file = source.companion("image_data.json")
    return {image.image_id: image for image in read_json(file, list[ImageData])} if file else {}


def _read_splits(source: Source) -> dict[int, str]:
    file = source.companion("vg_splits.json")
    splits = read_json(file, dict[str, list[int]]) if file else {}
    return {image_id: split for split, ids in splits.items() for image_id in ids}
