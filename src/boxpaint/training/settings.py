"""What a user may ask of a run, and what the run then freezes."""

import sys
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from boxpaint.documents import read_document
from boxpaint.models.config import ModelConfig, Recipe
from boxpaint.training.optimisation import Budget, Optimisation
from boxpaint.validation import Record

RUN_FORMAT = 3


class Augmentation(Record):
    # Crops are zoomed by a factor in this range, as far as they still fit in the photo.
    min_zoom: float = Field(default=1, gt=0, le=1)
    max_zoom: float = Field(default=1.5, ge=1, le=8)
    # Photos have no "up", as in microscopy: flip and turn them, besides mirroring.
    any_orientation: bool = False
    # The share of crops that are placed on an object, of a class picked evenly among the photo's.
    on_objects: float = Field(default=0, ge=0, le=1)
    # The share of examples with no condition, which guidance needs.
    unconditional: float = Field(default=0.1, ge=0, lt=1)
    # The share of examples whose outlines are shown, for a network that takes masks. The rest show boxes.
    outlines: float = Field(default=0.5, ge=0, le=1)
    # A latent model encodes this many crops of each photo and shape, once.
    cached_views: PositiveInt = 4


class Losses(Record):
    """The perceptual and adversarial losses. The defaults leave them out; the default recipe has its own."""

    # Frozen timm networks, by Hugging Face id or folder, whose features both losses use.
    feature_networks: tuple[str, ...] = ()
    perceptual: float = Field(default=1, ge=0)
    adversarial: float = Field(default=0.04, ge=0)
    # The steps before this one use the denoising error alone, which is cheaper.
    start_step: NonNegativeInt = 400
    # The share of each batch that are the sampler's own unfinished pictures, which get these losses alone.
    rollouts: float = Field(default=0.25, ge=0, le=0.75)
    # A rollout need not resemble its photo, but this pull toward it keeps edges and objects in place.
    rollout_perceptual: float = Field(default=1, ge=0)
    # The share of the other examples, the least noisy first, that the two losses see.
    share: float = Field(default=0.5, ge=0, le=1)
    # How much of the picture's weight each class in it gets on top.
    object_weight: float = Field(default=0.25, ge=0)
    head_width: PositiveInt = 64

    def apply_at(self, step: int) -> bool:
        return bool(self.feature_networks) and step >= self.start_step


class Request(Record):
    """All optional. The last four hold any keys of their records, and override what would be picked."""

    recipe: Recipe | None = None
    preset: str | None = None
    size: PositiveInt | None = None
    window: PositiveInt | None = None
    autoencoder: str | None = None
    init: str | None = None
    # Distils `init` into this many passes.
    passes: int | None = Field(default=None, ge=1, le=4)
    network: dict[str, Any] = Field(default_factory=dict)
    optimisation: dict[str, Any] = Field(default_factory=dict)
    augmentation: dict[str, Any] = Field(default_factory=dict)
    losses: dict[str, Any] = Field(default_factory=dict)


def make_request(
    config: str | PathLike[str] | Mapping[str, Any] | None, options: Mapping[str, Any]
) -> Request:
    """A config file or mapping, overridden by the options that are not None."""
    if isinstance(config, str | PathLike):
        fields = Request.checked(read_document(Path(config)), config).model_dump()
    else:
        fields = Request.checked(config or {}, "config").model_dump()
    for key, value in options.items():
        if key == "feature_losses":
            fields["losses"] |= {"feature_networks": []} if value is False else {}
        elif value is not None:
            sections = {"optimisation": Optimisation.model_fields, "augmentation": Augmentation.model_fields}
            section = next((name for name, keys in sections.items() if key in keys), None)
            (fields[section] if section else fields)[key] = (
                fspath(value) if isinstance(value, PathLike) else value
            )
    return Request.checked(fields, "train")


class RunSettings(Record):
    """`run.json`. Only the budget ever changes."""

    format_version: int = RUN_FORMAT
    recipe: Recipe
    budget: Budget
    preset: str | None
    # The side of a square with the area of a photo at the working scale.
    size: PositiveInt
    autoencoder: str | None
    # The digest of the model that the run started from.
    init: str | None
    # For a student of that model.
    passes: PositiveInt | None = None
    model: ModelConfig
    optimisation: Optimisation
    augmentation: Augmentation
    losses: Losses = Losses()
    photos: PositiveInt
    data_digest: str

    @property
    def reaches_feature_losses(self) -> bool:
        """A run that ends before they start needs no download."""
        return self.losses.apply_at((self.budget.steps or sys.maxsize) - 1)

    def rollouts_at(self, step: int) -> int:
        """How many examples of the step's batch are rollouts."""
        return int(self.losses.rollouts * self.optimisation.batch_size) if self.losses.apply_at(step) else 0
