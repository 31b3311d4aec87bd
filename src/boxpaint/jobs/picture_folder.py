"""The output folder of `generate`. No torch."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from boxpaint.datasets import Sample
from boxpaint.datasets.writers import write_coco
from boxpaint.documents import read_document
from boxpaint.errors import BoxpaintError
from boxpaint.files import replacing, write_whole
from boxpaint.jobs.sources import LayoutSource
from boxpaint.layout import Layout, label_key
from boxpaint.layout.drawing import draw_layout, fit, sheet
from boxpaint.models.config import ModelConfig, check_format_version
from boxpaint.rendering.orders import Order
from boxpaint.rendering.record import read_record

if TYPE_CHECKING:
    from boxpaint.rendering.pipeline import Pipeline

JOB_FORMAT = 1
MANIFEST, ANNOTATIONS, PREVIEW = "job.json", "annotations.json", "preview.png"
IMAGES, LAYERS = "images", "layers"
PREVIEW_PICTURES, PREVIEW_COLUMNS, PREVIEW_SIDE = 16, 4, 320
# What describes a job without deciding its pictures.
DESCRIPTIVE = ("format_version", "model", "splits")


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
        earlier = self._earlier_manifest()
        changed = earlier and [
            key for key in manifest if key not in DESCRIPTIVE and earlier.get(key) != manifest[key]
        ]
        if earlier and not overwrite:
            if changed:
                raise BoxpaintError(
                    f"{self.path} holds another job, which differs in: {', '.join(changed)}."
                    " Name another folder, or add --overwrite."
                )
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
        for path in (*summaries, *pictures):
            path.unlink(missing_ok=True)
        write_whole(self.path / MANIFEST, json.dumps(manifest, indent=2) + "\n")

    def _earlier_manifest(self) -> dict[str, Any] | None:
        file = self.path / MANIFEST
        manifest = read_document(file) if file.exists() else None
        if not (isinstance(manifest, dict) and {"format_version", "weights"} <= manifest.keys()):
            return None
        try:
            return dict(check_format_version(manifest, JOB_FORMAT))
        except ValueError as error:
            raise BoxpaintError(f"{file}: {error}") from None

    def finish(self, order: Order, source: LayoutSource) -> int:
        """Labels are written last, so that a folder that has them has all of its pictures.

        Returns how many pictures a safety checker blocked. The labels leave those out.
        """
        kept: Sequence[int] = order.numbers
        if not isinstance(order.config, ModelConfig):
            kept = [number for number in kept if not (read_record(self.picture(number)) or {}).get("blocked")]
        previews = []
        for number in order.numbers[:PREVIEW_PICTURES]:
            with Image.open(self.picture(number)) as image:
                labels = order.labels(number) if number in kept[:PREVIEW_PICTURES] else Layout(objects=[])
                previews.append(draw_layout(labels, fit(image.size, PREVIEW_SIDE), image))
        with replacing(self.path / PREVIEW) as file:
            sheet(previews, PREVIEW_COLUMNS).save(file, "PNG", compress_level=1)

        def origin(position: int) -> dict[str, int]:
            layout_index, sample_index = divmod(kept[position], order.options.n)
            source_id = source.dataset.entries[layout_index].id if source.dataset else layout_index
            return {"source_image_id": source_id, "sample_index": sample_index}

        samples = (Sample(image_path=self.picture(n), layout=order.labels(n), image_id=n) for n in kept)
        write_coco(self.path / ANNOTATIONS, samples, _classes(order, source), origin)
        return len(order.numbers) - len(kept)


def _classes(order: Order, source: LayoutSource) -> dict[str, int]:
    """The data set's, else the model's, else the layouts' labels in alphabetical order."""
    if source.dataset:
        return source.dataset.classes
    if isinstance(order.config, ModelConfig):
        return order.config.classes
    labels = {label_key(item.label): item.label for layout in order.layouts for item in layout.objects}
    return {labels[key]: number for number, key in enumerate(sorted(labels), 1)}
