"""The files of a run."""

import pickle
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError, suggest
from boxpaint.files import replacing, write_whole
from boxpaint.models.config import ModelConfig
from boxpaint.models.files import (
    AUTOENCODER_FOLDER,
    CONFIG_FILE,
    RUN_MODEL,
    RUN_SETTINGS,
    SCENERY_FILE,
    SCENERY_TENSOR,
)
from boxpaint.models.trained_source import TrainedSource
from boxpaint.models.weights import write_model, write_weights
from boxpaint.training.loop import Trainer
from boxpaint.training.settings import Request, RunSettings

CHECKPOINT_FILE = "checkpoint.pt"
SAMPLES = "samples"
LATENTS = "latents"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / RUN_MODEL

    def settings(self) -> RunSettings | None:
        """The run's settings, or None if the folder is free for a new run."""
        file = self.path / RUN_SETTINGS
        if file.exists():
            return RunSettings.checked(read_document(file), file)
        if any(not entry.name.startswith(".") for entry in self.path.glob("*")):
            raise BoxpaintError(f"{self.path} holds files but is not a run. Name a new or empty folder.")
        return None

    def freeze(self, settings: RunSettings) -> None:
        write_whole(self.path / RUN_SETTINGS, settings.model_dump_json(indent=2) + "\n")

    def check_config_unchanged(self, settings: RunSettings) -> None:
        """Each save writes the model's config again, which would undo a user's changes to it."""
        file = self.model / CONFIG_FILE
        if file.exists() and ModelConfig.checked(read_document(file), file) != settings.model:
            raise BoxpaintError(
                f"{file} was changed, and training would replace it. Move it away first."
                " Sampling defaults can go in a boxpaint.json beside it, which training keeps."
            )

    def adopt_autoencoder(self, source: Path) -> None:
        """Copies a local autoencoder into the model, which then works wherever it is moved.

        Only its config and weights are copied. Its folder may also hold samples of the user's photos.
        """
        (self.model / AUTOENCODER_FOLDER).mkdir(parents=True, exist_ok=True)
        for file in (source / CONFIG_FILE, *source.glob("diffusion_pytorch_model*")):
            shutil.copyfile(file, self.model / AUTOENCODER_FOLDER / file.name)

    def clear_latents(self) -> None:
        for file in (self.path / LATENTS).glob("*.npy"):
            if file.stem.replace("-", "").isdecimal():
                file.unlink()

    @property
    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT_FILE).exists()

    def save(self, trainer: Trainer, settings: RunSettings) -> None:
        try:
            with replacing(self.path / CHECKPOINT_FILE) as file:
                torch.save(trainer.state_dict(), file)
            dtype = torch.float32 if settings.recipe == "paper" else torch.float16
            weights = trainer.learned(trainer.ema)
            if SCENERY_TENSOR in weights:
                write_weights(self.path / SCENERY_FILE, {SCENERY_TENSOR: weights[SCENERY_TENSOR]}, dtype)
            write_model(self.model, settings.model, weights, dtype)
        except (OSError, RuntimeError) as error:  # torch reports a failed write as a RuntimeError.
            reason = error.__context__ if isinstance(error.__context__, OSError) else error
            raise BoxpaintError(
                f"Could not save in {self.path}: {reason}."
                " The last checkpoint is intact; free some space and run again."
            ) from None

    def restore(self, trainer: Trainer) -> None:
        file = self.path / CHECKPOINT_FILE
        try:
            trainer.load_state_dict(torch.load(file, "cpu", weights_only=True))
        except (OSError, RuntimeError, ValueError, KeyError, EOFError, pickle.UnpicklingError):
            raise BoxpaintError(
                f"{file} is cut short or belongs to another run."
                f" Restore it, or start a new run with --init {self.path}."
            ) from None


def changes(frozen: RunSettings, request: Request, init: TrainedSource | None) -> Iterator[str]:
    """How a request differs from a run's settings. What it leaves out stays as it was."""
    stored = frozen.model_dump(mode="json")
    stored |= {"network": stored["model"]["network"], "window": stored["model"]["window"]}
    asked = request.model_dump(mode="json", exclude_none=True)
    asked.pop("init", None)
    yield from _differences(stored, asked)
    if init and init.digest() != frozen.init:
        yield f"it did not start from {init.name} as that is now"


def _differences(stored: dict[str, Any], asked: dict[str, Any]) -> Iterator[str]:
    for key, value in asked.items():
        if key not in stored:
            raise BoxpaintError(f"Unknown setting {key!r}. {suggest(key, stored)}")
        if isinstance(value, dict):
            yield from _differences(stored[key], value)
        elif value != stored[key]:
            yield f"{key} is {stored[key]!r}, not {value!r}"
