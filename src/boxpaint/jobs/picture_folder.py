"""The output folder of `generate`. No torch."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from PIL import Image

from boxpaint.datasets import Sample
from boxpaint.datasets.photos import open_photo
from boxpaint.datasets.writers import write_coco
from boxpaint.errors import BoxpaintError
from boxpaint.files import write_whole
from boxpaint.jobs.folders import Manifest, read_manifest
from boxpaint.jobs.output_folder import ANNOTATIONS, NUMBER, PREVIEW, OutputFolder
from boxpaint.jobs.sources import LayoutSource
from boxpaint.launch import process_count
from boxpaint.layout import Layout, label_key
from boxpaint.layout.drawing import draw_layout, fit, sheet
from boxpaint.sampling.plan import GenerationPlan
from boxpaint.sampling.record import read_record, save_picture

if TYPE_CHECKING:
    from boxpaint.pipeline import Pipeline

JOB_FORMAT = 1
MANIFEST = "job.json"
REPORT, REPORT_MARK = "report.html", '<meta name="generator" content="boxpaint">'
# The speed has its own file, so that the manifest is the same for every run of a job.
SPEED = ".speed.json"
IMAGES, LAYERS = "images", "layers"
PREVIEW_PICTURES, PREVIEW_COLUMNS, PREVIEW_SIDE = 16, 4, 320
PICTURE_NAME = re.compile(rf"({IMAGES}|{LAYERS})/({NUMBER})\.png")


def manifest_of(plan: GenerationPlan, source: LayoutSource, pipeline: "Pipeline") -> dict[str, Any]:
    layouts = hashlib.sha256()
    for layout in plan.layouts:
        layouts.update(json.dumps(layout.to_dict(), sort_keys=True).encode())
    options = {key: plan.options.get(key) for key in ("n", "size", "negative", "save_layers", "only")}
    return {
        "format_version": JOB_FORMAT,
        "model": pipeline.name,
        "weights": pipeline.digest,
        "layouts": layouts.hexdigest(),
        "splits": source.dataset.splits if source.dataset else {},
        "protocol": source.protocol,
        "pictures": len(plan.numbers),
        **json.loads(json.dumps(options)),
        **plan.settings(),
        "dtype": pipeline.precision,
    }


def new_folder() -> Path:
    """Makes the first free `boxpaint-N` here."""
    for number in count(1):
        try:
            (folder := Path(f"boxpaint-{number}")).mkdir()
            break
        except FileExistsError:
            continue
    return folder


def numbers_of(manifest: Manifest) -> Sequence[int]:
    """The pictures of a folder: the whole job's, or those that were asked for with `--only`."""
    only = manifest.get("only")
    return range(manifest["pictures"]) if only is None else only if isinstance(only, list) else [only]


class _JobKeys(msgspec.Struct):
    n: Annotated[int, msgspec.Meta(ge=1)]
    pictures: Annotated[int, msgspec.Meta(ge=1)]
    only: int | list[int] | None = None
    splits: dict[str, int] = {}
    protocol: str | None = None


class _Speed(msgspec.Struct):
    pictures_per_second: float
    device: str
    processes: int


class PictureFolder(OutputFolder):
    manifest_name, subfolders, extras = MANIFEST, (IMAGES, LAYERS), (PREVIEW, REPORT)
    # `n` and the layouts decide how many pictures the whole job has.
    descriptive = "format_version", "model", "splits", "protocol", "only", "pictures"

    def picture(self, number: int, kind: str = IMAGES) -> Path:
        return self.path / kind / f"{number:06d}.png"

    def has(self, number: int) -> bool:
        return self.picture(number).exists()

    def manifest(self) -> Manifest | None:
        return read_manifest(self.path / MANIFEST, JOB_FORMAT, _JobKeys)

    def writes(self, manifest: Manifest, name: str) -> bool:
        if found := PICTURE_NAME.fullmatch(name):
            is_wanted = found[1] == IMAGES or bool(manifest.get("save_layers"))
            return is_wanted and int(found[2]) in numbers_of(manifest)
        return name in (ANNOTATIONS, PREVIEW, SPEED)

    def is_picture(self, name: str) -> bool:
        return PICTURE_NAME.fullmatch(name) is not None

    def is_outdated(self, earlier: Manifest, manifest: Manifest, name: str) -> bool:
        return name == ANNOTATIONS and manifest["pictures"] != earlier["pictures"]

    def with_earlier_pictures(self, manifest: Manifest) -> Manifest:
        """A job with `--only` joins the pictures that the folder has, and never deletes them."""
        earlier, only = self.manifest(), manifest["only"]
        if earlier is None or only is None:
            return manifest
        if differences := self.differences(earlier, manifest):
            if earlier["pictures"] == 1:
                return manifest
            raise BoxpaintError(
                f"{self.path} holds another job, which differs in: {', '.join(differences)}."
                " Repeat that job's command with --only, or name a .png file with -o."
            )
        if only in numbers_of(earlier):
            return manifest | {"only": earlier.get("only"), "pictures": earlier["pictures"]}
        numbers = sorted([*numbers_of(earlier), only])
        return manifest | {"only": numbers, "pictures": len(numbers)}

    def speed(self) -> dict[str, Any] | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.structs.asdict(msgspec.json.decode((self.path / SPEED).read_bytes(), type=_Speed))
        return None

    def note_speed(self, pictures: int, seconds: float, device: str) -> None:
        """Stores the speed of the last run that drew any picture. `eval` reports it."""
        speed = _Speed(round(pictures / seconds, 3), device, process_count())
        write_whole(self.path / SPEED, msgspec.json.encode(speed))

    def finish(self, plan: GenerationPlan, source: LayoutSource, manifest: Manifest) -> int:
        """Labels are written last, so that a folder that has them has all of its pictures.

        Returns how many pictures a safety checker blocked. The labels leave those out.
        """
        kept = numbers = numbers_of(manifest)
        if plan.spec.may_block:
            kept = [number for number in kept if not (read_record(self.picture(number)) or {}).get("blocked")]

        def previewed(number: int) -> tuple[Image.Image, Layout]:
            labels = plan.labels(number) if number in kept[:PREVIEW_PICTURES] else Layout(objects=[])
            return open_photo(self.picture(number)), labels

        write_preview(self.path, map(previewed, numbers[:PREVIEW_PICTURES]))

        def origin(position: int) -> dict[str, int]:
            layout_index, sample_index = divmod(kept[position], plan.options["n"])
            source_id = source.dataset.entries[layout_index].id if source.dataset else layout_index
            return {"source_image_id": source_id, "sample_index": sample_index}

        samples = (Sample(image_path=self.picture(n), layout=plan.labels(n), image_id=n) for n in kept)
        write_coco(self.path / ANNOTATIONS, samples, _classes(plan, source), origin)
        return len(numbers) - len(kept)


def write_preview(folder: Path, pictures: Iterable[tuple[Image.Image, Layout]]) -> None:
    boxed = [draw_layout(labels, fit(image.size, PREVIEW_SIDE), image) for image, labels in pictures]
    save_picture(sheet(boxed, PREVIEW_COLUMNS), folder / PREVIEW)


def _classes(plan: GenerationPlan, source: LayoutSource) -> dict[str, int]:
    """The data set's, else the model's, else the layouts' labels in alphabetical order."""
    if source.dataset:
        return source.dataset.classes
    if plan.spec.classes is not None:
        return dict(plan.spec.classes)
    labels = {label_key(item.label): item.label for layout in plan.layouts for item in layout.objects}
    return {labels[key]: number for number, key in enumerate(sorted(labels), 1)}
