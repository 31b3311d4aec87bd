"""Helpers for the pretrained networks that score pictures: their cache, their files and their hashes."""

import hashlib
import os
import pickle
from pathlib import Path

import torch
from platformdirs import user_cache_path
from torch import Tensor, nn

from boxpaint.errors import BoxpaintError
from boxpaint.models.weights import read_weights


def cache_folder() -> Path:
    return Path(os.environ.get("BOXPAINT_EVAL_CACHE") or user_cache_path("boxpaint") / "eval")


def digest_of(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for _, tensor in sorted(network.state_dict().items()):
        digest.update(tensor.detach().cpu().float().numpy().tobytes())
    return digest.hexdigest()


def has_hash(path: Path, start: str) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().startswith(start)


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
