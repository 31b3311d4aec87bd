"""The names of splits, and a held-out part for data that has none."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache

from boxpaint.datasets.entries import Entry
from boxpaint.datasets.folders import file_name, photo_stem

_SPLIT = r"(trainval|train|val|test)(?:ing|id|idation)?(?:-dev)?(?:[-_ ]?(?:\d{4}|set|data|images))?"
_WHOLE_NAME = re.compile(_SPLIT, re.IGNORECASE)
_PART_OF_NAME = re.compile(rf"(?<![a-z]){_SPLIT}(?![a-z])", re.IGNORECASE)


@cache
def standard_split(name: str | None) -> str | None:
    """A split's standard name, such as `val` for `valid`. CVAT's `default` means no split."""
    if name is None or name.lower() == "default":
        return None
    match = _WHOLE_NAME.fullmatch(name)
    return match[1].lower() if match else name


def names_a_split(name: str) -> bool:
    return _WHOLE_NAME.fullmatch(name) is not None


def split_of_folders(names: Sequence[str]) -> str | None:
    return next(filter(names_a_split, reversed(names)), None)


def split_of_file(stem: str) -> str | None:
    """The split in a file's name, such as `val2017` in `instances_val2017`."""
    match = _PART_OF_NAME.search(stem)
    return match[0] if match else None


def held_out_tenth(entries: Sequence[Entry]) -> list[bool]:
    """For each entry, whether it is in the tenth that is held out. Only the photos' names decide."""
    # Roboflow names every augmented copy of a photo NAME.rf.HASH.
    originals = [photo_stem(file_name(entry.name)).partition(".rf.")[0] for entry in entries]
    shuffled = sorted(set(originals), key=lambda name: hashlib.sha256(ascii(name).encode()).digest())
    held = set(shuffled[: max(1, round(len(shuffled) / 10))] if len(shuffled) > 1 else ())
    return [original in held for original in originals]
