"""Keeping validation and test photos out of training."""

import os
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from boxpaint.checksums import checksum_of
from boxpaint.datasets.entries import Entry
from boxpaint.datasets.selection import in_split
from boxpaint.datasets.splits import held_out_tenth


class Partition(NamedTuple):
    """No photo of `train` is in `val` or `test`."""

    train: list[Entry]
    val: list[Entry]
    test: list[Entry]
    # Listed for training, but left out because the photo is in `val` or `test` too.
    leaked: list[Entry]
    val_is_from_train: bool


def partition(entries: list[Entry], may_hold_out: bool) -> Partition:
    """If there is no `val` and `may_hold_out` is set, a tenth of `train` becomes `val`."""
    train, val, listed_test = (in_split(entries, name) for name in ("train", "val", "test"))
    identity = _identities(train, val + listed_test)
    trained = set(map(identity, train))

    def own_photos(split: list[Entry]) -> list[Entry]:
        # Trainers need a `val`, so people often point it at the training photos. Those stay in `train`.
        if trained <= set(map(identity, split)):
            return [entry for entry in split if identity(entry) not in trained]
        return split

    val, test = own_photos(val), own_photos(listed_test)
    train, leaked = _separate(train, val + test, identity)
    if val_is_from_train := may_hold_out and not val:
        held = held_out_tenth(train)
        val = [replace(entry, split="val") for entry, is_held in zip(train, held, strict=True) if is_held]
        train = [entry for entry, is_held in zip(train, held, strict=True) if not is_held]
        train, copies = _separate(train, val, _identities(train, val))
        leaked += copies
    if listed_test and not test:
        test = [replace(entry, split="test") for entry in val]
    return Partition(train, val, test, leaked, val_is_from_train)


def _separate(
    train: list[Entry], others: list[Entry], identity: Callable[[Entry], Hashable]
) -> tuple[list[Entry], list[Entry]]:
    """The training entries whose photo is not among the others, and those whose photo is."""
    taken = set(map(identity, others))
    kept = [entry for entry in train if identity(entry) not in taken]
    return kept, [entry for entry in train if identity(entry) in taken]


def _identities(train: list[Entry], others: list[Entry]) -> Callable[[Entry], Hashable]:
    """Returns a key function. Entries of the same photo get equal keys, even if the file was copied."""
    photos = [{entry.photo for entry in part if entry.photo} for part in (train, others)]
    left, right = photos if all(photos) else (set(), set())
    prints: dict[str, Hashable] = {}
    # Cheap tests come first, so that only likely copies are read whole.
    for fingerprint in (os.path.getsize, _last_bytes, _content):
        prints = {}
        for photo in left | right:
            with suppress(OSError):
                prints[photo] = fingerprint(photo)
        shared = {prints.get(photo) for photo in left} & {prints.get(photo) for photo in right} - {None}
        left, right = ({photo for photo in part if prints.get(photo) in shared} for part in (left, right))
    # If all training files are identical, they are placeholders. Then compare paths instead of content.
    if left == photos[0] and len({prints[photo] for photo in left}) == 1:
        prints = {}
    return lambda entry: prints.get(entry.photo or "") or entry.photo or entry.label_file or id(entry)


def _last_bytes(photo: str) -> int:
    with Path(photo).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
        return hash(file.read())


def _content(photo: str) -> str:
    return checksum_of(Path(photo))
