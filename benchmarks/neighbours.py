"""Whether a model copies its training photos: each picture's nearest one, in any of eight orientations.

python benchmarks/neighbours.py DATA --sheet neighbours.jpg
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

import boxpaint
from boxpaint.detection.fcos import BACKBONE
from boxpaint.layout.drawing import sheet
from boxpaint.training.dataset_stats import spread_over

SIZE = 128, 128
PICTURES, SHOWN = 96, 8


def scaled(image: Image.Image) -> Image.Image:
    return image.resize(SIZE, Image.Resampling.LANCZOS)


@torch.no_grad()
def features(network: torch.nn.Module, images: Sequence[Image.Image]) -> torch.Tensor:
    pixels = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255
    mean, spread = (torch.tensor(network.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    return torch.nn.functional.normalize(
        torch.cat([network((part - mean) / spread) for part in pixels.split(32)])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="cells")
    parser.add_argument("--sheet", type=Path, help="draw the closest pairs here")
    arguments = parser.parse_args()

    network, pipe = (
        timm.create_model(BACKBONE, pretrained=True, num_classes=0).eval(),
        boxpaint.load(arguments.model),
    )
    train, test = (boxpaint.read_dataset(arguments.data, split) for split in ("train", "test"))
    photos = [scaled(sample.open_image()) for sample in train]
    known = features(network, photos)

    def nearest(name: str, images: list[Image.Image]) -> list[Image.Image]:
        """Prints the distances, and gives the closest pictures above their training photos."""
        views = [images, *([image.transpose(turn) for image in images] for turn in Image.Transpose)]
        distances = torch.stack([torch.cdist(features(network, view), known) for view in views]).amin(0)
        distance, photo = distances.min(1)
        print(f"| {name} | {distance.min():.2f} | {distance.median():.2f} |")
        closest = distance.argsort()[:SHOWN].tolist()
        return [images[i] for i in closest] + [photos[photo[i]] for i in closest]

    def drawn(dataset: boxpaint.datasets.Dataset) -> list[Image.Image]:
        return pipe([sample.layout for sample in spread_over(dataset, PICTURES)], size=SIZE).images

    print("| Pictures | Least distance | Median |\n|---|---|---|")
    nearest(
        "Training photos, cropped by 3%: a copy",
        [scaled(p.crop((2, 2, 126, 126))) for p in photos[:PICTURES]],
    )
    nearest("Real test photos", [scaled(sample.open_image()) for sample in spread_over(test, PICTURES)])
    pairs = nearest("Generated from test layouts", drawn(test))
    pairs += nearest("Generated from training layouts", drawn(train))
    if arguments.sheet:
        sheet(pairs, SHOWN).save(arguments.sheet, quality=92)


if __name__ == "__main__":
    main()
