"""Annotated data sets: recognising, reading and writing them. No torch."""

from boxpaint.datasets.dataset import Dataset, Sample
from boxpaint.datasets.reading import Data, read_dataset, read_for_training
from boxpaint.datasets.recognition import is_layout_file

__all__ = ["Data", "Dataset", "Sample", "is_layout_file", "read_dataset", "read_for_training"]
