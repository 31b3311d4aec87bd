"""A `generate` job: all checks first, and only then the network."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from boxpaint.errors import BoxpaintError
from boxpaint.jobs.folders import check_outside, locked
from boxpaint.jobs.picture_folder import IMAGES, PictureFolder, manifest_of, new_folder
from boxpaint.jobs.sources import LayoutSource
from boxpaint.launch import process_count, process_index
from boxpaint.models.folder import ModelSource
from boxpaint.rendering.orders import Options, Order
from boxpaint.rendering.record import read_record, save_picture

if TYPE_CHECKING:
    from boxpaint.rendering.pipeline import Pipeline

OTHER_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")


@dataclass
class Generation:
    source: LayoutSource
    model: ModelSource
    options: Options
    device: str | None = None
    dtype: str = "float32"
    batch_size: int | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        self.order = Order(self.source.layouts, self.options, self.model.config)
        self.source.check(self.model.config)
        self.rank, self.processes = process_index(), process_count()

    @property
    def ignores_outlines(self) -> bool:
        objects = (item for layout in self.source.layouts for item in layout.objects)
        return not self.model.config.network.masks and any(item.polygon or item.mask for item in objects)

    def write(self, out: Path | None, on_progress: Callable[[int, int], None]) -> Path:
        """`on_progress` gets how many of this process's pictures are done, and how many it has."""
        if out is None:
            if self.processes > 1:
                raise BoxpaintError("Several processes need one folder to share. Name it with -o.")
        elif out.suffix.lower() in OTHER_PICTURE_SUFFIXES:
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

        return Pipeline(self.model, self.device, self.dtype)

    def _write_picture(self, path: Path) -> None:
        if len(self.order.numbers) > 1:
            raise BoxpaintError(
                f"{path} takes one picture, not {len(self.order.numbers)}. Name a folder, or add --only."
            )
        if path.exists() and not self.overwrite and read_record(path) is None:
            raise BoxpaintError(
                f"{path} exists and is not a picture of boxpaint's. Name another, or add --overwrite."
            )
        if self.rank == 0:
            ((_, image),) = self._load().draw(self.order, self.order.numbers)
            save_picture(image, path)

    def _write_folder(
        self, pipeline: "Pipeline", folder: PictureFolder, on_progress: Callable[[int, int], None]
    ) -> None:
        with self._meeting() as wait_for_all, ExitStack() as stack:
            if self.rank == 0:
                stack.enter_context(locked(folder.path, IMAGES))
                folder.claim(manifest_of(self.order, self.source, self.model, self.dtype), self.overwrite)
            wait_for_all()
            mine = self.order.numbers[self.rank :: self.processes]
            missing = [number for number in mine if not folder.picture(number).exists()]
            on_progress(already := len(mine) - len(missing), len(mine))
            for done, (picture, image) in enumerate(
                pipeline.draw(self.order, missing, self.batch_size), already + 1
            ):
                save_picture(image, folder.picture(picture.number))
                on_progress(done, len(mine))
            wait_for_all()
            if self.rank == 0:
                if not all(folder.picture(number).exists() for number in self.order.numbers):
                    raise BoxpaintError(
                        f"Pictures are missing from {folder.path}. All machines must share it."
                    )
                folder.finish(self.order, self.source)

    @contextmanager
    def _meeting(self) -> Iterator[Callable[[], None]]:
        """Gives a function that waits for the other processes of a launch."""
        if self.processes == 1:
            yield lambda: None
            return
        from datetime import timedelta

        from accelerate import PartialState

        # On the CPU whatever the device: a process whose pictures were all there may wait for hours.
        state = PartialState(cpu=True, timeout=timedelta(days=30))
        try:
            yield state.wait_for_everyone
        finally:
            state.destroy_process_group()
