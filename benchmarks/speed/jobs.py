"""Long jobs: training's wait for data, `synth`'s growth, and AP against pycocotools."""

import io
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
from interfaces import BOXPAINT
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from timing import seconds, table

import boxpaint
from boxpaint.detection.placement import Detection
from boxpaint.detection.precision import AveragePrecision
from boxpaint.training.monitor import TrainingMonitor

STEPS = 25
# A child's peak starts at its parent's, so the parent must be small. In KiB.
PEAK_OF_COMMAND = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _photos(folder: Path, side: int, count: int) -> Path:
    """YOLO data of grainy JPEGs, each with a dozen boxes."""
    random = np.random.default_rng(0)
    for kind in ("images", "labels"):
        (folder / kind / "train").mkdir(parents=True)
    for index in range(count):
        photo = folder / f"images/train/{index}.jpg"
        if index < 10:
            smooth = Image.fromarray(random.integers(0, 240, (16, 16, 3), np.uint8)).resize((side, side))
            Image.fromarray(smooth + random.integers(0, 8, (side, side, 1), np.uint8)).save(photo, quality=90)
        else:
            photo.write_bytes(photo.with_stem(str(index % 10)).read_bytes())
        rows = (f"0 {x} {y} 0.2 0.2\n" for x, y in random.uniform(0.1, 0.9, (12, 2)))
        (folder / f"labels/train/{index}.txt").write_text("".join(rows))
    (folder / "data.yaml").write_text("train: images/train\nnames: [thing]\n")
    return folder


def training() -> None:
    def row(side: int) -> list[str]:
        """The first half of the steps sees each photo for the first time."""
        marks = []
        with (
            tempfile.TemporaryDirectory() as name,
            patch.object(
                TrainingMonitor,
                "after_step",
                lambda self, _: marks.append((self.trainer.waited, self.trainer.seconds)),
            ),
            patch.object(TrainingMonitor, "finish"),
        ):
            boxpaint.train(
                _photos(Path(name, "data"), side, 16 * STEPS),
                Path(name, "run"),
                steps=2 * STEPS,
            )
        first, later = np.array(marks[STEPS - 1]), np.subtract(marks[-1], marks[STEPS - 1])
        return [
            f"{side} px",
            f"{first[1] / STEPS:.2f} s",
            f"{later[1] / STEPS:.2f} s",
            *(f"{waited / spent:.1%}" for waited, spent in (first, later)),
        ]

    table(
        ["Training photos", "A step, first epoch", "Later", "Waiting, first epoch", "Waiting, later"],
        map(row, (256, 2048)),
    )


def synthesis() -> None:
    """With a tiny model and one step, so that the job's own work is most of the time."""
    network = {"width": 32, "multipliers": [1], "attention_factors": [], "layout_depth": 0, "patch": 4}
    with tempfile.TemporaryDirectory() as name:
        data = _photos(Path(name, "data"), 16, 19)
        model = boxpaint.train(
            data, Path(name, "run"), steps=1, config={"size": 16, "network": network}
        ).model

        def row(count: int) -> list[str]:
            arguments = "synth", data, "-m", model, "-n", count, "--steps", 1, "-o", Path(name, str(count))
            started = time.perf_counter()
            command = sys.executable, "-c", PEAK_OF_COMMAND, *BOXPAINT, *map(str, arguments)
            peak = int(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])
            return [f"{count:,}", f"{time.perf_counter() - started:.1f} s", f"{peak / 1024:.0f} MiB"]

        table(["`synth -n`", "The whole process", "Peak memory"], map(row, (100, 1000, 10_000)))


def average_precision() -> None:
    """500 pictures with 8 objects and 100 detections of 80 classes each."""
    random, truths, results, pictures = np.random.default_rng(0), [], [], []
    for image in range(500):
        boxes = np.hstack([random.uniform(0, 250, (100, 2)), random.uniform(10, 250, (100, 2))])
        classes, scores = random.integers(1, 81, 100).tolist(), random.random(100).tolist()
        rows = [
            {"image_id": image, "category_id": row, "bbox": box}
            for row, box in zip(classes, boxes.tolist(), strict=True)
        ]
        truths += rows[:8]
        results += [row | {"score": score} for row, score in zip(rows, scores, strict=True)]
        corners = (np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) / 512).tolist()
        found = list(map(Detection, map(str, classes), map(tuple, corners), scores))
        pictures.append(
            (boxpaint.Layout(objects=[{"label": one.label, "box": one.box} for one in found[:8]]), found)
        )

    def ours() -> None:
        precision = AveragePrecision()
        for layout, found in pictures:
            precision.add(layout, found)
        [precision.curve(size) for size in ("all", "small", "medium", "large")]

    def theirs() -> None:
        with redirect_stdout(io.StringIO()):
            data = COCO()
            annotations = [
                row | {"id": id_, "iscrowd": 0, "area": np.prod(row["bbox"][2:])}
                for id_, row in enumerate(truths, 1)
            ]
            images, categories = ([{"id": id_} for id_ in ids] for ids in (range(500), range(1, 81)))
            data.dataset = {
                "info": {},
                "images": images,
                "categories": categories,
                "annotations": annotations,
            }
            data.createIndex()
            evaluation = COCOeval(data, data.loadRes(results), "bbox")
            evaluation.evaluate(), evaluation.accumulate()

    fast, slow = seconds(ours, theirs, repeats=1)
    table(
        ["AP", "pycocotools", "boxpaint"],
        [["50,000 detections", f"{slow:.2f} s", f"{fast:.2f} s, {slow / fast:.1f}x"]],
    )
