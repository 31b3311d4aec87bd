"""The layouts of a `generate` job, from a layout file or a data set. No torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

from boxpaint.datasets import Dataset, is_layout_file, read_dataset
from boxpaint.datasets.built_in import locate
from boxpaint.errors import BoxpaintError
from boxpaint.keywords import refuse
from boxpaint.layout import Layout
from boxpaint.options import DataOptions


@dataclass(frozen=True)
class LayoutSource:
    path: Path
    layouts: Sequence[Layout] = field(repr=False)
    dataset: Dataset | None = None
    protocol: str | None = None

    def without_outlines(self) -> "LayoutSource":
        assert self.dataset is not None
        return replace(self, layouts=_DatasetLayouts(self.dataset, outlines=False))

    def check(self, check: Callable[[Layout, str], None]) -> None:
        """`check` gets each layout and the name of its place."""
        for index, layout in enumerate(self.layouts):
            place = str(self.path)
            if self.dataset:
                place += f", image {self.dataset.entries[index].id}"
            elif len(self.layouts) > 1:
                place += f", layout {index + 1}"
            check(layout, place)


@dataclass(frozen=True)
class _DatasetLayouts(Sequence[Layout]):
    """A data set's layouts without the photos' sizes, so that they are drawn at the model's size."""

    dataset: Dataset
    outlines: bool = True

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Layout:  # type: ignore[override]
        layout = self.dataset[index].layout.model_copy(update={"size": None})
        return layout if self.outlines else layout.without_outlines()


def read_source(path: Path, **selection: Unpack[DataOptions]) -> LayoutSource:
    if not locate(path).exists():
        raise BoxpaintError(
            f"{path} does not exist. Name a layout file, or a data set's folder or annotation file."
        )
    if not is_layout_file(path):
        dataset = read_dataset(path, **selection)
        return LayoutSource(path, _DatasetLayouts(dataset), dataset, selection.get("protocol"))
    refuse(selection, f"is for data sets, and {path} is a layout file")
    return LayoutSource(path, Layout.read_all(path))
