"""`boxpaint synth`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, is_first_process, needing_extra, say
from boxpaint.cli.data import Ids, Images, Protocol, Split
from boxpaint.cli.options import (
    BatchSize,
    Detector,
    DetectorSteps,
    Device,
    Dtype,
    Guidance,
    Overwrite,
    Preset,
    Sampler,
    Steps,
    Vocab,
    parse_size,
)

FAULTS = {"missing": "With a missing object", "extra": "With an extra object", "other": "For other causes"}


def synth(
    data: Annotated[Path, Argument(metavar="DATA", help="The data set to imitate. Its train split is read.")],
    model: Annotated[str, Option("--model", "-m", help="A model that knows DATA's classes.")],
    n: Annotated[int, Option("-n", help="Pictures in all.")],
    out: Annotated[Path, Option("--out", "-o", help="The folder of the new data set.")],
    format: Annotated[str, Option(help="coco, yolo or voc.")] = "coco",
    merge: Annotated[bool, Option("--merge", help="Add the real training photos.")] = False,
    rare: Annotated[float, Option(help="From 0 to 1: how much to favour rare classes.")] = 0,
    into_photos: Annotated[bool, Option("--into-photos", help="Paint new objects into real photos.")] = False,
    seed: Annotated[int, Option(help="From 0 to 2^64 - 1.")] = 0,
    size: Annotated[str | None, Option(metavar="WxH", help="Default: the photos' own.")] = None,
    overwrite: Overwrite = False,
    check: Annotated[
        bool,
        Option(
            "--check",
            help="Drop pictures with missing or extra objects, and tighten boxes.",
            rich_help_panel="Detector",
        ),
    ] = False,
    detector: Detector = None,
    detector_steps: DetectorSteps = 1200,
    preset: Preset = None,
    sampler: Sampler = None,
    steps: Steps = None,
    guidance: Guidance = None,
    batch_size: BatchSize = None,
    device: Device = None,
    dtype: Dtype = None,
    vocab: Vocab = None,
    split: Split = None,
    images: Images = None,
    protocol: Protocol = None,
    ids: Ids = None,
) -> None:
    """Make a labelled data set in the manner of DATA. The same command again resumes; a larger -n extends."""
    options: dict[str, Any] = dict(locals(), size=parse_size(size))
    from boxpaint.synthesis.job import synthesize

    with ProgressBar() as bar, needing_extra("eval"):
        summary = synthesize(**options, on_progress=bar.update)
    for note in summary.notes:
        say(f"Note: {note}")
    merged = f", and {summary.real_photos:,} real photos" if merge else ""
    say(f"{summary.pictures:,} pictures{merged}. Their objects: {_listed(summary.objects)}.")
    if summary.val_photos:
        say(f"Held-out real photos in the val split: {summary.val_photos:,}.")
    if check or detector or summary.dropped:
        say(f"{summary.dropped:,} more were dropped.")
    for kind, counts in summary.faults.items():
        say(f"  {FAULTS[kind]}: {_listed(counts)}.")
    if is_first_process():
        print(out)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in counts.items()) or "none"
