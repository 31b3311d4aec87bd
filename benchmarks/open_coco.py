"""Time and peak memory to open a file the size of COCO train, beside pycocotools.

Run: python benchmarks/open_coco.py [--boxes-only] [--photos]
Each measurement has a process of its own, and leaves out the time of imports.
"""

import argparse
import contextlib
import io
import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image

IMAGES, OBJECTS = 118_000, 860_000
# COCO's polygons average about this many points.
POINTS = 28


def make_dataset(folder: Path, share: float, polygons: bool, photos: bool) -> Path:
    rng = random.Random(0)
    images = [
        {"license": 1, "file_name": f"{5 * index:012}.jpg", "height": 480, "width": 640, "id": 5 * index}
        for index in range(round(IMAGES * share))
    ]
    categories = [{"id": index, "name": f"class {index}"} for index in range(1, 81)]
    outlines = [json.dumps([[round(rng.uniform(0, 480), 2) for _ in range(2 * POINTS)]]) for _ in range(1000)]
    path = folder / "instances_train2017.json"
    with path.open("w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        for index in range(round(OBJECTS * share)):
            box = [round(rng.uniform(1, 240), 2) for _ in range(4)]
            file.write(
                f'{"," * (index > 0)}{{"segmentation": {rng.choice(outlines) if polygons else []},'
                f' "area": {box[2] * box[3]}, "iscrowd": 0, "image_id": {rng.choice(images)["id"]},'
                f' "bbox": {box}, "category_id": {rng.randint(1, 80)}, "id": {index + 1}}}'
            )
        file.write(f'], "categories": {json.dumps(categories)}}}')
    if photos:
        photo = io.BytesIO()
        Image.new("RGB", (4, 3)).save(photo, "JPEG")
        (folder / "train2017").mkdir()
        for image in images:
            (folder / "train2017" / str(image["file_name"])).write_bytes(photo.getvalue())
    return path


def measure(reader: str, path: Path) -> tuple[int, float, float, float]:
    """Images, seconds by the clock, seconds of CPU, and peak MiB."""
    from pycocotools.coco import COCO

    if reader == "boxpaint":
        from boxpaint.datasets import read_dataset

    clock, cpu = time.perf_counter(), time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        opened = read_dataset(path) if reader == "boxpaint" else COCO(path)
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return len(opened if reader == "boxpaint" else opened.imgs), clock, cpu, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boxes-only", action="store_true", help="leave out the polygons")
    parser.add_argument("--photos", action="store_true", help="add photos, which only boxpaint checks")
    options = parser.parse_args()
    print("| Reader | Images | File, MiB | Seconds | CPU seconds | Peak MiB |\n|---|---|---|---|---|---|")
    for share in (0.1, 1.0):
        with tempfile.TemporaryDirectory() as folder:
            path = make_dataset(Path(folder), share, not options.boxes_only, options.photos)
            for reader in ("pycocotools", "boxpaint"):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    images, clock, cpu, peak = process.submit(measure, reader, path).result()
                size = path.stat().st_size / 2**20
                print(f"| {reader} | {images:,} | {size:.0f} | {clock:.2f} | {cpu:.2f} | {peak:,.0f} |")


if __name__ == "__main__":
    main()
