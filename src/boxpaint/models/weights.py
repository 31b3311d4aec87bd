"""Reading, writing and hashing networks' tensors. Loading is strict, and never runs pickled code."""

import hashlib
import os
import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from boxpaint.errors import BoxpaintError
from boxpaint.files import write_whole
from boxpaint.models.config import ModelConfig
from boxpaint.models.files import CONFIG_FILE, SCENERY_TENSOR, WEIGHTS_FILE
from boxpaint.networks.config import NetworkConfig
from boxpaint.networks.unet import LayoutUNet


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise BoxpaintError(f"{path} is missing, cut short or not a safetensors file: {error}") from None


def write_weights(path: Path, weights: Mapping[str, Tensor], dtype: torch.dtype) -> None:
    tensors = {name: tensor.detach().to("cpu", dtype).contiguous() for name, tensor in weights.items()}
    write_whole(path, save(tensors))


def write_model(folder: Path, config: ModelConfig, weights: Mapping[str, Tensor], dtype: torch.dtype) -> None:
    """Leaves out the scenery. The config comes last, so a folder that has one has its weights too."""
    learned = {name: tensor for name, tensor in weights.items() if name != SCENERY_TENSOR}
    write_weights(folder / WEIGHTS_FILE, learned, dtype)
    write_whole(folder / CONFIG_FILE, config.model_dump_json(indent=2) + "\n")


def shape_mismatch(found: Mapping[str, Tensor], wanted: Mapping[str, tuple[int, ...]]) -> str | None:
    for name, shape in wanted.items():
        if name not in found:
            return f"it lacks {name}"
        if tuple(found[name].shape) != shape:
            return f"{name} has shape {list(found[name].shape)}, not {list(shape)}"
    return next((f"{name} has no place in the network" for name in found if name not in wanted), None)


def empty_network(config: NetworkConfig) -> LayoutUNet:
    """A network whose tensors have shapes, but take no memory."""
    with torch.device("meta"):
        return LayoutUNet(config)


def build_network(config: NetworkConfig, weights: Mapping[str, Tensor], source: object) -> LayoutUNet:
    network = empty_network(config)
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    if mismatch := shape_mismatch(weights, shapes):
        raise BoxpaintError(f"{source} does not fit its config: {mismatch}.")
    network.load_state_dict(weights, assign=True)
    return network.to(torch.float32, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def cache_folder() -> Path:
    return Path(os.environ.get("BOXPAINT_EVAL_CACHE") or user_cache_path("boxpaint") / "eval")


def digest_of(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for _, tensor in sorted(network.state_dict().items()):
        digest.update(tensor.detach().cpu().float().numpy().tobytes())
    return digest.hexdigest()


def read_state(path: Path) -> dict[str, Tensor]:
    if path.suffix.lower() == ".safetensors":
        return read_weights(path)
    try:
        return dict(torch.load(path, "cpu", weights_only=True))
    except (RuntimeError, ValueError, TypeError, EOFError, pickle.UnpicklingError):
        raise BoxpaintError(f"{path} is cut short, or is not a file of weights. Download it again.") from None


def shown_name(name: str) -> str:
    """A report names a network's folder without the path to it."""
    return Path(name).name if Path(name).is_dir() else name
