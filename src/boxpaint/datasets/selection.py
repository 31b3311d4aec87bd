"""Choosing entries by split and by id."""

import re
from collections import Counter
from pathlib import Path

from boxpaint.datasets.entries import Entry
from boxpaint.datasets.folders import file_name, photo_stem
from boxpaint.datasets.problems import Problems
from boxpaint.datasets.splits import standard_split
from boxpaint.documents import read_lines
from boxpaint.errors import BoxpaintError


def in_split(entries: list[Entry], split: str) -> list[Entry]:
    """The entries of a split. `val` also matches `valid` and `val2017`, but `val2017` only itself."""
    names = {entry.split for entry in entries if entry.split}
    wanted = (standard_split(split) or split).lower()
    chosen = {name for name in names if name.lower() == split.lower() != wanted}
    chosen = chosen or {name for name in names if (standard_split(name) or name).lower() == wanted}
    return [entry for entry in entries if entry.split in chosen]


def without_repeats(entries: list[Entry], problems: Problems) -> list[Entry]:
    """Keeps a photo only in the first split that lists it. A split made of repeats is not reported."""
    firsts: dict[str, Entry] = {}
    kept, repeats = [], []
    for entry in entries:
        first = firsts.setdefault(key, entry) if (key := entry.photo or entry.label_file) else entry
        if first.split != entry.split:
            repeats.append(entry)
        elif first.label_file != entry.label_file:
            problems.add("Second annotation files for one photo, skipped", entry.label_file)
        else:
            if first is not entry:
                problems.add("Photos listed twice in a split, each time with its own boxes", entry.name)
            kept.append(entry)
    kept_by_split = Counter(entry.split for entry in kept)
    for entry in repeats:
        if kept_by_split[entry.split]:
            problems.add("Photos in more than one split, kept in the first", entry.name)
    return kept


def read_ids(path: Path) -> list[str]:
    """Ids or file names, one on each line. Numbers may also share a line, as in a JSON list."""
    ids = []
    for line in read_lines(path):
        if re.fullmatch(r"[\d\s,;\[\]\"']*", line):
            ids += re.findall(r"\d+", line)
        elif not line.startswith("#"):
            ids.append(photo_stem(file_name(line.strip("\"',"))))
    return ids


def with_ids(entries: list[Entry], path: Path, by_name_first: bool, problems: Problems) -> list[Entry]:
    """Keeps the entries that the file at `path` lists.

    `by_name_first` is for formats without ids, where `000012` is more likely a file name than a position.
    """
    stems = [photo_stem(file_name(entry.name)) for entry in entries]
    known_stems, known_ids = set(stems), {str(entry.id) for entry in entries}
    wanted_stems, wanted_ids = set(), set()
    listed = read_ids(path)
    by_name = by_name_first and not known_stems.isdisjoint(listed)
    for text in listed:
        if not by_name and (number := text.lstrip("0") or "0") in known_ids:
            wanted_ids.add(number)
        elif text in known_stems:
            wanted_stems.add(text)
        else:
            problems.add(f"Ids in {path.name} that name no image here", text)
    if not wanted_ids and not wanted_stems:
        raise BoxpaintError(f"{path} names none of the images. Write one image id or file name on each line")
    return [
        entry
        for entry, stem in zip(entries, stems, strict=True)
        if stem in wanted_stems or str(entry.id) in wanted_ids
    ]
