"""Finding a model and reading its config. No torch."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError, suggest
from boxpaint.models.config import ModelConfig
from boxpaint.models.scenery_file import SCENERY_FILE, as_one_file, holds_scenery
from boxpaint.models.text import source as text
from boxpaint.models.text.source import DEFAULTS_FILE, INDEX_FILE, Extras, TextSource

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "weights.safetensors"
AUTOENCODER_FOLDER = "autoencoder"
# Where a run keeps its model and its settings.
RUN_MODEL, RUN_SETTINGS = "model", "run.json"
SINGLE_FILE_SUFFIX = ".safetensors"
CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", SINGLE_FILE_SUFFIX)
BUNDLED = Path(__file__).parent / "bundled"
DEFAULT_MODEL = "cells"


@dataclass(frozen=True)
class ModelSource:
    """A model that was found but not yet loaded. `name` holds no local path."""

    name: str
    config: ModelConfig
    weights: Path
    in_authors_format: bool = False
    # As `config.json` has it. Other default settings beside it make no other model.
    stored_config: ModelConfig | None = None

    @property
    def scenery(self) -> Path | None:
        """The file that holds a fixed camera's scenery. None if the model has none, or came without it."""
        if not self.config.network.scenery:
            return None
        folder = self.weights.parent.resolve()
        in_run = [folder.parent / SCENERY_FILE] if folder.name == RUN_MODEL else []
        places = self.weights, *in_run, folder / SCENERY_FILE
        return next((file for file in places if file.is_file() and holds_scenery(file)), None)

    def check_scenery(self) -> None:
        if self.config.network.scenery and self.scenery is None:
            raise BoxpaintError(
                f"{self.name} draws onto the scenery of a fixed camera, and {SCENERY_FILE} is missing."
                " That file shows the scene, so the training run keeps it outside its model folder."
                f" Name the run with -m, or copy the file into {self.weights.parent}."
            )

    def digest(self) -> str:
        """Of the weights, the scenery and the config. It is the same wherever the scenery is stored."""
        if (scenery := self.scenery) and scenery != self.weights:
            digest = hashlib.sha256(as_one_file(self.weights, scenery))
        else:
            with self.weights.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        config = self.stored_config or self.config
        digest.update(config.model_dump_json(exclude_defaults=True, exclude={"format_version"}).encode())
        return digest.hexdigest()


AnySource = ModelSource | TextSource


def find_model(
    model: Any, vocab: str | PathLike[str] | None = None, extras: Extras | None = None
) -> AnySource:
    """Any MODEL, or a loaded diffusers pipeline."""
    extras = extras or Extras()
    if model is not None and not isinstance(model, str | PathLike):
        found: AnySource = text.in_memory(model, extras)
    else:
        found = _find(model, vocab, extras)
    if vocab and not (isinstance(found, ModelSource) and found.in_authors_format):
        raise BoxpaintError(
            f"--vocab is for the authors' .pt checkpoints, and {found.name} is none. Leave it out."
        )
    if isinstance(found, ModelSource):
        extras.refuse(f"is for text-to-image models, and {found.name} reads labels")
    return found


def find_trained_model(model: str | PathLike[str], vocab: str | PathLike[str] | None = None) -> ModelSource:
    if not isinstance(found := find_model(model, vocab), ModelSource):
        raise BoxpaintError(f"{found.name} is a text-to-image model. Name one that was trained on layouts.")
    return found


def find_stored_model(
    name: str, digest: str, picture: object, vocab: str | PathLike[str] | None, extras: Extras
) -> AnySource:
    """The model that a picture names. A picture may come from anyone, so nothing is downloaded for it."""
    from huggingface_hub import try_to_load_from_cache

    if name in _bundled() or (Path(name).name == name and Path(name).is_dir() and looks_like_model(name)):
        found = find_model(name, vocab, extras)
        # A text-to-image model's hash is known only once it is loaded, and depends on the precision.
        if not isinstance(found, ModelSource) or found.digest() == digest:
            return found
    for file in (INDEX_FILE, WEIGHTS_FILE) if _is_hub_id(name) else ():
        with suppress(ValueError):
            if isinstance(cached := try_to_load_from_cache(name, file), str):
                return _in_folder(Path(cached).parent, name, extras)
    raise BoxpaintError(
        f"{picture} was drawn by {name!r:.80}, which is not bundled or here. Name a model with -m."
    )


