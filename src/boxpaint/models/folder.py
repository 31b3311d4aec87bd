"""Finding a model and reading its config. No torch."""

import hashlib
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError, suggest
from boxpaint.models.config import ModelConfig

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "weights.safetensors"
AUTOENCODER_FOLDER = "autoencoder"
# Where a run keeps its model and its settings.
RUN_MODEL, RUN_SETTINGS = "model", "run.json"
CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt")
BUNDLED = Path(__file__).parent / "bundled"
DEFAULT_MODEL = "cells"


@dataclass(frozen=True)
class ModelSource:
    """A model that was found but not yet loaded. `name` holds no local path."""

    name: str
    config: ModelConfig
    weights: Path
    in_authors_format: bool = False

    def digest(self) -> str:
        """Of the weights and the config: both decide what is drawn."""
        with self.weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(self.config.model_dump_json(exclude_defaults=True).encode())
        return digest.hexdigest()


def find_model(model: str | PathLike[str] | None, vocab: str | PathLike[str] | None = None) -> ModelSource:
    """A bundled name, a model or run folder, one of the authors' checkpoints, or a Hugging Face id."""
    bundled = _bundled()
    if model is None:
        return _in_folder(bundled[DEFAULT_MODEL], DEFAULT_MODEL)
    path = Path(model).expanduser()
    # A user's own model of that name comes first.
    if model in bundled and not (path.is_dir() and looks_like_model(str(model))):
        return _in_folder(bundled[str(model)], str(model))
    if path.is_file():
        from boxpaint.models.authors import recognise

        return ModelSource(path.stem, recognise(path, None, Path(vocab) if vocab else None), path, True)
    if (path / RUN_SETTINGS).exists() and not (path / RUN_MODEL / CONFIG_FILE).exists():
        raise BoxpaintError(f"The run {path} has not saved a model yet. Wait for it, or resume it.")
    if path.is_dir():
        return _in_folder(path / RUN_MODEL if (path / RUN_MODEL).is_dir() else path, path.resolve().name)
    if isinstance(model, str) and _is_hub_id(model):
        return _in_folder(_download(model), model)
    raise BoxpaintError(
        f"No model {str(model)!r}: it is no file, folder or bundled name. {suggest(path.name, bundled)}"
    )


def looks_like_model(name: str) -> bool:
    """Rather than like a data set."""
    path = Path(name)
    if path.is_dir():
        return any(
            (path / file).exists() for file in (WEIGHTS_FILE, RUN_SETTINGS, f"{RUN_MODEL}/{WEIGHTS_FILE}")
        )
    return path.suffix.lower() in CHECKPOINT_SUFFIXES or name in _bundled() or _is_hub_id(name)


def _bundled() -> dict[str, Path]:
    return {config.parent.name: config.parent for config in BUNDLED.glob(f"*/{CONFIG_FILE}")}


def _is_hub_id(name: str) -> bool:
    """`owner/name`, unless it looks more like a mistyped path."""
    path = Path(name)
    local = path.parent.exists() or path.suffix.lower() in CHECKPOINT_SUFFIXES
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not local


def _in_folder(folder: Path, name: str) -> ModelSource:
    path = folder / CONFIG_FILE
    data = read_document(path) if path.is_file() else None
    if not isinstance(data, dict) or "format_version" not in data:
        raise BoxpaintError(
            f"{name} is not a boxpaint model: {folder} has no {CONFIG_FILE} with a format_version."
        )
    if not (folder / WEIGHTS_FILE).is_file():
        raise BoxpaintError(f"{folder} has no {WEIGHTS_FILE}. Copy the whole model folder.")
    return ModelSource(name, ModelConfig.checked(data, path), folder / WEIGHTS_FILE)


def _download(repository: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(
                repository, allow_patterns=[CONFIG_FILE, WEIGHTS_FILE, f"{AUTOENCODER_FOLDER}/*"]
            )
        )
    except Exception as error:  # The hub raises those of whichever HTTP library it uses.
        reason = str(error).partition("\n")[0]
        raise BoxpaintError(
            f"No model {repository!r}: it is no folder, and Hugging Face says: {reason}"
        ) from None
