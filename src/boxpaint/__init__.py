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
    "Dataset": "datasets",
    "Sample": "datasets",
    "Result": "pipeline",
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
__all__ = ["BoxpaintError", "Dataset", "Layout", "LayoutObject", "Pipeline", "Result", "Sample"]
__all__ += ["distill", "evaluate", "load", "read_dataset", "synthesize", "train"]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'boxpaint' has no attribute {name!r}")
    return getattr(import_module(f"boxpaint.{_HOMES[name]}"), name)
