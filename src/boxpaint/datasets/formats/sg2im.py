"""Visual Genome as sg2im prepares it: `vocab.json`, and an HDF5 file for each split."""

from pathlib import Path
from typing import Any

from boxpaint.datasets.entries import Entry, Shape, size_if_known
from boxpaint.datasets.formats.visual_genome import check_sizes_known, read_image_data
from boxpaint.datasets.protocols import vg
from boxpaint.datasets.source import Source
from boxpaint.errors import BoxpaintError

_TABLES = (
    *("image_paths", "objects_per_image", "object_names", "object_boxes"),
    *("relationships_per_image", "relationship_subjects", "relationship_objects"),
)


def read(source: Source, files: list[Path]) -> list[Entry]:
    vocabulary = vg.read_vocabulary(files[0].parent / "vocab.json")
    labels = {
        index: source.classes.add(name, index) for index, name in enumerate(vocabulary.objects) if index
    }
    sizes = {id_: size_if_known(image.width, image.height) for id_, image in read_image_data(source).items()}
    entries = []
    for file in files:
        finder, split = source.finder(file.parent, None), source.split_of_file(file)
        for name, count, indices, boxes, links, subjects, objects in _rows(file):
            if unknown := set(indices[:count]) - labels.keys():
                raise BoxpaintError(
                    f"{file}: {name!r} has the class {min(unknown)}, which vocab.json lacks."
                    " Use the vocab.json that was made with this file"
                )
            shapes = [
                Shape(labels[index], tuple(box)) for index, box in zip(indices[:count], boxes, strict=False)
            ]
            if source.protocol:
                shapes = vg.related_first(shapes, {*subjects[:links], *objects[:links]})
            # Visual Genome names each photo by its id.
            image_id = int(stem) if (stem := Path(name).stem).isdecimal() else -1
            entries.append(Entry(name, finder.find(name), split, sizes.get(image_id), shapes, image_id))
    check_sizes_known(files[0], entries)
    return entries


def _rows(file: Path) -> list[tuple[Any, ...]]:
    import h5py  # Slow to import, and no other format needs it.

    try:
        with h5py.File(file, locking=False) as tables:
            if missing := [name for name in _TABLES if name not in tables]:
                raise ValueError(f"it has no {missing[0]}")
            names = [name.decode() for name in tables[_TABLES[0]][()]]
            return list(zip(names, *(tables[name][()].tolist() for name in _TABLES[1:]), strict=True))
    except (OSError, ValueError) as error:
        raise BoxpaintError(f"{file} is not a whole sg2im file: {error}. Make it again with sg2im") from None
