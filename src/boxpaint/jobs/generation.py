"""A `generate` job: all checks first, and only then the network."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from boxpaint.errors import BoxpaintError
from boxpaint.jobs.folders import check_outside
from boxpaint.jobs.picture_folder import IMAGES, LAYERS, PictureFolder, manifest_of, new_folder
from boxpaint.jobs.sharing import shared_folder
from boxpaint.jobs.sources import LayoutSource
from boxpaint.launch import process_count, process_index
from boxpaint.models.folder import AnySource, ModelSource
from boxpaint.rendering.orders import Options, Order
from boxpaint.rendering.record import read_record, save_picture

if TYPE_CHECKING:
    from boxpaint.rendering.pipeline import Drawn, Pipeline

OTHER_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")


@dataclass
class Generation:
    source: LayoutSource
    model: AnySource
    options: Options
    device: str | None = None
    dtype: str | None = None
    batch_size: int | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        takes_boxes = isinstance(self.model, ModelSource) and not self.model.config.network.masks
        if self.source.dataset and takes_boxes and self.options.layered is None:
            # COCO has an outline for every object, and such a model was trained and scored on their boxes.
            self.source = self.source.without_outlines()
        self.order = Order(self.source.layouts, self.options, self.model.config)
        self.source.check(self.order.check)
        self.rank, self.processes = process_index(), process_count()
        # How many of the job's pictures a safety checker blocked, once it is written.
        self.blocked = 0

    def write(self, out: Path | None, on_progress: Callable[[int, int], None]) -> Path:
        """`on_progress` gets how many of this process's pictures are done, and how many it has."""
        if out is None and self.processes > 1:
            raise BoxpaintError("Several processes need one folder to share. Name it with -o.")
        if out and out.suffix.lower() in OTHER_PICTURE_SUFFIXES:
            raise BoxpaintError(
                f"{out}: pictures are PNG files, which carry their layout. Name a .png or a folder."
            )
        check_outside(out or Path("boxpaint-1"), self.source.path)
        if out and out.suffix.lower() == ".png":
            self._write_picture(out)
            return out
        pipeline = self._load()
        folder = PictureFolder(out or new_folder())
        self._write_folder(pipeline, folder, on_progress)
        return folder.path

    def _load(self) -> "Pipeline":
        from boxpaint.rendering.pipeline import Pipeline

        pipeline = Pipeline(self.model, self.device, self.dtype)
        if not isinstance(self.model, ModelSource):
            self.source.check(partial(pipeline.check_captions, self.order))
        if self.source.dataset:
            views = pipeline.views_of(self.source.dataset)
            self.order = replace(self.order, source_view=lambda number: views[number // self.options.n])
        return pipeline

    def _write_picture(self, path: Path) -> None:
        if len(self.order.numbers) > 1:
            raise BoxpaintError(
                f"{path} takes one picture, not {len(self.order.numbers)}. Name a folder, or add --only."
            )
        layers_path = path.with_suffix(".layers.png")
        for file in (path, layers_path) if self.options.save_layers else (path,):
            check_replaceable(file, self.overwrite)
        if self.rank == 0:
            (drawn,) = self._load().draw(
                self.order, map(self.order.picture, self.order.numbers), self.batch_size
            )
            _save(drawn, path, layers_path)
            self.blocked = int(drawn.blocked)

    def _write_folder(
        self, pipeline: "Pipeline", folder: PictureFolder, on_progress: Callable[[int, int], None]
    ) -> None:
        with shared_folder(folder.path, (IMAGES, LAYERS)) as team:
            if team.leads:
                folder.claim(manifest_of(self.order, self.source, pipeline), self.overwrite)
            team.wait()
            mine, started = team.share_of(self.order.numbers), time.perf_counter()
            missing = [number for number in mine if not folder.picture(number).exists()]
            on_progress(already := len(mine) - len(missing), len(mine))
            pictures = pipeline.draw(self.order, map(self.order.picture, missing), self.batch_size)
            for done, drawn in enumerate(pictures, already + 1):
                _save(
                    drawn, folder.picture(drawn.picture.number), folder.picture(drawn.picture.number, LAYERS)
                )
                on_progress(done, len(mine))
            seconds = time.perf_counter() - started
            team.wait()
            if team.leads:
                if not all(folder.picture(number).exists() for number in self.order.numbers):
                    raise BoxpaintError(
                        f"Pictures are missing from {folder.path}. All machines must share it."
                    )
                if missing:
                    folder.note_speed(len(missing) * self.processes, seconds, pipeline.device_name)
                self.blocked = folder.finish(self.order, self.source)


def check_replaceable(file: Path, overwrite: bool) -> None:
    if file.exists() and not overwrite and read_record(file) is None:
        raise BoxpaintError(
            f"{file} exists and is not a picture of boxpaint's. Name another, or add --overwrite."
        )


def _save(drawn: "Drawn", path: Path, layers_path: Path) -> None:
    """The picture goes last, because a resumed job takes it as the sign that both are there."""
    if drawn.layers:
        drawn.layers.info = drawn.image.info
        save_picture(drawn.layers, layers_path)
    save_picture(drawn.image, path)