def _find(model: str | PathLike[str] | None, vocab: str | PathLike[str] | None, extras: Extras) -> AnySource:
    bundled = _bundled()
    if model is None:
        return _in_folder(bundled[DEFAULT_MODEL], DEFAULT_MODEL, extras)
    path = Path(model).expanduser()
    # A user's own model of that name comes first.
    if model in bundled and not (path.is_dir() and looks_like_model(str(model))):
        return _in_folder(bundled[str(model)], str(model), extras)
    if path.is_file() and path.suffix.lower() == SINGLE_FILE_SUFFIX:
        return text.in_single_file(path, extras)
    if path.is_file():
        from boxpaint.models.authors import recognise

        return ModelSource(path.stem, recognise(path, None, Path(vocab) if vocab else None), path, True)
    if (path / RUN_SETTINGS).exists() and not (path / RUN_MODEL / CONFIG_FILE).exists():
        raise BoxpaintError(f"The run {path} has not saved a model yet. Wait for it, or resume it.")
    if path.is_dir():
        return _in_folder(
            path / RUN_MODEL if (path / RUN_MODEL).is_dir() else path, path.resolve().name, extras
        )
    if isinstance(model, str) and _is_hub_id(model):
        return _in_folder(_download(model), model, extras, model)
    raise BoxpaintError(
        f"No model {str(model)!r}: it is no file, folder or bundled name. {suggest(path.name, bundled)}"
    )


def looks_like_model(name: str) -> bool:
    """Rather than like a data set."""
    path = Path(name)
    if path.is_dir():
        marks = WEIGHTS_FILE, INDEX_FILE, RUN_SETTINGS, f"{RUN_MODEL}/{WEIGHTS_FILE}"
        return any((path / file).exists() for file in marks)
    return path.suffix.lower() in CHECKPOINT_SUFFIXES or name in _bundled() or _is_hub_id(name)


def _bundled() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(BUNDLED.glob("*/*.json"))}


def _is_hub_id(name: str) -> bool:
    """`owner/name`, unless it looks more like a mistyped path."""
    path = Path(name)
    local = path.parent.exists() or path.suffix.lower() in CHECKPOINT_SUFFIXES
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not local


def _in_folder(folder: Path, name: str, extras: Extras, repository: str | None = None) -> AnySource:
    if (folder / INDEX_FILE).exists():
        return text.in_folder(folder, repository or str(folder), name, extras)
    path = folder / CONFIG_FILE
    data = read_document(path) if path.is_file() else None
    if not isinstance(data, dict) or "format_version" not in data:
        raise BoxpaintError(
            f"{name} is not a model: {folder} has no {CONFIG_FILE} with a format_version,"
            f" and no diffusers {INDEX_FILE}."
        )
    if not (folder / WEIGHTS_FILE).is_file():
        raise BoxpaintError(f"{folder} has no {WEIGHTS_FILE}. Copy the whole model folder.")
    stored = ModelConfig.checked(data, path)
    config = stored.changed(sampling=text.read_defaults(folder).sampling or stored.sampling)
    return ModelSource(name, config, folder / WEIGHTS_FILE, stored_config=stored)


def _download(repository: str) -> Path:
    """All of a trained model, but only the configs of a pipeline: diffusers picks among its weights."""
    from huggingface_hub import snapshot_download

    wanted = [
        f"*{CONFIG_FILE}",
        WEIGHTS_FILE,
        SCENERY_FILE,
        f"{AUTOENCODER_FOLDER}/*",
        INDEX_FILE,
        DEFAULTS_FILE,
    ]
    try:
        return Path(snapshot_download(repository, allow_patterns=wanted))
    except Exception as error:  # The hub raises those of whichever HTTP library it uses.
        reason = str(error).partition("\n")[0]
        raise BoxpaintError(
            f"No model {repository!r}: it is no folder, and Hugging Face says: {reason}"
        ) from None
