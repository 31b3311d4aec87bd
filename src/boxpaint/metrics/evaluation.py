"""`eval`: chooses the pictures, photos and metrics, scores them, and records how it was done."""

import tempfile
from pathlib import Path
from typing import Any, Unpack

from PIL import Image

from boxpaint.datasets import Data, Dataset, read_dataset, read_for_training
from boxpaint.datasets.built_in import locate
from boxpaint.errors import BoxpaintError, suggest
from boxpaint.keywords import OnProgress, ignore_progress, keywords, select
from boxpaint.layout import label_key
from boxpaint.metrics.comparison import compare_with_paper
from boxpaint.metrics.pictures import Generated, Pictures, read_job, read_labelled, with_photos
from boxpaint.metrics.report import Report
from boxpaint.metrics.table import METRICS, USUAL_METRICS, parse_metrics
from boxpaint.options import DataOptions, EvalOptions

SAMPLER_KEYS = "seed sampler steps guidance guided_range layered vector strength dtype"


@keywords
def evaluate(
    out: Data, real: Data, *, on_progress: OnProgress = ignore_progress, **options: Unpack[EvalOptions]
) -> Report:
    """Scores generated pictures against real photos. The report has `metrics`, `classes` and `sizes`.

    Example:
        report = boxpaint.evaluate("pictures", "my-data", metrics="kid,placement")
        print(report.metrics["kid"], report.text())

    Args:
        out: The folder that `generate` wrote, or any data set of generated pictures.
        real: The real data set, or its folder or annotation file. Its default split is the generated one.
        on_progress: Called with the share of a stage that is done, and the stage's name.
    """
    options, selection = select(EvalOptions, options), select(DataOptions, options)
    asked = None if options["metrics"] is None else parse_metrics(options["metrics"])
    from_file = options["detections"]
    if (from_file and options["detector"]) or (options["real_detections"] and not from_file):
        raise BoxpaintError("Give either --detector, or --detections and perhaps --real-detections.")
    if not isinstance(out, Dataset) and not locate(out).exists():
        raise BoxpaintError(f"{out} does not exist. Name the folder that `generate` wrote.")

    generated = None if isinstance(out, Dataset) else read_job(Path(out))
    if generated and len(splits := list(generated.job.get("splits") or ())) == 1:
        has_split = not isinstance(real, Dataset) or splits[0] in real.splits
        selection["split"] = selection["split"] or (splits[0] if has_split else None)
    if generated and not isinstance(real, Dataset):
        selection["protocol"] = selection["protocol"] or generated.job.get("protocol")
    photos = with_photos(read_dataset(real, **selection, decode_photos=True), real)
    if generated is None:
        places = [id(data) if isinstance(data, Dataset) else locate(data).resolve() for data in (out, real)]
        generated = Generated(Pictures(photos)) if places[0] == places[1] else read_labelled(out)
    resampling = Image.Resampling.BILINEAR if options["preset"] else Image.Resampling.LANCZOS
    reference = Pictures(photos, generated.size, resampling)
    report = Report(notes=[*generated.notes, *photos.problems])
    chosen = _feasible(asked, generated, reference, photos, report.notes)

    def training_photos() -> Dataset:
        if isinstance(real, Dataset) and real.splits and "train" not in real.splits:
            raise BoxpaintError("The detector needs training photos. Give the whole data set, with split=.")
        training, _ = read_for_training(real, images=selection["images"], protocol=selection["protocol"])
        if {entry.photo for entry in training.entries} & {entry.photo for entry in photos.entries}:
            report.notes.append(
                "The detector trained on some of the real photos, so it scores them too high. Give --split."
            )
        return training

    from boxpaint.devices import pick_device
    from boxpaint.metrics.scoring import Scoring

    with tempfile.TemporaryDirectory() as scratch:
        sets, device = (generated, reference, photos.classes, training_photos), pick_device(options["device"])
        scoring = Scoring(*sets, options, device, Path(scratch), on_progress, report)
        for metric in chosen:
            METRICS[metric].load(scoring)
        if "is" in chosen and scoring.features.classifier is None:
            _leave_out("is", f"{scoring.features.name} has no classes", asked, report.notes)
            chosen.remove("is")
        for score in dict.fromkeys(METRICS[name].score for name in chosen):
            score(scoring)
    report.protocol = _protocol(generated, reference, photos, selection["protocol"])
    report.protocol["networks"] = scoring.networks
    report.protocol |= {"paper": compare_with_paper(report.protocol, chosen), "notes": report.notes}
    return report


def _feasible(
    asked: list[str] | None, generated: Generated, real: Pictures, data: Dataset, notes: list[str]
) -> list[str]:
    wanted = METRICS if asked and "all" in asked else asked or USUAL_METRICS
    pictures, chosen = generated.pictures, []
    for metric in (name for name in METRICS if name in wanted):
        if problem := METRICS[metric].problem(generated, real):
            _leave_out(metric, problem, asked, notes)
        else:
            chosen.append(metric)
    if {"cas", "ap", "placement"} & set(chosen):
        keys = set(map(label_key, data.classes))
        for sample in pictures.samples:
            for label in (item.label for item in sample.layout.objects if label_key(item.label) not in keys):
                hint = suggest(label, data.classes)
                raise BoxpaintError(f"{sample.image_path}: the real data has no class {label!r}. {hint}")
    return chosen


def _leave_out(metric: str, reason: str, asked: list[str] | None, notes: list[str]) -> None:
    if asked and metric in asked:
        raise BoxpaintError(f"{metric} cannot be scored: {reason}.")
    notes.append(f"{metric} is left out: {reason}.")


def _protocol(generated: Generated, real: Pictures, data: Dataset, protocol: str | None) -> dict[str, Any]:
    job, pictures = generated.job, generated.pictures
    layouts = {sample.image_id // job["n"] for sample in pictures.samples} if job else ()
    return {
        "generated": {
            "pictures": len(pictures),
            "planned": job.get("pictures"),
            "layouts": len(layouts) if job else len(pictures),
            "objects": pictures.objects,
            "size": generated.size and list(generated.size),
            "model": job.get("model"),
            "sha256": job.get("weights"),
            "sampler": {key: job[key] for key in SAMPLER_KEYS.split() if key in job},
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
