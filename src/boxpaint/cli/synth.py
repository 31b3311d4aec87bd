"""`boxpaint synth`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, is_first_process, needing_extra, say
from boxpaint.options import SynthOptions

FAULTS = {"missing": "With a missing object", "extra": "With an extra object", "other": "For other causes"}


def synth(
    data: Annotated[Path, Argument(metavar="DATA", help="The data set to imitate. Its train split is read.")],
    model: Annotated[str, Option("--model", "-m", help="A model that knows DATA's classes.")],
    n: Annotated[int, Option("-n", help="Pictures in all.")],
    out: Annotated[Path, Option("--out", "-o", help="The folder of the new data set.")],
    **options: Unpack[SynthOptions],
) -> None:
    """Make a labelled data set in the manner of DATA. The same command again resumes; a larger -n extends."""
    from boxpaint.synthesis.job import synthesize

    with ProgressBar() as bar, needing_extra("eval"):
        summary = synthesize(data, out, model=model, n=n, on_progress=bar.update, **options)
    for note in summary.notes:
        say(f"Note: {note}")
    merged = f", and {summary.real_photos:,} real photos" if options.get("merge") else ""
    say(f"{summary.pictures:,} pictures{merged}. Their objects: {_listed(summary.objects)}.")
    if summary.val_photos:
        say(f"Held-out real photos in the val split: {summary.val_photos:,}.")
    if options.get("check") or options.get("detector") or summary.dropped:
        say(f"{summary.dropped:,} more were dropped.")
    for kind, counts in summary.faults.items():
        say(f"  {FAULTS[kind]}: {_listed(counts)}.")
    if is_first_process():
        print(out)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in counts.items()) or "none"
