"""Finding the model that a name, a path or a Hugging Face id stands for. No torch."""

import re
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError, fetching, suggest
from boxpaint.keywords import refuse
from boxpaint.models import files
from boxpaint.models.config import ModelConfig
from boxpaint.models.interface import ModelSource
from boxpaint.models.text import source as text
from boxpaint.models.trained_source import TrainedSource
from boxpaint.options import AnyPath, LoadOptions

SINGLE_FILE_SUFFIX = ".safetensors"
CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", SINGLE_FILE_SUFFIX)
BUNDLED = Path(__file__).parent / "bundled"
DEFAULT_MODEL = "cells"


def find_model(model: Any, options: LoadOptions | None = None) -> ModelSource:
    """`model` is what `boxpaint.load` takes."""
    options = options or {}
    is_named = model is None or isinstance(model, str | PathLike)
    found = _find(model, options) if is_named else text.in_memory(model, options)
    if not (isinstance(found, TrainedSource) and found.stored is None):
        refuse(options, f"is for the authors' .pt checkpoints, and {found.name} is none", "vocab")
    if isinstance(found, TrainedSource):
        refuse(options, f"is for text-to-image models, and {found.name} reads labels", *text.TEXT_OPTIONS)
    return found


def find_trained_model(model: AnyPath, vocab: AnyPath | None = None) -> TrainedSource:
    if not isinstance(found := find_model(model, {"vocab": vocab}), TrainedSource):
        raise BoxpaintError(f"{found.name} is a text-to-image model. Name one that was trained on layouts.")
    return found


def find_stored_model(name: str, digest: str, picture: object, options: LoadOptions) -> ModelSource:
    """The model that a picture names. A picture may come from anyone, so nothing is downloaded for it."""
    from huggingface_hub import try_to_load_from_cache

    if name in _bundled() or (Path(name).name == name and Path(name).is_dir() and looks_like_model(name)):
        found = find_model(name, options)
        # A text-to-image model's hash is known only once it is loaded, and depends on the precision.
        if not isinstance(found, TrainedSource) or found.digest() == digest:
            return found
    for file in (files.INDEX_FILE, files.WEIGHTS_FILE) if _is_hub_id(name) else ():
        with suppress(ValueError):
            if isinstance(cached := try_to_load_from_cache(name, file), str):
                return _in_folder(Path(cached).parent, name, options)
    raise BoxpaintError(
        f"{picture} was drawn by {name!r:.80}, which is not bundled or here. Name a model with -m."
    )


def _find(model: AnyPath | None, options: LoadOptions) -> ModelSource:
    bundled = _bundled()
    if model is None:
        return _in_folder(bundled[DEFAULT_MODEL], DEFAULT_MODEL, options)
    path = Path(model).expanduser()
    # A user's own model of that name comes first.
    if model in bundled and not (path.is_dir() and looks_like_model(str(model))):
        return _in_folder(bundled[str(model)], str(model), options)
    if path.is_file() and path.suffix.lower() == SINGLE_FILE_SUFFIX:
        return text.in_single_file(path, options)
    if path.is_file():
        from boxpaint.models.authors import recognise

        return TrainedSource(path.stem, recognise(path, None, options.get("vocab")), path, None)
    if (path / files.RUN_SETTINGS).exists() and not (path / files.RUN_MODEL / files.CONFIG_FILE).exists():
        raise BoxpaintError(f"The run {path} has not saved a model yet. Wait for it, or resume it.")
    if path.is_dir():
        folder = path / files.RUN_MODEL if (path / files.RUN_MODEL).is_dir() else path
        return _in_folder(folder, path.resolve().name, options)
    if isinstance(model, str) and _is_hub_id(model):
        return _in_folder(_download(model), model, options, model)
    raise BoxpaintError(
        f"No model {str(model)!r}: it is no file, folder or bundled name. {suggest(path.name, bundled)}"
    )


def looks_like_model(name: str) -> bool:
    """Whether a name that may also be a data set is taken for a model."""
    path = Path(name)
    if path.is_dir():
        marks = (
            files.WEIGHTS_FILE,
            files.INDEX_FILE,
            files.RUN_SETTINGS,
            f"{files.RUN_MODEL}/{files.WEIGHTS_FILE}",
        )
        return any((path / file).exists() for file in marks)
    return path.suffix.lower() in CHECKPOINT_SUFFIXES or name in _bundled() or _is_hub_id(name)


def _bundled() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(BUNDLED.glob("*/*.json"))}


def _is_hub_id(name: str) -> bool:
    """`owner/name`, unless it looks more like a mistyped path."""
    path = Path(name)
    local = path.parent.exists() or path.suffix.lower() in CHECKPOINT_SUFFIXES
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not local


def _in_folder(folder: Path, name: str, options: LoadOptions, repository: str | None = None) -> ModelSource:
    if (folder / files.INDEX_FILE).exists():
        return text.in_folder(folder, repository or str(folder), name, options)
    path = folder / files.CONFIG_FILE
    data = read_document(path) if path.is_file() else None
    if not isinstance(data, dict) or "format_version" not in data:
        raise BoxpaintError(
            f"{name} is not a model: {folder} has no {files.CONFIG_FILE} with a format_version,"
            f" and no diffusers {files.INDEX_FILE}."
        )
    if not (folder / files.WEIGHTS_FILE).is_file():
        raise BoxpaintError(f"{folder} has no {files.WEIGHTS_FILE}. Copy the whole model folder.")
    stored = ModelConfig.checked(data, path)
    config = stored.changed(sampling=files.read_defaults(folder).sampling or stored.sampling)
    return TrainedSource(name, config, folder / files.WEIGHTS_FILE, stored)


def _download(repository: str) -> Path:
    """Downloads a trained model whole. Of a pipeline it takes the configs: diffusers fetches the weights."""
    from huggingface_hub import snapshot_download

    wanted = [
        f"*{files.CONFIG_FILE}",
        f"{files.AUTOENCODER_FOLDER}/*",
        files.WEIGHTS_FILE,
        files.SCENERY_FILE,
    ]
    with fetching(f"{repository!r} from Hugging Face", "There is no such folder here either."):
        return Path(
            snapshot_download(repository, allow_patterns=[*wanted, files.INDEX_FILE, files.DEFAULTS_FILE])
        )
