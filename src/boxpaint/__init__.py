"""Draw labelled boxes or masks, get a picture with each object in its place."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from boxpaint.errors import BoxpaintError

if TYPE_CHECKING:
    from boxpaint.datasets import Dataset, Sample, read_dataset
    from boxpaint.layout import Layout, LayoutObject
    from boxpaint.metrics.evaluation import evaluate
    from boxpaint.pipeline import Pipeline, Result, load
    from boxpaint.synthesis.job import synthesize
    from boxpaint.training.run import distill, train

__version__ = "0.3.0"

if sys.platform == "linux":
    # Makes torch use huge pages. Otherwise page faults take a tenth of a wide network's time.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    "datasets": ("Dataset", "Sample", "read_dataset"),
    "layout": ("Layout", "LayoutObject"),
    "metrics.evaluation": ("evaluate",),
    "pipeline": ("Pipeline", "Result", "load"),
    "synthesis.job": ("synthesize",),
    "training.run": ("distill", "train"),
}
__all__ = ["BoxpaintError", "Dataset", "Layout", "LayoutObject", "Pipeline", "Result", "Sample"]
__all__ += ["distill", "evaluate", "load", "read_dataset", "synthesize", "train"]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"boxpaint.{home}"), name)
    raise AttributeError(f"module 'boxpaint' has no attribute {name!r}")
