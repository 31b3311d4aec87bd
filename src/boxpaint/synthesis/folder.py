"""The output folder of `synth`: a data set, and a hidden receipt for each finished picture. No torch."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from PIL import Image

from boxpaint.datasets import Dataset, Sample
from boxpaint.datasets.photos import read_header
from boxpaint.datasets.writers import write_coco, write_voc, write_yolo
from boxpaint.errors import BoxpaintError
from boxpaint.files import replacing, write_whole
from boxpaint.jobs.manifests import check_same_job, read_manifest, write_manifest
from boxpaint.jobs.picture_folder import ANNOTATIONS, PREVIEW, PREVIEW_PICTURES, write_preview
from boxpaint.layout import Layout
from boxpaint.layout.image_file import NO_TURN
from boxpaint.rendering.record import save_picture

Format = Literal["coco", "yolo", "voc"]
SYNTH_FORMAT = 1
MANIFEST, RECEIPTS = "synth.json", ".receipts"
SUBFOLDERS = RECEIPTS, "images", "labels", "JPEGImages", "Annotations"
SUMMARIES = ANNOTATIONS, PREVIEW, "data.yaml", "ImageSets/Main/train.txt"
# What may change while the pictures so far stay good.
DESCRIPTIVE = "format_version", "model", "pictures", "merge"
JPEG = {"quality": 95, "subsampling": 0}


@dataclass(frozen=True)
class SynthFolder:
    path: Path
    format: Format

    def claim(self, manifest: dict[str, Any], overwrite: bool) -> None:
        """A larger count, or real photos merged in, extends the job."""
        earlier = read_manifest(self.path / MANIFEST, SYNTH_FORMAT)
        if earlier is None and (held := next(self.path.glob("[!.]*"), None)):
            raise BoxpaintError(
                f"{held} is not from a synth job, and stays as it is. Name a new or empty folder."
            )
        if earlier and not overwrite:
            shrunk = [key for key in ("pictures", "merge") if manifest[key] < earlier.get(key, 0)]
            check_same_job(self.path, earlier, manifest, set(DESCRIPTIVE) - set(shrunk))
        for name in SUMMARIES if earlier != manifest or overwrite else ():
            (self.path / name).unlink(missing_ok=True)
        for name in SUBFOLDERS if overwrite else ():
            for file in (self.path / name).glob("*"):
                if re.fullmatch(r"(synth|real)-\d{6,}", file.stem):
                    file.unlink()
        write_manifest(self.path / MANIFEST, manifest)

    def has(self, number: int) -> bool:
        return self._receipt(number).exists() and self._picture(number).exists()

    def save(
        self, number: int, image: Image.Image, labels: Layout, dropped: list[dict[str, list[str]]]
    ) -> None:
        """The receipt goes last."""
        if self.format == "voc":
            with replacing(self._picture(number)) as file:
                image.save(file, "JPEG", **JPEG)
        else:
            save_picture(image, self._picture(number))
        write_whole(self._receipt(number), json.dumps({"layout": labels.to_dict(), "dropped": dropped}))

    def receipts(self, count: int) -> Iterator[dict[str, Any]]:
        return (json.loads(self._receipt(number).read_bytes()) for number in range(count))

    def finish(self, count: int, classes: Mapping[str, int], real: Dataset | None) -> None:
        """Labels are written last, so that a folder that has them has all of its pictures."""

        def made(count: int) -> Iterator[Sample]:
            for number, receipt in enumerate(self.receipts(count)):
                layout = Layout(**receipt["layout"])
                yield Sample(image_path=self._picture(number), layout=layout, image_id=number, split="train")

        write_preview(
            self.path, ((sample.open_image(), sample.layout) for sample in made(min(count, PREVIEW_PICTURES)))
        )
        samples = chain(made(count), self._copied(real or (), count))
        if self.format == "coco":
            write_coco(
                self.path / ANNOTATIONS, samples, classes, lambda position: {"synthetic": position < count}
            )
        else:
            (write_yolo if self.format == "yolo" else write_voc)(self.path, samples, classes)

    def _copied(self, real: Iterable[Sample], first_id: int) -> Iterator[Sample]:
        """Trainers differ on EXIF rotation and on formats, so only an upright JPEG is copied as it is."""
        for number, sample in enumerate(real):
            header, suffix = read_header(str(sample.image_path)), Path(str(sample.image_path)).suffix.lower()
            plain = header is not None and header.turn == NO_TURN and suffix in (".jpg", ".jpeg")
            path = self._picture(number, "real")
            with replacing(path := path.with_suffix(".jpg") if plain else path) as file:
                if plain and sample.image_path:
                    with sample.image_path.open("rb") as photo:
                        shutil.copyfileobj(photo, file)
                else:
                    sample.open_image().save(file, "JPEG" if self.format == "voc" else "PNG", **JPEG)
            yield replace(sample, image_path=path, image_id=first_id + number, split="train")

    def _picture(self, number: int, kind: str = "synth") -> Path:
        folder, suffix = ("JPEGImages", "jpg") if self.format == "voc" else ("images", "png")
        return self.path / folder / f"{kind}-{number:06d}.{suffix}"

    def _receipt(self, number: int) -> Path:
        return self.path / RECEIPTS / f"synth-{number:06d}.json"
