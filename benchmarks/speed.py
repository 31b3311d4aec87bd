"""How long the bundled models take through each interface, beside the papers' settings in the same run.

python benchmarks/speed.py
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

import boxpaint

EXAMPLE = Path(__file__).parents[1] / "examples/cells.json"


def seconds(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return median(times)


def command(*arguments: object, status: int = 0) -> Callable[[], None]:
    def run() -> None:
        finished = subprocess.run(
            [sys.executable, "-m", "boxpaint", *map(str, arguments)], capture_output=True
        )
        if finished.returncode != status:
            sys.exit(finished.stderr.decode())

    return run


def crowded(width: int, height: int) -> boxpaint.Layout:
    """Red cells of their usual size all over the canvas, so that it is drawn at full resolution."""
    corners = [(x, y) for x in range(0, width - 40, 45) for y in range(0, height - 40, 45)]
    shifted = np.array(corners) + np.random.default_rng(0).uniform(0, 10, (len(corners), 2))
    objects = [{"label": "RBC", "box": [x, y, x + 30, y + 30]} for x, y in shifted]
    return boxpaint.Layout(size=(width, height), units="pixels", objects=objects)


def squares(count: int) -> boxpaint.Layout:
    corners = [np.array(divmod(index, 4)) / 4 for index in range(count)]
    objects = [{"label": "red square", "box": [*(corner + 0.03), *(corner + 0.22)]} for corner in corners]
    return boxpaint.Layout(background="grass", objects=objects)


def compare(name: str, pipe: boxpaint.Pipeline, layout: boxpaint.Layout, n: int, repeats: int) -> None:
    default = seconds(lambda: pipe(layout, n=n), repeats) / n
    paper = seconds(lambda: pipe(layout, n=n, preset="paper"), repeats) / n
    print(f"| `{pipe.name}`, {name} | {default:.2f} s | {paper:.2f} s | {paper / default:.1f} |")


def main() -> None:
    pipe, shapes, small = boxpaint.load(), boxpaint.load("shapes"), crowded(128, 128)
    pipe(small)
    shapes(squares(1))
    print("| Python, a picture | Default | `--preset paper` | Ratio |\n|---|---|---|---|")
    compare("128x128, alone", pipe, small, 1, 3)
    compare("128x128, one of 8", pipe, small, 8, 1)
    compare("512x512, 121 objects", pipe, crowded(512, 512), 1, 1)
    large = crowded(1280, 720)
    tiled = seconds(lambda: pipe(large), 1)
    print(f"| `cells`, 1280x720, {len(large.objects)} objects, in tiles | {tiled:.2f} s | | |")
    for count in (1, 4, 8, 16):
        compare(f"{count} object{'s' * (count > 1)}", shapes, squares(count), 1, 3)

    with tempfile.TemporaryDirectory() as folder:
        faulty = Path(folder, "faulty.json")
        faulty.write_text(EXAMPLE.read_text().replace("WBC", "WCB"))
        commands = {
            "`--help`": command("--help"),
            "`generate` with an unknown label": command("generate", faulty, status=2),
            "`generate examples/cells.json`": command("generate", EXAMPLE, "-o", Path(folder, "x.png")),
            "`generate examples/shapes.json -m shapes`": command(
                "generate", EXAMPLE.with_stem("shapes"), "-m", "shapes", "-o", Path(folder, "x.png")
            ),
        }
        print("\n| Command, the whole process | Time |\n|---|---|")
        for name, run in commands.items():
            print(f"| {name} | {seconds(run, 3):.2f} s |")


if __name__ == "__main__":
    main()
