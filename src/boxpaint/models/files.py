"""The files of a model's folder. No torch."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.layered.settings import Layering
from boxpaint.models.config import Sampling
from boxpaint.validation import Record

CONFIG_FILE, WEIGHTS_FILE, AUTOENCODER_FOLDER = "config.json", "weights.safetensors", "autoencoder"
# A diffusers pipeline's index, and the optional file with any model's default settings.
INDEX_FILE, DEFAULTS_FILE, DEFAULTS_FORMAT = "model_index.json", "boxpaint.json", 1
# Where a run keeps its model and its settings.
RUN_MODEL, RUN_SETTINGS = "model", "run.json"
# A fixed camera's scenery is a picture of the user's scene. So a run keeps this file beside `model/`, the
# folder that people share. Models of format version 2 have the tensor among their weights.
SCENERY_FILE, SCENERY_TENSOR = "scenery.safetensors", "scenery.pictures"


class Defaults(Record):
    format_version: int = DEFAULTS_FORMAT
    sampling: Sampling | None = None
    layering: Layering | None = None


def read_defaults(folder: Path) -> Defaults:
    file = folder / DEFAULTS_FILE
    return Defaults.checked(read_document(file), file) if file.exists() else Defaults()


def tensor_shapes(path: Path) -> dict[str, list[int]]:
    """Reads only the header of a safetensors file."""
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise BoxpaintError(f"{path} is cut short or not a safetensors file: {error}") from None


def as_one_file(weights: Path, scenery: Path) -> bytes:
    """The weights file as it would be with the scenery in it."""
    return save(load_file(weights) | load_file(scenery))
