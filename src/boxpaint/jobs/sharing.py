"""One output folder among the processes of a launch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from boxpaint.jobs.folders import locked
from boxpaint.launch import process_count, process_index


class Team(NamedTuple):
    # Returns once every process has called it.
    wait: Callable[[], None]

    @property
    def leads(self) -> bool:
        return process_index() == 0

    def share_of(self, numbers: range) -> range:
        return numbers[process_index() :: process_count()]


@contextmanager
def shared_folder(folder: Path, subfolders: Sequence[str]) -> Iterator[Team]:
    """The leading process holds the folder's lock."""
    with ExitStack() as stack:
        team = Team(lambda: None)
        if process_count() > 1:
            from accelerate import PartialState

            # On the CPU whatever the device: a process whose pictures were all there may wait for hours.
            state = PartialState(cpu=True, timeout=timedelta(days=30))
            stack.callback(state.destroy_process_group)
            team = Team(state.wait_for_everyone)
        if team.leads:
            stack.enter_context(locked(folder, *subfolders))
        yield team
