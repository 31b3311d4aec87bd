"""KID between pictures of held-out layouts and the training photos, by two networks that no loss uses.

python benchmarks/realism.py DATA MODEL [MODEL ...] --split val -n 2 --sheet sheet.png

Pictures and photos are resized to 160 px. The KID is unbiased, with a cubic kernel, over the whole sets.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from transformers import AutoModel

import boxpaint
from boxpaint.datasets import read_for_training
from boxpaint.layout.drawing import sheet
from boxpaint.training.dataset_stats import spread_over
from boxpaint.training.verdict import judge_model

SIDE, MOST_PHOTOS, MOST_LAYOUTS, SHOWN = 160, 500, 108, 8
Features = Callable[[Sequence[Image.Image]], np.ndarray]


def _features(network: Callable, side: int, mean: Sequence[float], std: Sequence[float]) -> Features:
    @torch.inference_mode()
    def features(images: Sequence[Image.Image]) -> np.ndarray:
        small = (image.resize((SIDE, SIDE), Image.Resampling.LANCZOS) for image in images)
        pixels = np.array([image.resize((side, side), Image.Resampling.BICUBIC) for image in small])
        x = torch.from_numpy((pixels / np.float32(255) - np.float32(mean)) / np.float32(std))
        return torch.cat([network(batch) for batch in x.permute(0, 3, 1, 2).split(16)]).double().numpy()

    return features


def judges() -> dict[str, Features]:
    dino = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    inception = timm.create_model("inception_v3.tv_in1k", pretrained=True, num_classes=0).eval()
    imagenet = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    stated = inception.pretrained_cfg["mean"], inception.pretrained_cfg["std"]
    return {
        "DINOv2": _features(lambda x: dino(pixel_values=x).pooler_output, 168, *imagenet),
        "Inception": _features(inception, 299, *stated),
    }


def kid(x: np.ndarray, y: np.ndarray) -> float:
    def mean_kernel(a: np.ndarray, b: np.ndarray) -> float:
        table = (a @ b.T / a.shape[1] + 1) ** 3
        return (table.sum() - table.trace()) / (len(a) * (len(a) - 1)) if a is b else table.mean()

    return mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y)


def placement(pipe: boxpaint.Pipeline, data: str) -> str:
    """The rates of `train`'s verdict, over all classes."""
    classes = judge_model(pipe.model, *read_for_training(data), may_download=True).classes
    counts = [row.held_out_objects for row in classes]
    drawn, real = np.average([(row.drawn, row.real) for row in classes], axis=0, weights=counts)
    return f"{drawn:.0%} (photos {real:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--split", action="append", help="Default: val. May be repeated.")
    parser.add_argument("-n", type=int, default=1, help="Pictures a layout.")
    parser.add_argument("--boxes", action="store_true", help="Leave out the layouts' outlines.")
    parser.add_argument("--sheet", type=Path, help="The photos, then a row for each model.")
    options = parser.parse_args()

    held_out = [
        sample
        for split in options.split or ["val"]
        for sample in spread_over(boxpaint.read_dataset(options.data, split), MOST_LAYOUTS)
    ]
    layouts = [sample.layout.without_outlines() if options.boxes else sample.layout for sample in held_out]
    training = [
        s.open_image() for s in spread_over(boxpaint.read_dataset(options.data, "train"), MOST_PHOTOS)
    ]
    networks, shown = judges(), []
    real = {name: features(training) for name, features in networks.items()}
    print("| Pictures | KID, DINOv2 | KID x 1000, Inception | Boxes recognised |\n|---|---|---|---|")
    for model in ["held-out photos", *options.models]:
        if model in options.models:
            pipe = boxpaint.load(model)
            images, each = pipe(layouts, n=options.n, size=pipe.config.size).images, options.n
            recognised = placement(pipe, options.data)
        else:
            images, each, recognised = [sample.open_image() for sample in held_out], 1, ""
        dino, inception = (kid(features(images), real[name]) for name, features in networks.items())
        print(f"| {Path(model).name} | {dino:.1f} | {1000 * inception:.1f} | {recognised} |", flush=True)
        shown += [image.resize((256, 256)) for image in images[:: each * (len(layouts) // SHOWN)][:SHOWN]]
    if options.sheet:
        sheet(shown, SHOWN).save(options.sheet)


if __name__ == "__main__":
    main()
