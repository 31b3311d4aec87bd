"""A `generate` job: all checks first, and only then the network."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from boxpaint.checksums import check_replaceable
from boxpaint.errors import BoxpaintError
from boxpaint.jobs.folders import check_outside
from boxpaint.jobs.manifests import Manifest
from boxpaint.jobs.picture_folder import LAYERS, PictureFolder, manifest_of, new_folder, numbers_of
from boxpaint.jobs.sharing import shared_folder
from boxpaint.jobs.sources import LayoutSource
from boxpaint.launch import process_count, process_index
from boxpaint.models.folder import AnySource, ModelSource
from boxpaint.sampling.plan import GenerationPlan, Options
from boxpaint.sampling.record import save_picture

if TYPE_CHECKING:
    from boxpaint.pipeline import GeneratedPicture, Pipeline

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
        self.order = GenerationPlan(self.source.layouts, self.options, self.model.config)
        self.source.check(self.order.check)
        self.rank, self.processes = process_index(), process_count()
        # How many of the job's pictures a safety checker blocked, once it is written.
        self.blocked = 0
        self.notes: list[str] = []

    def write(self, out: Path | None, on_progress: Callable[[int, int], None]) -> Path:
        """`on_progress` gets how many of this process's pictures are done, and how many it has."""
        if out is None and self.processes > 1:
            raise BoxpaintError("Several processes need one folder to share. Name it with -o.")
        if out and out.suffix.lower() in OTHER_PICTURE_SUFFIXES:
            raise BoxpaintError(
                f"{out}: pictures are PNG files, which carry their layout. Name a .png or a folder."
            )
        if out and out.suffix.lower() == ".png":
            self._write_picture(out)
            return out
        if self.source.dataset and out:
            PictureFolder(out).check_outside(self.source.dataset)
        elif self.source.dataset:
            check_outside(self.source.dataset.places, Path.cwd())
        pipeline = self._load()
        folder = PictureFolder(out or new_folder())
        self._write_folder(pipeline, folder, on_progress)
        return folder.path

    def _load(self) -> "Pipeline":
        from boxpaint.pipeline import Pipeline

        pipeline = Pipeline(self.model, self.device, self.dtype)
        if not isinstance(self.model, ModelSource):
            self.source.check(partial(pipeline.check_captions, self.order))
        pipeline.check_options(self.order)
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
        if self.source.dataset:
            check_outside(self.source.dataset.places, path)
        check_picture_file(path, self.overwrite)
        if self.options.save_layers:
            check_replaceable(layers_path, "Move it away, or name another picture.")
        if self.rank == 0:
            (drawn,) = self._load().draw(
                self.order, map(self.order.picture, self.order.numbers), self.batch_size
            )
            _save(drawn, path, layers_path)
            self.blocked = int(drawn.blocked)

    def _manifest(self, pipeline: "Pipeline", folder: PictureFolder) -> Manifest:
        """A job from the first release goes on with the sampling defaults that it began with.

        That release stored no `protocol`, and took a trained model's defaults from `config.json` alone.
        """
        earlier = folder.manifest()
        stored = self.model.stored_config if isinstance(self.model, ModelSource) else None
        if stored and earlier and "protocol" not in earlier:
            order = replace(self.order, config=stored)
            manifest = manifest_of(order, self.source, pipeline)
            if not folder.differences(earlier, manifest):
                self.order = order
                return {key: value for key, value in manifest.items() if key != "protocol"}
        return manifest_of(self.order, self.source, pipeline)

    def _write_folder(
        self, pipeline: "Pipeline", folder: PictureFolder, on_progress: Callable[[int, int], None]
    ) -> None:
        def draw(numbers: Iterable[int]) -> Iterator["GeneratedPicture"]:
            return pipeline.draw(self.order, map(self.order.picture, numbers), self.batch_size)

        manifest = self._manifest(pipeline, folder)
        finish = partial(folder.finish, self.order, self.source)
        with shared_folder(folder.path, folder.subfolders) as team:
            if team.leads:
                manifest = folder.with_earlier_pictures(manifest)
                claim = folder.plan(manifest, self.overwrite, finish)
                if claim.replaces:
                    # Some jobs fail only once they draw, for want of memory. They must fail before deleting.
                    next(draw(self.order.numbers))
                folder.take(claim)
            team.wait()
            mine, started = team.share_of(self.order.numbers), time.perf_counter()
            again = self.options.only is not None
            missing = [number for number in mine if again or not folder.picture(number).exists()]
            on_progress(already := len(mine) - len(missing), len(mine))
            with folder.writing():
                for done, drawn in enumerate(draw(missing), already + 1):
                    number = drawn.picture.number
                    _save(drawn, folder.picture(number), folder.picture(number, LAYERS))
                    on_progress(done, len(mine))
                seconds = time.perf_counter() - started
                team.wait()
                if team.leads:
                    if not all(folder.picture(number).exists() for number in self.order.numbers):
                        raise BoxpaintError(
                            f"Pictures are missing from {folder.path}. All machines must share it."
                        )
                    if missing and not again:
                        folder.note_speed(len(missing) * self.processes, seconds, pipeline.device_name)
                    # After `--only`, the rest of a killed job may still be missing.
                    if all(folder.picture(number).exists() for number in numbers_of(manifest)):
                        self.blocked = finish(manifest)
        self.notes = folder.notes()


def check_picture_file(file: Path, overwrite: bool) -> None:
    """A user who names one file and adds `--overwrite` means that very file to be replaced."""
    if not overwrite:
        check_replaceable(file, "Name another file, or add --overwrite.")


def _save(drawn: "GeneratedPicture", path: Path, layers_path: Path) -> None:
    """The picture goes last, because a resumed job takes it as the sign that both are there."""
    if drawn.layers:
        drawn.layers.info = drawn.image.info
        save_picture(drawn.layers, layers_path)
    save_picture(drawn.image, path)
