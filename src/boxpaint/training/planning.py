"""From a request, the data, the device and the time to a run's frozen settings."""

import torch

from boxpaint.datasets import Dataset
from boxpaint.errors import BoxpaintError
from boxpaint.models.config import Recipe
from boxpaint.models.published import PUBLISHED
from boxpaint.models.trained_source import TrainedSource
from boxpaint.training.dataset_stats import data_digest, dataset_stats
from boxpaint.training.optimisation import Budget
from boxpaint.training.recipes import default, paper, student
from boxpaint.training.recipes.inputs import RecipeInputs
from boxpaint.training.settings import Request, RunSettings

DEFAULT_MINUTES = 30


def plan(
    request: Request, data: Dataset, init: TrainedSource | None, budget: Budget | None, device: torch.device
) -> RunSettings:
    stats = dataset_stats(data)
    if not stats.object_sides:
        raise BoxpaintError("The training photos have no objects. Check the labels with `boxpaint inspect`.")
    recipe, budget = _recipe(request, init), budget or _default_budget(request)
    inputs = RecipeInputs(request, data, stats, init.config if init else None, budget, device)
    if (request.passes or recipe == "paper") and request.losses not in ({}, {"feature_networks": []}):
        raise BoxpaintError("losses: these belong to `train` with the default recipe. Leave them out.")
    if request.passes:
        config = student.configure(inputs, request.passes)
    else:
        config = paper.configure(inputs) if recipe == "paper" else default.configure(inputs)
    return RunSettings(
        **config._asdict(),
        budget=budget,
        recipe=recipe,
        preset=request.preset,
        autoencoder=request.autoencoder or config.model.codec.autoencoder,
        init=init.digest() if init else None,
        passes=request.passes,
        photos=len(data),
        data_digest=data_digest(data),
    )


def _default_budget(request: Request) -> Budget:
    """A preset from the paper's Table 4 trains for as many steps as the paper did."""
    published = PUBLISHED.get(request.preset or "")
    return Budget(steps=published.steps) if published and published.steps else Budget(minutes=DEFAULT_MINUTES)


def _recipe(request: Request, init: TrainedSource | None) -> Recipe:
    asked = request.recipe or ("paper" if request.preset else None)
    if request.preset and asked != "paper":
        raise BoxpaintError("A preset belongs to the paper's recipe. Leave out --recipe, or the preset.")
    if init is None:
        return asked or "default"
    if asked not in (None, init.config.recipe):
        raise BoxpaintError(
            f"{init.name} has the {init.config.recipe} recipe, which stays. Leave out --recipe."
        )
    if request.autoencoder not in (None, init.config.codec.autoencoder):
        raise BoxpaintError(f"Fine-tuning keeps the codec of {init.name}. Leave out --autoencoder.")
    return init.config.recipe
