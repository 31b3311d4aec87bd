"""What `inspect` says about a model."""

import math
from typing import Any

from safetensors import SafetensorError, safe_open

from boxpaint.errors import BoxpaintError
from boxpaint.models.folder import AnySource, ModelSource


def summarise(source: AnySource) -> dict[str, Any]:
    if not isinstance(source, ModelSource):
        return {
            "name": source.name,
            "family": source.config.family.name,
            "size": source.config.size,
            "vectors": source.config.vectors,
            "sampling": source.config.sampling.model_dump(),
            "layering": source.config.layering.model_dump(),
        }
    config = source.config
    return {
        "name": source.name,
        "sha256": source.digest(),
        "recipe": config.recipe,
        "parameters": _parameters(source),
        "size": config.size,
        "labels": list(config.classes),
        "max_objects": config.network.max_objects,
        "masks": config.network.masks,
        "autoencoder": config.codec.autoencoder,
        "scenery": _scenery(source),
        "sampling": config.sampling.model_dump(),
    }


def _scenery(source: ModelSource) -> str | None:
    """Where a fixed camera's scenery is, so that a user knows what sharing the model's folder gives away."""
    if not source.config.network.scenery:
        return None
    if (file := source.scenery) is None:
        return "missing"
    return (
        "inside the model's folder"
        if file.parent.samefile(source.weights.parent)
        else "beside the model's folder"
    )


def _parameters(source: ModelSource) -> int:
    if source.in_authors_format:
        from boxpaint.models.weights import empty_network

        return sum(weight.numel() for weight in empty_network(source.config.network).parameters())
    try:
        with safe_open(source.weights, "numpy") as file:
            return sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    except SafetensorError as error:
        raise BoxpaintError(f"{source.weights} is cut short or not a safetensors file: {error}") from None
