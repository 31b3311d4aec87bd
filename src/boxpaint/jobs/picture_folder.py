"""The output folder of `generate`. No torch."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from boxpaint.datasets import Sample
from boxpaint.datasets.photos import open_photo
from boxpaint.datasets.writers import write_coco
from boxpaint.errors import BoxpaintError
from boxpaint.files import replacing, write_whole
from boxpaint.jobs.manifests import check_same_job, read_manifest, write_manifest
from boxpaint.jobs.sources import LayoutSource
from boxpaint.launch import process_count
from boxpaint.layout import Layout, label_key
from boxpaint.layout.drawing import draw_layout, fit, sheet
from boxpaint.models.config import ModelConfig
from boxpaint.rendering.orders import Order
from boxpaint.rendering.record import read_record

if TYPE_CHECKING:
    from boxpaint.rendering.pipeline import Pipeline

JOB_FORMAT = 1
MANIFEST, ANNOTATIONS, PREVIEW = "job.json", "annotations.json", "preview.png"
REPORT, REPORT_MARK = "report.html", '<meta name="generator" content="boxpaint eval">'
# Apart from the manifest, which is the same for every run of a job.
SPEED = ".speed.json"
IMAGES, LAYERS = "images", "layers"
PREVIEW_PICTURES, PREVIEW_COLUMNS, PREVIEW_SIDE = 16, 4, 320
# What describes a job without deciding its pictures.
DESCRIPTIVE = ("format_version", "model", "splits", "protocol")


def manifest_of(order: Order, source: LayoutSource, pipeline: "Pipeline") -> dict[str, Any]:
    layouts = hashlib.sha256()
    for layout in order.layouts:
        layouts.update(json.dumps(layout.to_dict(), sort_keys=True).encode())
    options = order.options.model_dump(mode="json", include={"n", "size", "only", "negative", "save_layers"})
    return {
        "format_version": JOB_FORMAT,
        "model": pipeline.name,
        "weights": pipeline.digest,
        "layouts": layouts.hexdigest(),
        "splits": source.dataset.splits if source.dataset else {},
        "protocol": source.protocol,
        "pictures": len(order.numbers),
        **options,
        **order.settings(),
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


@dataclass(frozen=True)
class PictureFolder:
    path: Path

    def picture(self, number: int, kind: str = IMAGES) -> Path:
        return self.path / kind / f"{number:06d}.png"

    def claim(self, manifest: dict[str, Any], overwrite: bool) -> None:
        """Leaves the folder with no pictures but this job's own."""
        earlier = read_manifest(self.path / MANIFEST, JOB_FORMAT)
        if earlier and not overwrite:
            check_same_job(self.path, earlier, manifest, DESCRIPTIVE)
            return
        files = (path for kind in (IMAGES, LAYERS) for path in (self.path / kind).glob("*.png"))
        pictures = [path for path in files if path.stem.isdigit()]
        summaries = [self.path / ANNOTATIONS, self.path / PREVIEW]
        if earlier:
            foreign = [path for path in pictures if read_record(path) is None]
        else:
            foreign = [path for path in (*pictures, *summaries, self.path / MANIFEST) if path.exists()]
        if foreign:
            raise BoxpaintError(
                f"{foreign[0]} is not from a job in this folder, and stays as it is. Name another folder."
            )
        for path in (*summaries, *pictures, self.path / SPEED):
            path.unlink(missing_ok=True)
        if is_report(self.path / REPORT):
            (self.path / REPORT).unlink()
        write_manifest(self.path / MANIFEST, manifest)

    def note_speed(self, pictures: int, seconds: float, device: str) -> None:
        """Of the last run that drew any, for `eval`'s protocol."""
        speed = {
            "pictures_per_second": round(pictures / seconds, 3),
            "device": device,
            "processes": process_count(),
        }
        write_whole(self.path / SPEED, json.dumps(speed))

    def finish(self, order: Order, source: LayoutSource) -> int:
        """Labels are written last, so that a folder that has them has all of its pictures.

        Returns how many pictures a safety checker blocked. The labels leave those out.
        """
        kept: Sequence[int] = order.numbers
        if not isinstance(order.config, ModelConfig):
            kept = [number for number in kept if not (read_record(self.picture(number)) or {}).get("blocked")]

        def previewed(number: int) -> tuple[Image.Image, Layout]:
            labels = order.labels(number) if number in kept[:PREVIEW_PICTURES] else Layout(objects=[])
            return open_photo(self.picture(number)), labels

        write_preview(self.path, map(previewed, order.numbers[:PREVIEW_PICTURES]))

        def origin(position: int) -> dict[str, int]:
            layout_index, sample_index = divmod(kept[position], order.options.n)
            source_id = source.dataset.entries[layout_index].id if source.dataset else layout_index
            return {"source_image_id": source_id, "sample_index": sample_index}

        samples = (Sample(image_path=self.picture(n), layout=order.labels(n), image_id=n) for n in kept)
        write_coco(self.path / ANNOTATIONS, samples, _classes(order, source), origin)
        return len(order.numbers) - len(kept)


def write_preview(folder: Path, pictures: Iterable[tuple[Image.Image, Layout]]) -> None:
    boxed = [draw_layout(labels, fit(image.size, PREVIEW_SIDE), image) for image, labels in pictures]
    with replacing(folder / PREVIEW) as file:
        sheet(boxed, PREVIEW_COLUMNS).save(file, "PNG", compress_level=1)


def is_report(path: Path) -> bool:
    """Whether `eval` wrote this file."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return REPORT_MARK.encode() in file.read(512)


def _classes(order: Order, source: LayoutSource) -> dict[str, int]:
    """The data set's, else the model's, else the layouts' labels in alphabetical order."""
    if source.dataset:
        return source.dataset.classes
    if isinstance(order.config, ModelConfig):
        return order.config.classes
    labels = {label_key(item.label): item.label for layout in order.layouts for item in layout.objects}
    return {labels[key]: number for number, key in enumerate(sorted(labels), 1)}
