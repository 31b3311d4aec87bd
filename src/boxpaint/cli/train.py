"""`boxpaint train` and `boxpaint distill`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, duration, is_first_process, say
from boxpaint.options import DistillOptions, TrainOptions

if TYPE_CHECKING:
    from boxpaint.training.run import Report


def train(
    data: Annotated[Path, Argument(help="A data set's folder or annotation file.")],
    out: Annotated[Path, Option("--out", "-o", help="The run's folder.")],
    **options: Unpack[TrainOptions],
) -> None:
    """Train a model on annotated photos. The same command again resumes; a larger budget extends."""
    from boxpaint.training.run import train as run

    _follow(partial(run, data, out, **options), out)


def distill(
    model: Annotated[str, Argument(metavar="MODEL", help="The teacher: a model trained on layouts.")],
    data: Annotated[Path, Argument(metavar="DATA", help="The data set whose layouts it practises on.")],
    out: Annotated[Path, Option("--out", "-o", help="The run's folder.")],
    **options: Unpack[DistillOptions],
) -> None:
    """Train a student that draws as MODEL does in a few passes. The same command again resumes."""
    from boxpaint.training.run import distill as run

    _follow(partial(run, model, data, out, **options), out)


def _follow(run: Callable[..., "Report"], out: Path) -> None:
    with ProgressBar() as bar:

        def show(report: "Report") -> None:
            if bar.first is None:
                _introduce(report)
            bar.update(report.progress, f"step {report.step:,}  loss {report.loss or 0:.4f}{_placed(report)}")

        try:
            report = run(on_report=show)
        except KeyboardInterrupt:
            say("Stopped. The same command resumes the run.")
            raise
    samples = out / "samples"
    say(f"Trained for {report.step:,} steps in {duration(report.seconds)}{_placed(report)}. See {samples}.")
    if report.verdict:
        say(str(report.verdict))
    if is_first_process():
        print(report.model)


def _placed(report: "Report") -> str:
    return ", placement {:.0%} (real photos {:.0%})".format(*report.placement) if report.placement else ""


def _introduce(report: "Report") -> None:
    settings, model = report.settings, report.settings.model
    for note in report.notes:
        say(f"Note: {note}")
    say(
        f"{settings.photos:,} photos, {len(model.classes)} classes, {model.size[0]}x{model.size[1]} px,"
        f" {settings.recipe} recipe, width {model.network.width}, batch {settings.optimisation.batch_size}."
        f" Budget: {settings.budget}."
    )
    if report.progress >= 1:
        say("This run is finished. A larger --minutes or --steps extends it.")
    elif report.step:
        say(f"Resuming at step {report.step:,}.")
