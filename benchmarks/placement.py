"""How many objects a model puts in their boxes, judged by a detector that saw only real training photos.

python benchmarks/placement.py DATA --split test --layouts examples/cells-unusual.jsonl
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

import boxpaint
from boxpaint import Layout
from boxpaint.cli.console import ProgressBar
from boxpaint.datasets import read_for_training
from boxpaint.detection.detectors import Detector, trained_detector
from boxpaint.detection.placement import Placement
from boxpaint.devices import pick_device
from boxpaint.layout import label_key


def row(name: str, judge: Detector, layouts: Iterable[Layout], images: Iterable[Image.Image]) -> str:
    score, pictures = Placement(), 0
    for layout, image in zip(layouts, images, strict=True):
        score.add(layout, judge.detect(image))
        pictures += 1
    tallies = [*(score.by_class[label_key(label)] for label in judge.labels), score.total]
    shares = (f"{tally.rate:.1%} of {tally.asked:,}" if tally.asked else "" for tally in tallies)
    return f"| {name} | {' | '.join(shares)} | {score.total.extra / pictures:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="cells")
    parser.add_argument("--split", default="val", help="tune on val; report test")
    parser.add_argument("--layouts", type=Path, help="more layouts, each drawn 20 times")
    arguments = parser.parse_args()

    with ProgressBar() as bar:
        detector = trained_detector(read_for_training(arguments.data)[0], 1200, pick_device(None), bar.update)
    pipe = boxpaint.load(arguments.model)
    real = boxpaint.read_dataset(arguments.data, arguments.split)
    layouts = [sample.layout.changed(size=None) for sample in real]
    drawn = pipe(layouts).images
    small = (sample.open_image().resize(pipe.config.size, Image.Resampling.LANCZOS) for sample in real)
    print(f"| Pictures | {' | '.join(detector.labels)} | All | Extra a picture |")
    print("|---" * (len(detector.labels) + 3) + "|")
    print(row("Real photos at the model's size", detector, layouts, small))
    print(row("Generated", detector, layouts, drawn))
    print(row("Generated, against the wrong layout", detector, layouts[1:] + layouts[:1], drawn))
    for number, layout in enumerate(Layout.read_all(arguments.layouts) if arguments.layouts else ()):
        result = pipe(layout, n=20, seed=number + 1)
        print(
            row(
                (layout.prompt or f"layout {number}").capitalize(),
                detector,
                [layout] * len(result.images),
                result.images,
            )
        )


if __name__ == "__main__":
    main()
