"""A `generate` job. All checks come before the network is loaded."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boxpaint.checksums import check_replaceable
from boxpaint.errors import BoxpaintError
from boxpaint.jobs.folders import Manifest, check_outside
from boxpaint.jobs.picture_folder import LAYERS, PictureFolder, manifest_of, new_folder, numbers_of
from boxpaint.jobs.runner import Job, run_job
from boxpaint.jobs.sources import LayoutSource
from boxpaint.keywords import OnProgress
from boxpaint.launch import process_count, process_index
from boxpaint.models.interface import ModelSource
from boxpaint.sampling.plan import GenerationPlan
from boxpaint.sampling.record import save_picture

if TYPE_CHECKING:
    from boxpaint.pipeline import GeneratedPicture

OTHER_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")


class Generation(Job["GeneratedPicture"]):
    def __init__(self, source: LayoutSource, model: ModelSource, options: Mapping[str, Any]) -> None:
        """`options` are those of `boxpaint generate`."""
        if source.dataset and not model.spec.follows_masks and options.get("layered") is None:
            # COCO has an outline for every object, and such a model was trained and scored on their boxes.
            source = source.without_outlines()
        self.source, self.model, self.options = source, model, options
        self.plan = GenerationPlan(source.layouts, options, model.spec)
        source.check(self.plan.check)
        self.numbers, self.remakes = self.plan.numbers, options.get("only") is not None
        # Once the job is written: how many pictures a safety checker blocked, and notes for the user.
        self.blocked = 0
        self.notes: list[str] = []

    def write(self, out: Path | None, on_progress: OnProgress) -> Path:
        """Into a .png file or a folder, by default a new one. Returns its path."""
        if out is None and process_count() > 1:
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
        self._load_pipeline()
        self.folder = PictureFolder(out or new_folder())
        # Every process must draw with the same settings, so each of them looks at the folder.
        self.is_from_first_release = self._keep_first_release_defaults()
        run_job(self, self.folder, bool(self.options.get("overwrite")), on_progress)
        self.notes = self.folder.notes()
        return self.folder.path

    def manifest(self) -> Manifest:
        manifest = manifest_of(self.plan, self.source, self.pipeline)
        if self.is_from_first_release:
            del manifest["protocol"]
        return self.folder.with_earlier_pictures(manifest)

    def make(self, numbers: Sequence[int]) -> Iterator["GeneratedPicture"]:
        return self.pipeline.draw(self.plan, map(self.plan.picture, numbers))

    def save(self, item: "GeneratedPicture") -> None:
        _save(item, self.folder.picture(item.number), self.folder.picture(item.number, LAYERS))

    def note_speed(self, pictures: int, seconds: float) -> None:
        from boxpaint.devices import device_name

        self.folder.note_speed(pictures, seconds, device_name(self.pipeline.model.device))

    def finish(self, manifest: Manifest) -> None:
        # After `--only`, the rest of a killed job may still be missing.
        if all(map(self.folder.has, numbers_of(manifest))):
            self.blocked = self.folder.finish(self.plan, self.source, manifest)

    def _load_pipeline(self) -> None:
        from boxpaint.pipeline import Pipeline

        self.pipeline = Pipeline(self.model, self.options.get("device"), self.options.get("dtype"))
        if self.model.spec.reads_text:
            self.source.check(partial(self.pipeline.check_captions, self.plan))
        self.pipeline.check_options(self.plan)
        if self.source.dataset:
            views, n = self.pipeline.model.views_of(self.source.dataset), self.plan.options["n"]
            self.plan.source_view = lambda number: views[number // n]

    def _write_picture(self, path: Path) -> None:
        if len(self.numbers) > 1:
            raise BoxpaintError(
                f"{path} takes one picture, not {len(self.numbers)}. Name a folder, or add --only."
            )
        layers_path = path.with_suffix(".layers.png")
        if self.source.dataset:
            check_outside(self.source.dataset.places, path)
        check_picture_file(path, bool(self.options.get("overwrite")))
        if self.plan.options["save_layers"]:
            check_replaceable(layers_path, "Move it away, or name another picture.")
        if process_index() == 0:
            self._load_pipeline()
            (picture,) = self.make(self.numbers)
            _save(picture, path, layers_path)
            self.blocked = int(picture.blocked)

    def _keep_first_release_defaults(self) -> bool:
        """Whether the folder holds this job from the first release. If so, it keeps its sampling defaults.

        That release stored no `protocol`, and took a trained model's defaults from `config.json` alone.
        """
        earlier = self.folder.manifest()
        if not (self.model.stored_spec and earlier) or "protocol" in earlier:
            return False
        plan = GenerationPlan(self.source.layouts, self.options, self.model.stored_spec)
        if self.folder.differences(earlier, manifest_of(plan, self.source, self.pipeline)):
            return False
        self.plan, plan.source_view = plan, self.plan.source_view
        return True


def check_picture_file(file: Path, overwrite: bool) -> None:
    """A user who names one file and adds `--overwrite` means that very file to be replaced."""
    if not overwrite:
        check_replaceable(file, "Name another file, or add --overwrite.")


def _save(picture: "GeneratedPicture", path: Path, layers_path: Path) -> None:
    """The picture goes last, because a resumed job takes it as the sign that both files are there."""
    if picture.layers:
        picture.layers.info = picture.image.info
        save_picture(picture.layers, layers_path)
    save_picture(picture.image, path)
