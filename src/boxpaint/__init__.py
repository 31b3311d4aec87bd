"""Draw labelled boxes or masks, get a picture with each object in its place."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from boxpaint.errors import BoxpaintError

if TYPE_CHECKING:
    from boxpaint.datasets import read_dataset
    from boxpaint.layout import Layout, LayoutObject
    from boxpaint.metrics.evaluation import evaluate
    from boxpaint.pipeline import Pipeline, load
    from boxpaint.synthesis.job import synthesize
    from boxpaint.training.run import distill, train

__all__ = [
    "BoxpaintError",
    "Layout",
    "LayoutObject",
    "Pipeline",
    "distill",
    "evaluate",
    "load",
    "read_dataset",
    "synthesize",
    "train",
]

if sys.platform == "linux":
    # Huge pages for large tensors, whose page faults would take a tenth of a wide network's time.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    "Layout": "layout",
    "LayoutObject": "layout",
    "Pipeline": "pipeline",
    "distill": "training.run",
    "evaluate": "metrics.evaluation",
    "synthesize": "synthesis.job",
    "load": "pipeline",
    "read_dataset": "datasets",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'boxpaint' has no attribute {name!r}")
    return getattr(import_module(f"boxpaint.{_HOMES[name]}"), name)
