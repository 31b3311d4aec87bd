"""Writing files so that a kill or a full disk never leaves half of one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

PARTIAL_SUFFIX = ".boxpaint-partial"

# Gets a path and the whole new file for it, and says whether the file may take that path.
Supervisor = Callable[[Path, BinaryIO], bool]
_supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, supervisor = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}"), _supervisor.get()
    try:
        with partial.open("w+b") as file:
            yield file
            if supervisor and not supervisor(path, file):
                return
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def supervised(supervisor: Supervisor) -> Iterator[None]:
    """Shows `supervisor` every file that is written in the block, whichever writer makes it."""
    token = _supervisor.set(supervisor)
    try:
        yield
    finally:
        _supervisor.reset(token)
