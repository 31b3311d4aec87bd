"""Progress and messages, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from boxpaint.errors import BoxpaintError
from boxpaint.launch import process_index

# Without a terminal, progress is a line this often.
LOG_SECONDS = 30


def is_first_process() -> bool:
    return process_index() == 0


def say(message: str) -> None:
    if is_first_process():
        print(message, file=sys.stderr)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise BoxpaintError(
            f'This needs the package {error.name}. In boxpaint\'s folder, run: pip install ".[{extra}]"'
        ) from None


class ProgressBar:
    """Time left is judged from the progress since the first update, so it is right for a resumed job too."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        console = Console(stderr=True)
        self.live = console.is_terminal and is_first_process()
        self.bar = Progress(BarColumn(24), TextColumn("{task.description}"), console=console, transient=True)
        self.task = self.bar.add_task("", total=1)
        self.first: tuple[float, float] | None = None
        self.share = 0.0
        self.logged = time.monotonic()

    def update(self, share: float, text: str) -> None:
        now = time.monotonic()
        if self.first and share < self.share:  # The next stage of the job.
            self.first = None
        self.share = share
        started, first_share = self.first = self.first or (now, share)
        line = f"{share:4.0%}  {text}"
        if share > first_share:
            line += f"  {duration((now - started) * (1 - share) / (share - first_share))} left"
        if self.live:
            self.bar.start()
            self.bar.update(self.task, completed=share, description=line)
        elif now - self.logged >= LOG_SECONDS:
            self.logged = now
            say(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.live:
            self.bar.stop()
