"""The studio and the command line, each in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from timing import crowded, seconds, table

from boxpaint import Layout

BOXPAINT = sys.executable, "-m", "boxpaint"
EXAMPLE = Path(__file__).parents[2] / "examples/cells.json"


def _request(port: int | None, layout: Layout, n: int) -> tuple[float, float] | None:
    """Seconds to the first preview and to the end; None if the studio is busy."""
    connection, started, first = HTTPConnection("127.0.0.1", port), time.perf_counter(), None
    body = json.dumps({"layout": layout.to_dict(), "settings": {"n": n}})
    connection.request("POST", "/api/generate", body, {"Content-Type": "application/json"})
    if (response := connection.getresponse()).status == 429:
        return None
    for line in response:
        first = first or (b'"previews"' in line and time.perf_counter())
    assert first
    return first - started, time.perf_counter() - started


def http() -> None:
    with subprocess.Popen([*BOXPAINT, "studio", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            port, small, rows = urlsplit(server.stdout.readline()).port, crowded(128, 128), []
            _request(port, small, 1)
            for name, layout, n in (
                ("128x128", small, 1),
                ("128x128, 4 variations", small, 4),
                ("512x512", crowded(512, 512), 1),
            ):
                times = zip(*(_request(port, layout, n) for _ in range(3)), strict=True)
                rows.append([name, *(f"{median(column):.2f} s" for column in times)])
            with ThreadPoolExecutor(20) as pool:
                served = [times for times in pool.map(lambda _: _request(port, small, 1), range(20)) if times]
            name = f"The last of 20 clients at once: {len(served)} served, the rest told busy"
            table(
                ["Over HTTP", "First preview", "Done"],
                [*rows, [name, *(f"{value:.2f} s" for value in max(served))]],
            )
        finally:
            server.terminate()


def command(*arguments: object, status: int = 0) -> Callable[[], None]:
    def run() -> None:
        finished = subprocess.run([*BOXPAINT, *map(str, arguments)], capture_output=True)
        if finished.returncode != status:
            sys.exit(finished.stderr.decode())

    return run


def commands() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, example = Path(name), Layout.read(EXAMPLE)
        (faulty := folder / "faulty.json").write_text(EXAMPLE.read_text().replace("WBC", "WCB"))
        example.changed(objects=example.objects[1:]).write(fewer := folder / "fewer.json")
        shapes, picture, scenes = EXAMPLE.with_stem("shapes"), folder / "x.png", folder / "scenes"
        quick = {
            "`--help`": command("--help"),
            "`generate` with an unknown label": command("generate", faulty, status=2),
            "`inspect shapes`, 2,400 scenes": command("inspect", "shapes"),
        }
        slow = {
            "`generate examples/cells.json`": command("generate", EXAMPLE, "-o", picture),
            "`edit` of that picture": command("edit", picture, "--to", fewer, "-o", folder / "y.png"),
            "`generate examples/shapes.json -m shapes`": command(
                "generate", shapes, "-m", "shapes", "-o", picture
            ),
            "The same, 32 pictures": command("generate", shapes, "-m", "shapes", "-n", 32, "-o", scenes),
            "`eval` of those, `--metrics ap`": command(
                "eval", scenes, "--real", "shapes", "--split", "val", "--metrics", "ap"
            ),
        }
        runs = [(quick, 3), (slow, 1)]
        rows = (
            [name, f"{seconds(run, repeats=count)[0]:.2f} s"]
            for part, count in runs
            for name, run in part.items()
        )
        table(["Command, the whole process", "Time"], rows)
