"""What the parts of the benchmark share."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median

import numpy as np

import boxpaint


def seconds(*actions: Callable[[], object], repeats: int = 3) -> list[float]:
    """The median of each. They take turns, so that a slow spell of the machine hits them alike."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(repeats):
        for action, own in zip(actions, times, strict=True):
            started = time.perf_counter()
            action()
            own.append(time.perf_counter() - started)
    return [median(own) for own in times]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def crowded(width: int, height: int) -> boxpaint.Layout:
    """Red cells of their usual size all over the canvas, so that it is drawn at full resolution."""
    corners = [(x, y) for x in range(0, width - 40, 45) for y in range(0, height - 40, 45)]
    shifted = np.array(corners) + np.random.default_rng(0).uniform(0, 10, (len(corners), 2))
    objects = [{"label": "RBC", "box": [x, y, x + 30, y + 30]} for x, y in shifted]
    return boxpaint.Layout(size=(width, height), units="pixels", objects=objects)
