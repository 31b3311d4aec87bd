"""How many objects a model puts in their boxes, judged by a detector that saw only real training photos.

python benchmarks/placement.py DATA --split test --layouts examples/cells-unusual.jsonl
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import boxpaint
from boxpaint import Layout
from boxpaint.cli.console import ProgressBar
from boxpaint.datasets import read_for_training
from boxpaint.devices import pick_device
from boxpaint.layout import label_key
from boxpaint.metrics.detector import Detector
from boxpaint.metrics.placement import Placement
from boxpaint.training.machine import set_up_machine
from boxpaint.training.survey import data_digest

DETECTOR_STEPS = 1200


def trained_detector(data: Path, cache: Path) -> Detector:
    photos, _ = read_for_training(data)
    path = cache / f"detector-{data_digest(photos)[:16]}.safetensors"
    torch.manual_seed(0)
    detector, device = Detector(list(photos.classes), pretrained=not path.exists()), pick_device(None)
    if not path.exists():
        with ProgressBar() as bar:
            for share in detector.fit(photos, DETECTOR_STEPS, set_up_machine()):
                bar.update(share, "training the detector")
        cache.mkdir(parents=True, exist_ok=True)
        save_file({name: tensor.contiguous() for name, tensor in detector.state_dict().items()}, path)
    detector.load_state_dict(load_file(path))
    return detector.to(device)


def row(name: str, detector: Detector, layouts: Iterable[Layout], images: Iterable[Image.Image]) -> str:
    score, pictures = Placement(), 0
    for layout, image in zip(layouts, images, strict=True):
        score.add(layout, detector.detect(image))
        pictures += 1
    counts = [(score.placed[key], score.asked[key]) for key in map(label_key, detector.labels)]
    counts.append((score.placed.total(), score.asked.total()))
    shares = (f"{placed / asked:.1%} of {asked:,}" if asked else "" for placed, asked in counts)
    return f"| {name} | {' | '.join(shares)} | {score.extra.total() / pictures:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="cells")
    parser.add_argument("--split", default="val", help="tune on val; report test")
    parser.add_argument("--layouts", type=Path, help="more layouts, each drawn 20 times")
    parser.add_argument("--cache", type=Path, default=Path("out"), help="where the detector is kept")
    arguments = parser.parse_args()

    detector, pipe = trained_detector(arguments.data, arguments.cache), boxpaint.load(arguments.model)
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
            row((layout.prompt or f"layout {number}").capitalize(), detector, result.layouts, result.images)
        )


if __name__ == "__main__":
    main()
