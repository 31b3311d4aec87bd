"""`synthesize`: all checks first, then the pictures that are still missing, then the labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import fspath
from pathlib import Path
from typing import Any, Unpack

from boxpaint.datasets import Data, Dataset, read_for_training
from boxpaint.errors import BoxpaintError
from boxpaint.jobs.folders import Manifest
from boxpaint.jobs.runner import Job, run_job
from boxpaint.keywords import OnProgress, ignore_progress, keywords, select
from boxpaint.layout import Layout
from boxpaint.models.folder import find_model
from boxpaint.options import AnyPath, DataOptions, SynthOptions
from boxpaint.sampling.plan import GenerationPlan
from boxpaint.sampling.visibility import Unlabelled, describe
from boxpaint.synthesis.folder import MANIFEST, SYNTH_FORMAT, SynthFolder
from boxpaint.synthesis.layouts import LayoutSampler
from boxpaint.synthesis.synthesizer import ATTEMPT_STRIDE, Attempt, Synthesizer
from boxpaint.training.dataset_stats import data_digest


@dataclass(frozen=True)
class Summary:
    """What `synthesize` wrote.

    Attributes:
        folder: The new data set.
        pictures: How many synthetic pictures it has.
        real_photos: How many real photos were merged into its train split.
        val_photos: How many real photos its val split has.
        objects: How many objects the synthetic pictures have, by label.
        dropped: How many more pictures were drawn, and dropped.
        faults: For `missing`, `extra` and `other`: how many dropped pictures had that fault, by label.
        notes: What the user should know about the data and the folder.
    """

    folder: Path
    pictures: int
    real_photos: int
    val_photos: int
    objects: dict[str, int]
    dropped: int
    faults: dict[str, dict[str, int]]
    notes: list[str]


@keywords
def synthesize(
    data: Data,
    out: AnyPath,
    *,
    model: Any,
    n: int,
    on_progress: OnProgress = ignore_progress,
    **options: Unpack[SynthOptions],
) -> Summary:
    """Writes a labelled data set in the manner of `data`'s train split. The same call again resumes.

    Example:
        summary = boxpaint.synthesize("my-data", "more-data", model="runs/mine", n=4, format="yolo")
        print(summary.objects)

    Args:
        data: A data set, or its folder or annotation file.
        out: The folder of the new data set.
        model: A model that knows the data's classes, as `load` takes it.
        n: How many pictures in all. A larger number extends the job.
        on_progress: Called with the share that is done, and a few words.
    """
    if not (isinstance(n, int) and 1 <= n < ATTEMPT_STRIDE):
        raise BoxpaintError(f"n must be a whole number from 1 to {ATTEMPT_STRIDE - 1:,}, not {n!r}.")
    job = _Synthesis(data, Path(out), model, n, select(SynthOptions, options), on_progress)
    run_job(job, job.folder, job.options["overwrite"], on_progress)
    return job.summary()


class _Synthesis(Job[Attempt]):
    def __init__(
        self, data: Data, out: Path, model: Any, n: int, options: SynthOptions, on_progress: OnProgress
    ) -> None:
        self.numbers, self.options, self.on_progress = range(n), options, on_progress
        self.unlabelled: list[Unlabelled] = []
        source = find_model(model, options)
        self.photos, self.held_out = read_for_training(data, **select(DataOptions, options))
        self.folder = SynthFolder(out, options["format"], self.photos, self.held_out)
        self.folder.check_outside(self.photos)
        self.labels = sorted({shape.label for entry in self.photos.entries for shape in entry.shapes})
        if not self.labels:
            raise BoxpaintError(
                "The training photos have no objects. Check the labels with `boxpaint inspect`."
            )
        every_class = Layout(objects=[{"label": label, "box": (0, 0, 1, 1)} for label in self.labels])
        self.plan = GenerationPlan([every_class], options, source.spec)
        self.plan.check(every_class, f"The classes of {'the data' if isinstance(data, Dataset) else data}")
        self.detector = fspath(options["detector"]) if options["detector"] else None
        self.checks = options["check"] or self.detector is not None
        is_usual = options["detector_steps"] == select(SynthOptions, {})["detector_steps"]
        if not is_usual and not (self.checks and self.detector in (None, "trained")):
            raise BoxpaintError("--detector-steps is for --check with the trained detector. Leave it out.")
        sampler = LayoutSampler(self.photos, options["rare"], source.spec.follows_masks)

        from boxpaint.pipeline import Pipeline

        self.pipeline = Pipeline(source, options["device"], options["dtype"])
        sampler.views[:] = self.pipeline.model.views_of(self.photos)
        self.synthesizer = Synthesizer(self.pipeline, sampler, options)

    def manifest(self) -> Manifest:
        from boxpaint.training.old_runs import upgrade_manifest

        options, photos, size = self.options, self.photos, self.plan.options["size"]
        self.folder.check_free()
        # An older job may have drawn into the very photos that are now held out. It is not upgraded.
        if not options["into_photos"] or len(photos.as_listed()) == len(photos):
            upgrade_manifest(self.folder.path / MANIFEST, SYNTH_FORMAT, photos)
        detector = [self.detector and Path(self.detector).name, options["detector_steps"]]
        return {
            "format_version": SYNTH_FORMAT,
            "model": self.pipeline.name,
            "weights": self.pipeline.digest,
            "data": data_digest(photos),
            "held_out": data_digest(self.held_out),
            "classes": self.folder.class_ids(),
            "pictures": len(self.numbers),
            "real_photos": len(photos) if options["merge"] else 0,
            "val_photos": len(self.held_out),
            **{key: options.get(key) for key in ("format", "rare", "into_photos", "merge")},
            "check": detector if self.checks else None,
            "size": size and list(size),
            "negative": self.plan.options["negative"],
            **self.plan.settings(),
            "dtype": self.pipeline.precision,
        }

    def load(self) -> None:
        if self.checks:
            from boxpaint.detection.detectors import choose_detector

            steps, device = self.options["detector_steps"], self.pipeline.model.device
            self.synthesizer.detector = choose_detector(
                self.detector, self.labels, lambda: self.photos, steps, device, self.on_progress
            )

    def make(self, numbers: Sequence[int]) -> Iterator[Attempt]:
        return self.synthesizer.make(numbers)

    def save(self, item: Attempt) -> None:
        self.folder.save(item.number, item.image, item.labels, list(item.dropped), item.photo)
        self.unlabelled += item.unlabelled

    def finish(self, manifest: Manifest) -> None:
        self.folder.finish(manifest)

    def summary(self) -> Summary:
        objects: Counter[str] = Counter()
        faults: dict[str, Counter[str]] = defaultdict(Counter)
        dropped = 0
        for receipt in map(self.folder.receipt, self.numbers):
            objects.update(item["label"] for item in receipt.layout["objects"])
            dropped += len(receipt.dropped)
            for attempt in receipt.dropped:
                for kind, labels in attempt.items():
                    faults[kind].update(set(labels))
        notes = [*self.photos.problems, *self.folder.notes(), *describe(self.unlabelled)]
        if not self.held_out:
            notes.append("The data has no photos to hold out, so the new data set has no val split.")
        by_kind = {kind: dict(counts.most_common()) for kind, counts in faults.items()}
        counts = len(self.numbers), len(self.photos) if self.options["merge"] else 0, len(self.held_out)
        return Summary(self.folder.path, *counts, dict(objects.most_common()), dropped, by_kind, notes)
