"""Telling whether a file is still as boxpaint wrote it. No other file is replaced or deleted.

A file that has room for a comment is *sealed*: it ends with a checksum of itself. Label files have no such
room, so their folder lists their checksums.
"""

import hashlib
import json
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from boxpaint.errors import BoxpaintError
from boxpaint.files import supervised, write_whole

SEAL_KEY = b"boxpaint-sha256"
CHECKSUMS_FILE, CHECKSUMS_FORMAT = ".checksums.json", 1
# How the pictures and reports of versions without seals can be told. Nothing shows whether they changed.
_UNSEALED_MARKS = (
    b'tEXtboxpaint\0{"format_version": 1, "layout"',
    b'<meta name="generator" content="boxpaint eval">',
)
_BLOCK = 2**20


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _jpeg_comment(text: bytes) -> bytes:
    return b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text


# For PNG, JPEG, HTML and JSON, by their first byte: the seal for a checksum, and the bytes that follow it.
_SEALS: dict[bytes, tuple[Callable[[bytes], bytes], bytes]] = {
    b"\x89": (lambda digest: _png_chunk(b"tEXt", SEAL_KEY + b"\0" + digest), _png_chunk(b"IEND", b"")),
    b"\xff": (lambda digest: _jpeg_comment(SEAL_KEY + b" " + digest), b"\xff\xd9"),
    b"<": (lambda digest: b"<!-- %b %b -->" % (SEAL_KEY, digest), b"\n"),
    b"{": (lambda digest: b',\n"%b": "%b"' % (SEAL_KEY, digest), b"}\n"),
}


def checksum(file: BinaryIO, leave_out: int = 0) -> str:
    """The SHA-256 of all but the last `leave_out` bytes. The file is left at the first of those."""
    digest, left = hashlib.sha256(), file.seek(0, os.SEEK_END) - leave_out
    file.seek(0)
    while left > 0 and (block := file.read(min(left, _BLOCK))):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest()


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(file)


def seal(file: BinaryIO) -> None:
    """Adds the checksum to a whole PNG, JPEG, HTML or JSON file."""
    file.seek(0)
    make_seal, ending = _SEALS[file.read(1)]
    digest = checksum(file, len(ending))
    file.seek(-len(ending), os.SEEK_END)
    file.write(make_seal(digest.encode()) + ending)


def sealing() -> AbstractContextManager[None]:
    """Seals every file that is written in the block."""

    def add_seal(path: Path, file: BinaryIO) -> bool:
        seal(file)
        return True

    return supervised(add_seal)


def has_whole_seal(file: BinaryIO) -> bool:
    file.seek(0)
    if (kind := file.read(1)) not in _SEALS:
        return False
    make_seal, ending = _SEALS[kind]
    digest = checksum(file, len(make_seal(b"0" * 64) + ending))
    return file.read() == make_seal(digest.encode()) + ending


def is_untouched(path: Path) -> bool:
    """Whether the file itself shows that boxpaint wrote it, and that nobody has changed it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_BLOCK)
        return any(mark in start for mark in _UNSEALED_MARKS) or has_whole_seal(file)


def check_replaceable(path: Path, remedy: str = "Name another file.") -> None:
    """For an output that is one file. An empty file, such as a new temporary one, has nothing to lose."""
    if path.is_dir() or (path.exists() and path.stat().st_size and not is_untouched(path)):
        raise BoxpaintError(
            f"{path} exists, and boxpaint did not write it or it was changed since. It stays. {remedy}"
        )


class _StoredChecksums(msgspec.Struct):
    format_version: int
    files: dict[str, str] = {}


class FolderChecksums:
    """The checksums of an output folder's unsealed files, by their names below the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, stored = folder, None
        with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            stored = msgspec.json.decode((folder / CHECKSUMS_FILE).read_bytes(), type=_StoredChecksums)
        if stored and stored.format_version > CHECKSUMS_FORMAT:
            raise BoxpaintError(f"{folder / CHECKSUMS_FILE} is from a newer boxpaint. Upgrade boxpaint.")
        # False for a folder from a version that kept no checksums.
        self.were_stored = stored is not None
        self.files = stored.files if stored else {}
        # The changed files that a writer would have replaced.
        self.kept: list[str] = []

    def is_untouched(self, name: str) -> bool:
        path = self.folder / name
        if name.startswith("."):  # Hidden files are boxpaint's own bookkeeping.
            return True
        return (name in self.files and self.files[name] == checksum_of(path)) or is_untouched(path)

    def trust(self, name: str) -> None:
        self.files[name] = checksum_of(self.folder / name)

    def save(self) -> None:
        stored = {"format_version": CHECKSUMS_FORMAT, "files": self.files}
        write_whole(self.folder / CHECKSUMS_FILE, json.dumps(stored, indent=0, sort_keys=True) + "\n")

    @contextmanager
    def recording(self, is_untouched: Callable[[str], bool], dry_run: bool = False) -> Iterator[None]:
        """Records the files that are written in the block, and lets none of them replace a changed file.

        A file that already holds the bytes to be written counts as untouched, even if it was never recorded.
        A `dry_run` finds those files, and writes nothing.
        """

        def supervise(path: Path, file: BinaryIO) -> bool:
            name = path.relative_to(self.folder).as_posix()
            if name.startswith("."):
                return True
            digest = checksum(file)
            same = path.exists() and checksum_of(path) == digest
            if not same and dry_run:
                return False
            if not same and path.exists() and not is_untouched(name):
                self.kept.append(name)
                return False
            if not has_whole_seal(file):
                self.files[name] = digest
            return not same

        with supervised(supervise):
            yield
