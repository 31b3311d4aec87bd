"""Whether synthetic pictures make a detector better when there are only 50 labelled photos.

python benchmarks/scarce.py txl_pbc --split test

The generator sees those 50 photos alone. Tune with --split val.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter

import boxpaint
from boxpaint.datasets import Dataset, Sample
from boxpaint.datasets.writers import write_coco
from boxpaint.detection.fcos import OPTIMISATION, FcosDetector
from boxpaint.detection.metrics import DetectionMetrics
from boxpaint.devices import pick_device
from boxpaint.layout.regions import pixel_box
from boxpaint.synthesis.layouts import LayoutSampler
from boxpaint.training.machine import lone_machine

PHOTOS, PICTURES, RARE = 50, 1000, 1
BATCH_SIZE = 8
SYNTH: dict[str, dict[str, Any]] = {
    "unguided": {"rare": RARE, "guidance": 1, "steps": 6},
    "guided": {"rare": RARE, "steps": 6},
    "into-photos": {"rare": RARE, "into_photos": True, "steps": 6},
}


def copy_paste(real: Dataset, folder: Path) -> Path:
    """Real objects, with soft round edges, in the places where `--into-photos` would paint new ones."""
    sampler, random = LayoutSampler(real, RARE), np.random.default_rng(0)
    soft = Image.new("L", (64, 64))
    ImageDraw.Draw(soft).rounded_rectangle((1, 1, 62, 62), 24, 255)
    soft = soft.filter(ImageFilter.GaussianBlur(1))
    samples: list[Sample] = []
    folder.mkdir(exist_ok=True)
    while len(samples) < PICTURES:
        index, added = sampler.additions(random)
        image, layout = real[index].open_image(), real[index].layout
        for item, lender, place in added:
            photo, box = real[lender].open_image(), pixel_box(item.box, image.size)
            size = box[2] - box[0], box[3] - box[1]
            patch = photo.crop(pixel_box(real[lender].layout.objects[place].box, photo.size))
            image.paste(patch.resize(size, Image.Resampling.LANCZOS), box, soft.resize(size))
        if added:
            image.save(path := folder / f"{len(samples)}.png", compress_level=1)
            layout = layout.changed(objects=[*layout.objects, *(one.item for one in added)])
            samples.append(Sample(image_path=path, layout=layout, image_id=len(samples)))
    write_coco(folder / "annotations.json", samples, real.classes)
    return folder


def training_set(arm: str, data: Path, out: Path, ids: Path, repeats: int) -> Dataset:
    """Beside the made pictures, each real photo is listed `repeats` times."""
    real, folder = boxpaint.read_dataset(data, "train", ids=ids), out / arm
    if arm in ("real", "all-real"):
        return real if arm == "real" else boxpaint.read_dataset(data, "train")
    if not (folder / "annotations.json").exists():
        if arm == "copy-paste":
            copy_paste(real, folder)
        else:
            if not (out / "generator/model").exists():
                boxpaint.train(data, out / "generator", ids=ids, any_orientation=True)
            print(
                boxpaint.synthesize(data, folder, model=out / "generator", n=PICTURES, ids=ids, **SYNTH[arm])
            )
    made = boxpaint.read_dataset(folder / "annotations.json")
    return replace(real, entries=real.entries * repeats + made.entries)


def trained(photos: Dataset, steps: int, seed: int, path: Path) -> FcosDetector:
    torch.manual_seed(seed)
    detector, device = FcosDetector(list(photos.classes), pretrained=True), pick_device(None)
    if not path.exists():
        # As detectors' trainers do, the backbone's first stage stays as it is.
        for name in ("conv1", "bn1", "layer1"):
            getattr(detector.fcos.backbone.body, name).requires_grad_(False)
        settings = OPTIMISATION.changed(batch_size=BATCH_SIZE, seed=seed)
        list(detector.fit(photos, steps, lone_machine(device), settings, any_orientation=True))
        torch.save(detector.state_dict(), path)
    detector.load_state_dict(torch.load(path, weights_only=True))
    return detector.to(device)


def scores(detector: FcosDetector, photos: Dataset) -> dict[str, float]:
    card = DetectionMetrics(detector.labels)
    for sample in photos:
        card.add(sample.layout, detector.detect(sample.open_image()))
    by_class = {label: figures["ap"] for label, figures in card.by_class().items()}
    return {"AP": card.overall()["ap"], "AP50": card.overall()["ap50"], **by_class}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument(
        "--arms",
        nargs="+",
        default=["real", "copy-paste", "guided"],
        choices=["real", "all-real", "copy-paste", *SYNTH],
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--repeats", type=int, default=6)
    parser.add_argument("--out", type=Path, default=Path("out/scarce"))
    arguments = parser.parse_args()
    (out := arguments.out).mkdir(parents=True, exist_ok=True)

    everything, ids = boxpaint.read_dataset(arguments.data, "train"), out / "ids.txt"
    chosen = sorted(np.random.default_rng(0).choice(len(everything), PHOTOS, replace=False).tolist())
    ids.write_text("".join(f"{Path(everything.entries[index].name).name}\n" for index in chosen))
    held_out = boxpaint.read_dataset(arguments.data, arguments.split)
    for arm in arguments.arms:
        photos, runs = training_set(arm, arguments.data, out, ids, arguments.repeats), []
        for seed in arguments.seeds:
            path = out / f"{arm}-{len(photos)}-{arguments.steps}-{seed}.pt"
            runs.append(scores(trained(photos, arguments.steps, seed, path), held_out))
            print(
                arm,
                seed,
                json.dumps({name: round(100 * value, 1) for name, value in runs[-1].items()}),
                flush=True,
            )
        if len(runs) > 1:
            columns = {name: [100 * run[name] for run in runs] for name in runs[0]}
            cells = (f"{fmean(row):.1f} ± {stdev(row):.1f}" for row in columns.values())
            print(f"| {arm} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
