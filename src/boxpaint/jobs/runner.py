"""Running a job that fills a folder with numbered pictures. It resumes, and many processes can share it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Generic, TypeVar

from boxpaint.errors import BoxpaintError
from boxpaint.jobs.folders import Manifest, locked
from boxpaint.jobs.output_folder import OutputFolder
from boxpaint.keywords import OnProgress
from boxpaint.launch import process_count, process_index

Item = TypeVar("Item")


class Job(ABC, Generic[Item]):
    """Only the first process calls `manifest` and `finish`, and it holds the folder's lock."""

    numbers: range
    # Whether pictures that the folder already has are made again.
    remakes = False

    @abstractmethod
    def manifest(self) -> Manifest: ...

    @abstractmethod
    def make(self, numbers: Sequence[int]) -> Iterator[Item]: ...

    @abstractmethod
    def save(self, item: Item) -> None: ...

    @abstractmethod
    def finish(self, manifest: Manifest) -> None:
        """Writes the labels of the job that has this manifest."""

    def load(self) -> None:
        """Gets what `make` needs. The first process goes first, so the others can use what it cached."""

    def note_speed(self, pictures: int, seconds: float) -> None:
        """Is told how fast the processes were together, if they made any picture."""


def run_job(job: Job, folder: OutputFolder, overwrite: bool, on_progress: OnProgress) -> None:
    """Claims the folder, makes the missing pictures, and then writes the labels."""
    leads = process_index() == 0
    with _barrier() as wait, ExitStack() as stack:
        if leads:
            stack.enter_context(locked(folder.path, *folder.subfolders))
            claim = folder.plan(manifest := job.manifest(), overwrite, job.finish)
            job.load()
            if claim.replaces:
                # Some jobs fail only once they draw, as when memory runs out. They must fail before deleting.
                next(job.make(job.numbers))
            folder.take(claim)
        wait()
        if not leads:
            job.load()
        mine, started = job.numbers[process_index() :: process_count()], time.perf_counter()
        missing = [number for number in mine if job.remakes or not folder.has(number)]
        already = len(mine) - len(missing)
        on_progress(already / max(1, len(mine)), f"{already:,} of {len(mine):,}")
        with folder.writing():
            for done, item in enumerate(job.make(missing), already + 1):
                job.save(item)
                on_progress(done / len(mine), f"{done:,} of {len(mine):,}")
            seconds = time.perf_counter() - started
            wait()
            if leads:
                if not all(map(folder.has, job.numbers)):
                    raise BoxpaintError(
                        f"Pictures are missing from {folder.path}. All machines must share it."
                    )
                if missing and not job.remakes:
                    job.note_speed(len(missing) * process_count(), seconds)
                job.finish(manifest)


@contextmanager
def _barrier() -> Iterator[Callable[[], None]]:
    """Gives a function that returns once every process has called it."""
    if process_count() == 1:
        yield lambda: None
        return
    from accelerate import PartialState

    # On the CPU whatever the device: a process whose pictures were all there may wait for hours.
    state = PartialState(cpu=True, timeout=timedelta(days=30))
    try:
        yield state.wait_for_everyone
    finally:
        state.destroy_process_group()
