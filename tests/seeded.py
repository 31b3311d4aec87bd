"""The weights and the input behind `reference/`."""

import json
import zlib
from pathlib import Path

import numpy as np
import torch
import yaml
from safetensors.torch import load_file

REFERENCE = Path(__file__).parent / "reference"
TIME = 421.5
OBJECTS = {157: (0, 0, 1, 0.4), 124: (0, 0.35, 1, 1), 18: (0.15, 0.45, 0.55, 0.9)}


def facts(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())


def outputs(name):
    return load_file(REFERENCE / f"{name}.safetensors")


def normal(name, shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    return torch.from_numpy(values.astype(np.float32))


def weights(name):
    def tensor(key, shape):
        z = normal(key, shape)
        if len(shape) > 1:
            return z / np.sqrt(np.prod(shape[1:]))
        return 1 + 0.1 * z if key.endswith("weight") else 0.1 * z

    return {key: tensor(key, shape) for key, shape in facts(name)["tensors"].items()}


def layout_for(classes):
    names = {row: label for label, row in classes.items()}
    return {"objects": [{"label": names[row], "box": box} for row, box in OBJECTS.items()]}


def authors_yaml(name, **unet_changes):
    settings = facts(name)["settings"]
    encoder = {
        "hidden_dim": settings["layout_width"],
        "num_layers": settings["layout_depth"],
        "num_heads": settings["layout_heads"],
    }
    unet = {key: value for key, value in settings.items() if not key.startswith("layout_")}
    data = {
        "layout_length": settings["layout_length"],
        "num_classes_for_layout_object": settings["num_classes"],
    }
    model = unet | unet_changes | {"layout_encoder": {"parameters": encoder}}
    return yaml.safe_dump({"model": {"parameters": model}, "data": {"parameters": data}})


def write_vocab(path, classes):
    path.write_text(
        json.dumps({"object_idx_to_name": ["__image__", *(f"thing {i}" for i in range(classes))]})
    )
    return path
