"""The two sets that `eval` compares: generated pictures and real photos. No torch."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

from boxpaint.datasets import Data, Dataset, Sample, read_dataset
from boxpaint.datasets.photos import decodes
from boxpaint.errors import BoxpaintError
from boxpaint.jobs.output_folder import PREVIEW
from boxpaint.jobs.picture_folder import IMAGES, PictureFolder
from boxpaint.layout import Layout, LayoutObject
from boxpaint.layout.image_file import open_image
from boxpaint.layout.regions import pixel_box
from boxpaint.sampling.record import origin_of, read_record


@dataclass(frozen=True)
class Pictures:
    samples: Sequence[Sample]
    # The size that the images are resized to. None leaves them as they are.
    size: tuple[int, int] | None = None
    resampling: Image.Resampling = Image.Resampling.LANCZOS

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[tuple[Sample, Image.Image]]:
        for sample in self.samples:
            image = sample.open_image()
            yield sample, image.resize(self.size or image.size, self.resampling)

    def images(self) -> Iterator[Image.Image]:
        return (image for _, image in self)

    def crops(self) -> Iterator[tuple[Image.Image, LayoutObject]]:
        for sample, image in self:
            for item in sample.layout.objects:
                yield image.crop(pixel_box(item.box, image.size)), item

    @cached_property
    def objects(self) -> int:
        return sum(len(sample.layout.objects) for sample in self.samples)

    @cached_property
    def digest(self) -> str:
        """A hash of every image byte, label and box. It keys the caches, so any change invalidates them."""
        digest = hashlib.sha256(repr((self.size, int(self.resampling))).encode())
        for sample in self.samples:
            digest.update(Path(str(sample.image_path)).read_bytes())
            digest.update(repr([(item.label, item.box) for item in sample.layout.objects]).encode())
        return digest.hexdigest()


@dataclass(frozen=True)
class Generated:
    pictures: Pictures
    # The content of `job.json`. Empty if the pictures did not come from `generate`.
    job: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def size(self) -> tuple[int, int] | None:
        """The size that all the pictures share, or None if their sizes differ."""
        sizes = {sample.layout.size for sample in self.pictures.samples}
        return sizes.pop() if len(sizes) == 1 else None

    def pairs(self) -> Iterator[tuple[Sample, Sample]]:
        """The first two pictures of each layout."""
        n, earlier = self.job.get("n", 1), None
        for sample in self.pictures.samples if n > 1 else ():
            if earlier and earlier.image_id % n == 0 and sample.image_id == earlier.image_id + 1:
                yield earlier, sample
            earlier = sample


@dataclass(frozen=True)
class _JobSamples(Sequence[Sample]):
    """A job's pictures. Layouts are read from the PNGs, so a half-finished folder can be scored too."""

    folder: PictureFolder
    numbers: list[int]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]
        path = self.folder.picture(number := self.numbers[index])
        with open_image(path, path) as image:
            origin = origin_of(image, path)
        assert origin is not None
        # Score every object that was asked for, including those that got no label.
        objects = [*origin.layout.objects, *origin.unlabelled]
        layout: Layout = origin.layout.changed(objects=objects).without_outlines()
        return Sample(image_path=path, layout=layout, image_id=number)


def read_job(out: Path) -> Generated | None:
    if not out.is_dir() or (job := PictureFolder(out).manifest()) is None:
        return None
    folder, numbers, blocked = PictureFolder(out), [], 0
    for number in sorted(int(path.stem) for path in (out / IMAGES).glob("*.png") if path.stem.isdecimal()):
        if (record := read_record(path := folder.picture(number))) is None or not decodes(str(path)):
            raise BoxpaintError(f"{path} is damaged, or not this job's. Delete it and run `generate` again.")
        blocked += bool(record.get("blocked"))
        numbers += [] if record.get("blocked") else [number]
    if not numbers:
        raise BoxpaintError(f"{out} has no pictures to score yet. Run its `generate` command again.")
    notes = [f"A safety checker blocked {blocked:,} of the pictures. They are left out."] if blocked else []
    if (drawn := len(numbers) + blocked) < job.get("pictures", 0):
        notes.append(
            f"The folder is half-finished: it has {drawn:,} of its {job['pictures']:,} pictures."
            " Run its `generate` command again to finish it."
        )
    job["speed"] = folder.speed()
    return Generated(Pictures(_JobSamples(folder, numbers)), job, notes)


def read_labelled(out: Data) -> Generated:
    """Reads a labelled data set as generated pictures, such as the output of `synth`."""
    folder = None if isinstance(out, Dataset) else Path(out)
    from_synth = folder and (folder / "synth.json").exists()
    if folder and from_synth and not (folder / PREVIEW).exists():
        raise BoxpaintError(f"{out} is half-finished, and has no labels yet. Run its `synth` command again.")
    data = with_photos(read_dataset(out, decode_photos=True), out)
    if from_synth:
        data = replace(data, entries=[entry for entry in data.entries if "synth-" in Path(entry.name).name])
    return Generated(Pictures(data), notes=data.problems)


def with_photos(data: Dataset, source: object) -> Dataset:
    if not (entries := [entry for entry in data.entries if entry.photo]):
        raise BoxpaintError(f"{source}: no photos were found. Name their folder with --images.")
    return replace(data, entries=entries)
