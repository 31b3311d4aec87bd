"""Visual Genome as sg2im prepares it and LayoutDiffusion samples it."""

from collections import Counter
from collections.abc import Container
from pathlib import Path

import msgspec

from boxpaint.datasets.entries import Entry, Shape
from boxpaint.datasets.parsing import read_json
from boxpaint.datasets.screening import screen_sizes
from boxpaint.datasets.source import Source
from boxpaint.documents import read_lines
from boxpaint.errors import BoxpaintError

MIN_IMAGE_SIDE = 200
MIN_OBJECT_SIDE = 32
MIN_NAME_COUNT = 2000
MIN_PREDICATE_COUNT = 500
OBJECTS = range(3, 31)
RELATIONSHIPS = range(1, 31)
SAMPLE_OBJECTS = 10


class Candidate(msgspec.Struct, gc=False):
    """An object that may have several names, before one is chosen as its label."""

    id: int
    names: tuple[str, ...]
    box: tuple[float, ...]


class Vocabulary(msgspec.Struct, rename={"objects": "object_idx_to_name", "predicates": "pred_idx_to_name"}):
    """sg2im's `vocab.json`. Index 0 of each list is a placeholder."""

    objects: list[str]
    predicates: list[str] = []


class _End(msgspec.Struct, gc=False):
    object_id: int


class _Relationship(msgspec.Struct, gc=False):
    predicate: str
    subject: _End
    object: _End


class _Relationships(msgspec.Struct):
    image_id: int
    relationships: list[_Relationship]


def read_vocabulary(file: Path) -> Vocabulary:
    return read_json(file, Vocabulary)


def related_first(shapes: list[Shape], related: Container[int]) -> list[Shape]:
    """Picks a sample's objects, starting with those in a relationship. `related` has their indices."""
    order = sorted(range(len(shapes)), key=lambda position: position not in related)
    return [shapes[position] for position in order[:SAMPLE_OBJECTS]]


def preprocess(source: Source, entries: list[Entry], objects: dict[int, list[Candidate]]) -> list[Entry]:
    """Applies sg2im's rules. `objects` is keyed by image id. A `vocab.json` is used if there is one."""
    _needed(source, "vg_splits.json")
    relationships_file = _needed(source, "relationships.json")
    entries = screen_sizes([entry for entry in entries if entry.split], source.problems)
    entries = [entry for entry in entries if min(entry.canvas) >= MIN_IMAGE_SIDE]
    train = [entry.id for entry in entries if entry.split == "train"]
    given = read_vocabulary(file) if (file := source.companion("vocab.json")) else None

    aliases = _aliases(source, "object_alias.txt")
    counts = Counter(
        name
        for image_id in train
        for item in objects[image_id]
        for name in dict.fromkeys(aliases.get(name, name) for name in item.names)
    )
    names = (
        given.objects[1:]
        if given
        else [name for name, count in counts.most_common() if count >= MIN_NAME_COUNT]
    )
    if not names:
        raise BoxpaintError(
            f"{source.path}: no object name has the {MIN_NAME_COUNT:,} training instances needed."
            " For a part of Visual Genome, put sg2im's vocab.json beside it"
        )
    labels = {name: source.classes.add(name, index) for index, name in enumerate(names, 1)}
    shapes = {entry.id: _named_shapes(objects[entry.id], aliases, labels) for entry in entries}

    links = _links(
        relationships_file, _aliases(source, "relationship_alias.txt", "predicate_alias.txt"), shapes
    )
    uses = Counter(predicate for image_id in train for predicate, _, _ in links.get(image_id, ()))
    predicates = (
        set(given.predicates) if given else {name for name in uses if uses[name] >= MIN_PREDICATE_COUNT}
    )

    kept = []
    for entry in entries:
        pairs = [ends for predicate, *ends in links.get(entry.id, ()) if predicate in predicates]
        if len(shapes[entry.id]) in OBJECTS and len(pairs) in RELATIONSHIPS:
            ends = {object_id for pair in pairs for object_id in pair}
            related = {
                position for position, (object_id, _) in enumerate(shapes[entry.id]) if object_id in ends
            }
            entry.shapes = related_first([shape for _, shape in shapes[entry.id]], related)
            kept.append(entry)
    return kept


def _needed(source: Source, name: str) -> Path:
    if file := source.companion(name):
        return file
    raise BoxpaintError(
        f"{source.path} has no {name}, and the protocol vg needs it. Put it beside objects.json"
    )


def _aliases(source: Source, *file_names: str) -> dict[str, str]:
    """Maps each alias to its main name, which is the first one on its line of the file."""
    file = source.companion(*file_names)
    if file is None:
        source.problems.add("Alias lists that are missing, so names are taken as written", file_names[0])
        return {}
    lines = ([name.strip() for name in line.split(",")] for line in read_lines(file))
    return {name: names[0] for names in lines for name in names}


def _named_shapes(
    objects: list[Candidate], aliases: dict[str, str], labels: dict[str, str]
) -> list[tuple[int, Shape]]:
    shapes = []
    for item in objects:
        known = [name for name in (aliases.get(name, name) for name in item.names) if name in labels]
        if known and min(item.box[2:]) >= MIN_OBJECT_SIDE:
            shapes.append((item.id, Shape(labels[known[0]], item.box)))
    return shapes


def _links(
    file: Path, aliases: dict[str, str], shapes: dict[int, list[tuple[int, Shape]]]
) -> dict[int, list[tuple[str, int, int]]]:
    """By image id, the predicate and the two ends of each relationship between objects that were kept."""
    links: dict[int, list[tuple[str, int, int]]] = {}
    for record in read_json(file, list[_Relationships]):
        kept = {object_id for object_id, _ in shapes.get(record.image_id, ())}
        for item in record.relationships:
            ends, predicate = (item.subject.object_id, item.object.object_id), item.predicate.lower().strip()
            if kept.issuperset(ends):
                links.setdefault(record.image_id, []).append((aliases.get(predicate, predicate), *ends))
    return links
