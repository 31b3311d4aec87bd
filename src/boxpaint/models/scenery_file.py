"""Where a fixed camera's scenery is stored. No torch.

The scenery is a picture of the user's scene, so a run keeps it beside `model/`, the folder that people share.
Models of format version 2 have it among their weights.
"""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from boxpaint.errors import BoxpaintError

SCENERY_FILE = "scenery.safetensors"
# Its name among the network's tensors.
SCENERY_TENSOR = "scenery.pictures"


def holds_scenery(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return SCENERY_TENSOR in file.keys()  # noqa: SIM118
    except SafetensorError as error:
        raise BoxpaintError(f"{path} is cut short or not a safetensors file: {error}") from None


def as_one_file(weights: Path, scenery: Path) -> bytes:
    """The weights file as it would be with the scenery in it."""
    return save(load_file(weights) | load_file(scenery))
