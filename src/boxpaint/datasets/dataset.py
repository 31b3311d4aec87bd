"""A data set: photos and their layouts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from boxpaint.datasets.photos import open_photo
from boxpaint.errors import BoxpaintError
from boxpaint.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Sample:
    image_path: Path | None
    layout: Layout
    image_id: int
    split: str | None = None

    def open_image(self, at_least: tuple[int, int] | None = None) -> Image.Image:
        if self.image_path is None:
            raise BoxpaintError(f"Image {self.image_id} has no photo. Name the photos' folder with --images")
        return open_photo(self.image_path, at_least)


@dataclass
class Dataset(Sequence[Sample]):
    format: str
    classes: dict[str, int]
    problems: list[str]
    entries: list[Any]

    @property
    def splits(self) -> dict[str, int]:
        names = [entry[2] for entry in self.entries]
        return {name: names.count(name) for name in dict.fromkeys(names)}

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        image_id, path, split, size, objects = self.entries[index]
        return Sample(
            image_path=path, image_id=image_id, split=split, layout=Layout(size=size, objects=objects)
        )
