"""`eval`: which pictures, which photos, which metrics, and the protocol that says so."""

import tempfile
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from PIL import Image

from boxpaint.datasets import Dataset, read_dataset, read_for_training
from boxpaint.datasets.built_in import locate
from boxpaint.errors import BoxpaintError, suggest
from boxpaint.layout import label_key
from boxpaint.metrics.comparison import compare_with_paper
from boxpaint.metrics.pictures import Generated, Pictures, read_job, read_labelled, with_photos
from boxpaint.metrics.report import Report
from boxpaint.metrics.request import METRICS, USUAL_METRICS, Request, parse_metrics

FilePath = str | PathLike[str]
SAMPLER_KEYS = (
    "seed",
    "sampler",
    "steps",
    "guidance",
    "guided_range",
    "layered",
    "vector",
    "strength",
    "dtype",
)
# What `Scoring` must load for each metric.
NETWORKS = dict.fromkeys(("fid", "kid", "is", "crop-fid"), "features") | {
    "ds": "lpips",
    "clip": "clip",
    "cas": "classifier",
    "ap": "detectors",
    "placement": "detectors",
}


def evaluate(
    out: FilePath,
    real: FilePath,
    *,
    metrics: str | list[str] | None = None,
    split: str | None = None,
    images: FilePath | None = None,
    protocol: str | None = None,
    ids: FilePath | None = None,
    device: str | None = None,
    on_progress: Callable[[float, str], None] = lambda share, text: None,
    **choices: Any,
) -> Report:
    """Scores the pictures in `out` against `real`. The keywords are the options of `boxpaint eval`."""
    given = {key: fspath(value) if isinstance(value, PathLike) else value for key, value in choices.items()}
    request = Request.checked({key: value for key, value in given.items() if value is not None}, "options")
    asked = None if metrics is None else parse_metrics(metrics)
    if (request.real_detections and not request.detections) or (request.detections and request.detector):
        raise BoxpaintError("Give either --detector, or --detections and perhaps --real-detections.")
    if not locate(out).exists():
        raise BoxpaintError(f"{out} does not exist. Name the folder that `generate` wrote.")

    generated = read_job(Path(out))
    if generated:
        splits, protocol = list(generated.job.get("splits") or ()), protocol or generated.job.get("protocol")
        split = split or (splits[0] if len(splits) == 1 else None)
    photos = with_photos(
        read_dataset(real, split, images=images, protocol=protocol, ids=ids, decode_photos=True), real
    )
    if generated is None:
        itself = locate(out).resolve() == locate(real).resolve()
        generated = Generated(Pictures(photos)) if itself else read_labelled(Path(out))
    resampling = Image.Resampling.BILINEAR if request.preset else Image.Resampling.LANCZOS
    reference, report = (
        Pictures(photos, generated.size, resampling),
        Report(notes=[*generated.notes, *photos.problems]),
    )
    chosen = _feasible(asked, generated, reference, photos, report.notes)

    def training_photos() -> Dataset:
        training, _ = read_for_training(real, images=images, protocol=protocol)
        if not {entry.photo for entry in training.entries}.isdisjoint(
            entry.photo for entry in photos.entries
        ):
            report.notes.append(
                "The detector trained on some of the real photos, so its ceiling is too high. Give --split."
            )
        return training

    from boxpaint.devices import pick_device
    from boxpaint.metrics.scoring import Scoring

    with tempfile.TemporaryDirectory() as scratch:
        place = pick_device(device)
        scoring = Scoring(
            generated,
            reference,
            photos.classes,
            training_photos,
            request,
            place,
            Path(scratch),
            on_progress,
            report,
        )
        for metric in chosen:
            getattr(scoring, NETWORKS[metric])
        if "is" in chosen and scoring.features.classifier is None:
            _leave_out("is", f"{scoring.features.name} has no classes", asked, report.notes)
            chosen.remove("is")
        for step in dict.fromkeys("detections" if NETWORKS[name] == "detectors" else name for name in chosen):
            getattr(scoring, f"score_{step.replace('-', '_')}")()
    report.protocol = _protocol(generated, reference, photos, protocol) | {"networks": scoring.networks}
    report.protocol |= {"paper": compare_with_paper(report.protocol, chosen), "notes": report.notes}
    return report


def _feasible(
    asked: list[str] | None, generated: Generated, real: Pictures, data: Dataset, notes: list[str]
) -> list[str]:
    wanted = METRICS if asked and "all" in asked else asked or USUAL_METRICS
    pictures, chosen = generated.pictures, []
    for metric in (name for name in METRICS if name in wanted):
        if metric in ("fid", "kid", "is") and min(len(pictures), len(real)) < 2:
            _leave_out(metric, "it needs at least two pictures and two real photos", asked, notes)
        elif metric in ("crop-fid", "cas") and min(pictures.objects, real.objects) < 2:
            _leave_out(metric, "it needs at least two objects on each side", asked, notes)
        elif metric == "ds" and not any(generated.pairs()):
            _leave_out(metric, "it needs two pictures of a layout, from `generate -n 2`", asked, notes)
        elif metric == "clip" and not any(sample.layout.prompt for sample in pictures.samples):
            _leave_out(metric, "no layout has a prompt", asked, notes)
        else:
            chosen.append(metric)
    if {"cas", "ap", "placement"} & set(chosen):
        keys = set(map(label_key, data.classes))
        for sample in pictures.samples:
            if strange := next(
                (item.label for item in sample.layout.objects if label_key(item.label) not in keys), None
            ):
                raise BoxpaintError(
                    f"{sample.image_path}: the real data has no class {strange!r}."
                    f" {suggest(strange, data.classes)}"
                )
    return chosen


def _leave_out(metric: str, reason: str, asked: list[str] | None, notes: list[str]) -> None:
    if asked and metric in asked:
        raise BoxpaintError(f"{metric} cannot be scored: {reason}.")
    notes.append(f"{metric} is left out: {reason}.")


def _protocol(generated: Generated, real: Pictures, data: Dataset, protocol: str | None) -> dict[str, Any]:
    job, pictures = generated.job, generated.pictures
    return {
        "generated": {
            "pictures": len(pictures),
            "planned": job.get("pictures"),
            "layouts": len({sample.image_id // job["n"] for sample in pictures.samples})
            if job
            else len(pictures),
            "objects": pictures.objects,
            "size": generated.size and list(generated.size),
            "model": job.get("model"),
            "sha256": job.get("weights"),
            "sampler": {key: job[key] for key in SAMPLER_KEYS if key in job},
            "speed": job.get("speed"),
        },
        "real": {
            "photos": len(real),
            "objects": real.objects,
            "split": ", ".join(data.splits) or None,
            "protocol": protocol,
            "resized_to": real.size and list(real.size),
            "resampling": real.resampling.name.lower(),
            "sha256": real.digest,
        },
    }
