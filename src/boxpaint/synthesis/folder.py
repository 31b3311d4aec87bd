"""The output folder of `synth`: a data set, and a hidden receipt for each finished picture. No torch."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

import msgspec
from PIL import Image

from boxpaint.checksums import seal
from boxpaint.datasets import Dataset, Sample
from boxpaint.datasets.photos import read_header
from boxpaint.datasets.writers import as_indices, write_coco, write_voc, write_yolo
from boxpaint.documents import yaml_text
from boxpaint.errors import BoxpaintError
from boxpaint.files import replacing, write_whole
from boxpaint.jobs.folders import Manifest, read_manifest
from boxpaint.jobs.output_folder import ANNOTATIONS, NUMBER, PREVIEW, OutputFolder
from boxpaint.jobs.picture_folder import PREVIEW_PICTURES, write_preview
from boxpaint.layout import Layout
from boxpaint.layout.image_file import NO_TURN
from boxpaint.sampling.record import save_picture

Format = Literal["coco", "yolo", "voc"]
SYNTH_FORMAT = 1
MANIFEST, RECEIPTS, DATA_YAML = "synth.json", ".receipts", "data.yaml"
JPEG = {"quality": 95, "subsampling": 0}
# A picture, a photo, or the labels or receipt of one: its folder, kind, number and suffix.
ITEM_NAME = re.compile(rf"(.+)/(synth|real|val)-({NUMBER})(\.png|\.jpg|\.txt|\.xml|\.json)")
# For each kind, the manifest's key that says how many there are.
COUNTS = {"synth": "pictures", "real": "real_photos", "val": "val_photos"}
# For each format, the files that list all the training pictures, and all the held-out ones.
TRAIN_LISTS = {"coco": ANNOTATIONS, "voc": "ImageSets/Main/train.txt"}
VAL_LISTS = {"coco": f"val/{ANNOTATIONS}", "voc": "ImageSets/Main/val.txt"}


class Receipt(msgspec.Struct):
    layout: dict[str, Any]
    # For each attempt that was dropped, its faults' labels.
    dropped: list[dict[str, list[str]]]
    # The training photo that was drawn into, by its place in the data.
    photo: int | None = None


class _JobKeys(msgspec.Struct):
    pictures: int
    format: Format
    merge: bool
    real_photos: int = 0
    val_photos: int = 0


class SynthFolder(OutputFolder):
    manifest_name, extras = MANIFEST, (PREVIEW, DATA_YAML)
    subfolders = (
        *(RECEIPTS, "images", "labels", "val", "val/images", "val/labels"),
        *("JPEGImages", "Annotations", "ImageSets/Main"),
    )
    descriptive = "format_version", "model", "merge", "classes", "held_out", *COUNTS.values()

    def __init__(self, path: Path, format: Format, photos: Dataset, held_out: Dataset) -> None:
        super().__init__(path)
        self.format, self.photos, self.held_out = format, photos, held_out

    def class_ids(self) -> dict[str, int]:
        """The class ids that the label files use."""
        return dict(as_indices(self.photos.classes) if self.format == "yolo" else self.photos.classes)

    def manifest(self) -> Manifest | None:
        manifest = read_manifest(self.path / MANIFEST, SYNTH_FORMAT, _JobKeys)
        if manifest is None or not _is_old(manifest):
            return manifest
        stems = {file.stem for file in (self.path / _folders(manifest["format"], "real")[0]).glob("real-*")}
        merged = next(number for number in count() if f"real-{number:06d}" not in stems)
        return manifest | {"real_photos": merged * manifest["merge"], "classes": self._old_class_ids()}

    def differences(self, earlier: Manifest, manifest: Manifest) -> list[str]:
        """A larger count, or real photos merged in, extends the job."""
        shrunk = [key for key in ("pictures", "merge") if manifest[key] < earlier[key]]
        return shrunk + super().differences(earlier, manifest)

    def writes(self, manifest: Manifest, name: str) -> bool:
        format = manifest["format"]
        if not (found := ITEM_NAME.fullmatch(name)):
            val_list = VAL_LISTS.get(format) if manifest.get("val_photos") else None
            return name in (PREVIEW, TRAIN_LISTS.get(format, DATA_YAML), val_list)
        folder, kind, number, suffix = found.groups()
        pictures, labels = _folders(format, kind)
        # A real photo that is a JPEG stays one.
        suffixes = {_suffix(format)} if kind == "synth" else {_suffix(format), ".jpg"}
        places = {(pictures, one) for one in suffixes} | {(RECEIPTS, ".json")}
        places |= {"yolo": {(labels, ".txt")}, "voc": {(labels, ".xml")}}.get(format, set())
        return (folder, suffix) in places and int(number) < manifest.get(COUNTS[kind], 0)

    def is_picture(self, name: str) -> bool:
        found = ITEM_NAME.fullmatch(name)
        return found is not None and found[2] == "synth" and found[4] in (".png", ".jpg")

    def is_outdated(self, earlier: Manifest, manifest: Manifest, name: str) -> bool:
        def differs(*keys: str) -> bool:
            return any(earlier.get(key) != manifest[key] for key in keys)

        holds_ids = name.endswith((ANNOTATIONS, DATA_YAML)) or "labels" in Path(name).parts
        if holds_ids and differs("classes"):
            return True
        if name in VAL_LISTS.values() or Path(name).name.startswith("val-"):
            return differs("held_out")
        if Path(name).name.startswith("real-"):
            return differs("real_photos")
        return name in TRAIN_LISTS.values() and differs("pictures", "real_photos")

    def is_trusted(self, name: str) -> bool:
        if name == DATA_YAML:
            names = list(self.photos.classes)
            written = yaml_text({"train": "images", "val": "images", "nc": len(names), "names": names})
            return (self.path / name).read_bytes() == written.encode()
        return name == PREVIEW or (self.is_picture(name) and name.endswith(".jpg"))

    def check_free(self) -> None:
        """Other files would become part of the new data set."""
        if self.manifest() is None and (held := next(self.path.glob("[!.]*"), None)):
            raise BoxpaintError(
                f"{held} is not from a synth job, and stays as it is. Name a new or empty folder."
            )

    def has(self, number: int) -> bool:
        """A picture whose receipt is damaged counts as missing, and so is made again."""
        try:
            self.receipt(number)
        except (FileNotFoundError, msgspec.DecodeError):
            return False
        return self._picture(number).exists()

    def save(
        self,
        number: int,
        image: Image.Image,
        labels: Layout,
        dropped: list[dict[str, list[str]]],
        photo: int | None,
    ) -> None:
        """The receipt goes last."""
        if self.format == "voc":
            with replacing(self._picture(number)) as file:
                image.save(file, "JPEG", **JPEG)
                seal(file)
        else:
            save_picture(image, self._picture(number))
        write_whole(
            self._receipt(number),
            json.dumps({"layout": labels.to_dict(), "dropped": dropped, "photo": photo}),
        )

    def receipt(self, number: int) -> Receipt:
        return msgspec.json.decode(self._receipt(number).read_bytes(), type=Receipt)

    def finish(self, manifest: Manifest) -> None:
        """Labels are written last, so that a folder that has them has all of its pictures."""
        pictures = manifest["pictures"]
        real: Iterable[Sample] = self.photos
        held_out: Iterable[Sample] = self.held_out
        classes: Mapping[str, int] = self.photos.classes
        if _is_old(manifest):
            # What those versions wrote, so that a dry run can tell which of their files are unchanged.
            real = (replace(sample, crowds=(), details={}) for sample in self.photos.as_listed())
            held_out, classes = (), manifest["classes"]
        if not all(map(self.has, range(pictures))):
            return
        previewed = map(self._made, range(min(pictures, PREVIEW_PICTURES)))
        write_preview(self.path, ((sample.open_image(), sample.layout) for sample in previewed))
        merged = self._copied(real if manifest["merge"] else (), "real", pictures)
        train = chain(map(self._made, range(pictures)), merged)
        val = self._copied(held_out, "val", pictures + manifest["real_photos"])
        if self.format == "coco":
            if held_out:
                write_coco(self.path / VAL_LISTS["coco"], val, classes, lambda _: {"synthetic": False})
            write_coco(self.path / ANNOTATIONS, train, classes, lambda place: {"synthetic": place < pictures})
        else:
            (write_yolo if self.format == "yolo" else write_voc)(self.path, chain(train, val), classes)

    def _made(self, number: int) -> Sample:
        receipt = self.receipt(number)
        layout = Layout.checked(receipt.layout, self._receipt(number))
        sample = Sample(image_path=self._picture(number), layout=layout, image_id=number, split="train")
        if receipt.photo is None:
            return sample
        real = self.photos[receipt.photo]
        return replace(sample, crowds=real.crowds, details=real.details)

    def _copied(self, real: Iterable[Sample], kind: str, first_id: int) -> Iterator[Sample]:
        """Trainers differ on EXIF rotation and on formats, so only an upright JPEG is copied as it is."""
        for number, sample in enumerate(real):
            header, suffix = read_header(str(sample.image_path)), Path(str(sample.image_path)).suffix.lower()
            plain = header is not None and header.turn == NO_TURN and suffix in (".jpg", ".jpeg")
            path = self._picture(number, kind)
            with replacing(path := path.with_suffix(".jpg") if plain else path) as file:
                if plain and sample.image_path:
                    with sample.image_path.open("rb") as photo:
                        shutil.copyfileobj(photo, file)
                else:
                    sample.open_image().save(file, "JPEG" if self.format == "voc" else "PNG", **JPEG)
            split = "val" if kind == "val" else "train"
            yield replace(sample, image_path=path, image_id=first_id + number, split=split)

    def _old_class_ids(self) -> dict[str, int]:
        classes = self.photos.classes
        return {name: index for index, name in enumerate(classes)} if self.format == "yolo" else dict(classes)

    def _picture(self, number: int, kind: str = "synth") -> Path:
        return self.path / _folders(self.format, kind)[0] / f"{kind}-{number:06d}{_suffix(self.format)}"

    def _receipt(self, number: int) -> Path:
        return self.path / RECEIPTS / f"synth-{number:06d}.json"


def _is_old(manifest: Manifest) -> bool:
    """Whether the job is from a version that wrote no held-out photos, and stored no class ids."""
    return "held_out" not in manifest


def _folders(format: str, kind: str) -> tuple[str, str]:
    """The folders of pictures and of label files. Trainers read all of `images/`, so `val` is outside."""
    if format == "voc":
        return "JPEGImages", "Annotations"
    return ("val/images", "val/labels") if kind == "val" else ("images", "labels")


def _suffix(format: str) -> str:
    return ".jpg" if format == "voc" else ".png"
