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
# Where a run keeps its model.
RUN_MODEL = "model"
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


def find_model(model: str | PathLike[str], vocab: str | PathLike[str] | None = None) -> ModelSource:
    """A bundled name, a model or run folder, one of the authors' checkpoints, or a Hugging Face id."""
    bundled = {folder.name: folder for folder in BUNDLED.glob("*/")}
    path = Path(model).expanduser()
    if model in bundled:
        return _in_folder(bundled[str(model)], str(model))
    if path.is_file():
        from boxpaint.models.authors import recognise

        return ModelSource(path.stem, recognise(path, None, Path(vocab) if vocab else None), path, True)
    if path.is_dir():
        return _in_folder(path / RUN_MODEL if (path / RUN_MODEL).is_dir() else path, path.resolve().name)
    if isinstance(model, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model) and not path.parent.exists():
        return _in_folder(_download(model), model)
    raise BoxpaintError(f"No model {str(model)!r}: it is no file, folder or bundled name. {suggest(path.name, bundled)}")


def _in_folder(folder: Path, name: str) -> ModelSource:
    path = folder / CONFIG_FILE
    data = read_document(path) if path.is_file() else None
    if not isinstance(data, dict) or "format_version" not in data:
        raise BoxpaintError(f"{name} is not a boxpaint model: {folder} has no {CONFIG_FILE} with a format_version.")
    if not (folder / WEIGHTS_FILE).is_file():
        raise BoxpaintError(f"{folder} has no {WEIGHTS_FILE}. Copy the whole model folder.")
    return ModelSource(name, ModelConfig.checked(data, path), folder / WEIGHTS_FILE)


def _download(repository: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=[CONFIG_FILE, WEIGHTS_FILE, f"{AUTOENCODER_FOLDER}/*"]))
    except Exception as error:  # The hub raises those of whichever HTTP library it uses.
        reason = str(error).partition("\n")[0]
        raise BoxpaintError(f"No model {repository!r}: it is no folder, and Hugging Face says: {reason}") from None
