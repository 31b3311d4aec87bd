"""`synth`: all checks first, then the pictures that are still missing, then the labels."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from boxpaint.datasets import read_for_training
from boxpaint.errors import BoxpaintError
from boxpaint.jobs.sharing import shared_folder
from boxpaint.layout import Layout
from boxpaint.models.config import ModelConfig
from boxpaint.models.folder import find_model
from boxpaint.sampling.plan import GenerationPlan, Options
from boxpaint.sampling.visibility import describe
from boxpaint.synthesis.folder import MANIFEST, SYNTH_FORMAT, Format, SynthFolder
from boxpaint.synthesis.layouts import LayoutSampler
from boxpaint.training.survey import data_digest
from boxpaint.validation import Record

FilePath = str | PathLike[str]
DETECTOR_STEPS = 1200


class Plan(Record):
    n: int = Field(ge=1, lt=2**32)
    format: Format
    rare: float = Field(ge=0, le=1)
    into_photos: bool
    merge: bool
    detector_steps: PositiveInt


@dataclass(frozen=True)
class Summary:
    folder: Path
    pictures: int
    real_photos: int
    # The real photos of the `val` split.
    val_photos: int
    # By label.
    objects: dict[str, int]
    dropped: int
    # For `missing`, `extra` and `other`: how many of the dropped pictures had that fault, by label.
    faults: dict[str, dict[str, int]]
    notes: list[str]


def synthesize(
    data: FilePath,
    out: FilePath,
    *,
    model: Any,
    n: int,
    format: str = "coco",
    rare: float = 0,
    into_photos: bool = False,
    merge: bool = False,
    check: bool = False,
    detector: str | None = None,
    detector_steps: int = DETECTOR_STEPS,
    overwrite: bool = False,
    split: str | None = None,
    images: FilePath | None = None,
    protocol: str | None = None,
    ids: FilePath | None = None,
    vocab: FilePath | None = None,
    device: str | None = None,
    dtype: str | None = None,
    batch_size: int | None = None,
    on_progress: Callable[[float, str], None] = lambda share, text: None,
    **sampling: Any,
) -> Summary:
    """Writes `n` new labelled pictures in the manner of `data`'s train split. The same call again resumes.

    The keywords are the options of `boxpaint synth`. `sampling` takes `seed`, `size`, `steps` and the like.
    """
    plan = Plan.checked(
        {key: value for key, value in locals().items() if key in Plan.model_fields}, "options"
    )
    options = Options.checked({key: value for key, value in sampling.items() if value is not None}, "options")
    source = find_model(model, vocab)
    photos, held_out = read_for_training(data, split, images=images, protocol=protocol, ids=ids)
    folder = SynthFolder(Path(out), plan.format, photos, held_out)
    folder.check_outside(photos)
    if not (labels := sorted({shape.label for entry in photos.entries for shape in entry.shapes})):
        raise BoxpaintError("The training photos have no objects. Check the labels with `boxpaint inspect`.")
    every_class = Layout(objects=[{"label": label, "box": (0, 0, 1, 1)} for label in labels])
    order = GenerationPlan([every_class], options, source.config)
    order.check(every_class, f"The classes of {data}")
    outlines = not isinstance(source.config, ModelConfig) or source.config.network.masks
    sampler = LayoutSampler(photos, rare, outlines)

    from boxpaint.pipeline import RUN_LENGTH, Pipeline
    from boxpaint.synthesis.synthesizer import Synthesizer, check_options
    from boxpaint.training.old_runs import upgrade_manifest

    pipeline = Pipeline(source, device, dtype)
    sampler.views[:] = pipeline.views_of(photos)
    check_options(pipeline, sampler, options)
    checked = check or detector is not None
    if detector_steps != DETECTOR_STEPS and not (checked and detector in (None, "trained")):
        raise BoxpaintError("--detector-steps is for --check with the trained detector. Leave it out.")
    manifest = {
        "format_version": SYNTH_FORMAT,
        "model": pipeline.name,
        "weights": pipeline.digest,
        "data": data_digest(photos),
        "held_out": data_digest(held_out),
        "classes": folder.class_ids(),
        "pictures": n,
        "real_photos": len(photos) if merge else 0,
        "val_photos": len(held_out),
        **plan.model_dump(exclude={"n", "detector_steps"}),
        "check": [detector and Path(detector).name, detector_steps] if checked else None,
        **options.model_dump(mode="json", include={"size", "negative"}),
        **order.settings(),
        "dtype": pipeline.precision,
    }

    def new_maker() -> Synthesizer:
        judge = None
        if checked:
            from boxpaint.detection.detectors import choose_detector

            place = pipeline.model.device
            judge = choose_detector(detector, labels, lambda: photos, detector_steps, place, on_progress)
        return Synthesizer(pipeline, sampler, options, into_photos, judge, batch_size)

    run_length = max(RUN_LENGTH, batch_size or 0)
    with shared_folder(folder.path, folder.subfolders) as team:
        if team.leads:
            folder.check_free()
            # An older job may have painted into the very photos that are now held out.
            if not into_photos or len(photos.as_listed()) == len(photos):
                upgrade_manifest(folder.path / MANIFEST, SYNTH_FORMAT, photos)
            claim = folder.plan(manifest, overwrite, folder.finish)
            # One process trains the detector, and the others then find it in the cache.
            maker = new_maker()
            if claim.replaces:
                # Some jobs fail only once they draw, as when the check drops every picture.
                next(maker.make(range(min(n, run_length))))
            folder.take(claim)
        team.wait()
        if not team.leads:
            maker = new_maker()
        mine = team.share_of(range(n))
        done, missing = sum(map(folder.has, mine)), (number for number in mine if not folder.has(number))
        on_progress(done / max(1, len(mine)), f"{done:,} of {len(mine):,}")
        with folder.writing():
            while run := list(islice(missing, run_length)):
                for made in maker.make(run):
                    folder.save(*made)
                    done += 1
                    on_progress(done / len(mine), f"{done:,} of {len(mine):,}")
            team.wait()
            if team.leads:
                folder.finish(manifest)
    notes = [*photos.problems, *folder.notes(), *describe(chain(*maker.unlabelled.values()))]
    if not held_out:
        notes.append("The data has no photos to hold out, so the new data set has no val split.")
    return _summary(folder, n, len(photos) if merge else 0, notes)


def _summary(folder: SynthFolder, count: int, real_photos: int, notes: list[str]) -> Summary:
    objects: Counter[str] = Counter()
    faults: dict[str, Counter[str]] = defaultdict(Counter)
    dropped = 0
    for receipt in map(folder.receipt, range(count)):
        objects.update(item["label"] for item in receipt.layout["objects"])
        dropped += len(receipt.dropped)
        for attempt in receipt.dropped:
            for kind, labels in attempt.items():
                faults[kind].update(set(labels))
    by_kind = {kind: dict(counts.most_common()) for kind, counts in faults.items()}
    counts = count, real_photos, len(folder.held_out)
    return Summary(folder.path, *counts, dict(objects.most_common()), dropped, by_kind, notes)
