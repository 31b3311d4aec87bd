"""A toy data set, and settings small enough to train on it in seconds."""

import numpy as np
import torch
from PIL import Image, ImageDraw

COLORS = {"red": (220, 30, 30), "blue": (30, 30, 220), "white": (250, 250, 250)}
NETWORK = {"width": 32, "multipliers": [1, 1], "attention_factors": [], "layout_width": 32, "layout_depth": 1}
TINY = {"size": 16, "network": NETWORK | {"patch": 2}, "optimisation": {"batch_size": 4, "warmup_steps": 2}}


def write_toy_data(folder, names=("red", "blue"), photos=12, triangles=False):
    """YOLO: one coloured rectangle or triangle a photo, on grey."""
    random = np.random.default_rng(0)
    for split, count in {"train": photos, "val": 2}.items():
        (folder / "images" / split).mkdir(parents=True)
        (folder / "labels" / split).mkdir(parents=True)
        for index in range(count):
            kind = index % len(names)
            x, y = random.integers(0, 17, 2)
            image = Image.new("RGB", (32, 32), (120, 120, 120))
            if triangles:
                points = (
                    [(x, y), (x + 15, y + 15), (x, y + 15)]
                    if index % 4 < 2
                    else [(x, y), (x + 15, y), (x + 15, y + 15)]
                )
                ImageDraw.Draw(image).polygon(points, COLORS[names[kind]])
                numbers = np.ravel(points) / 32
            else:
                image.paste(COLORS[names[kind]], (x, y, x + 16, y + 16))
                numbers = (x + 8) / 32, (y + 8) / 32, 0.5, 0.5
            image.save(folder / "images" / split / f"{index}.png")
            (folder / "labels" / split / f"{index}.txt").write_text(f"{kind} {' '.join(map(str, numbers))}\n")
    (folder / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: [{', '.join(names)}]\n")
    return folder


def write_feature_network(folder, name="test_resnet"):
    """A tiny timm network with random weights, in the shape of a download."""
    import timm
    from timm.models._hub import save_for_hf

    torch.manual_seed(0)
    save_for_hf(timm.create_model(name), folder, safe_serialization=True)
    return str(folder)


def checkpoint(run):
    return torch.load(run / "checkpoint.pt", weights_only=True)


def weights_of(run):
    state = checkpoint(run)
    return state["network"], state["average"]
