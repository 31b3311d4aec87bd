"""`boxpaint train` and `boxpaint distill`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from boxpaint.cli.console import ProgressBar, duration, is_first_process, say
from boxpaint.cli.data import Ids, Images, Protocol, Split
from boxpaint.cli.options import Device, Dtype, Vocab

if TYPE_CHECKING:
    from boxpaint.training.run import Report

FROZEN = "Frozen in the run"
MACHINE = "Free to change on resume"


def train(
    data: Annotated[Path, Argument(help="A data set's folder or annotation file.")],
    out: Annotated[Path, Option("--out", "-o", help="The run's folder.")],
    minutes: Annotated[
        float | None, Option(help="The whole run's training time. Default: 30, or as before.")
    ] = None,
    steps: Annotated[int | None, Option(help="The whole run's steps, instead.")] = None,
    size: Annotated[
        int | None,
        Option(help="A photo's side in pixels. Default: from the objects' sizes.", rich_help_panel=FROZEN),
    ] = None,
    seed: Annotated[int | None, Option(help="Default: 0.", rich_help_panel=FROZEN)] = None,
    recipe: Annotated[str | None, Option(help="default or paper.", rich_help_panel=FROZEN)] = None,
    preset: Annotated[
        str | None,
        Option(help="One of the paper's configurations, such as coco-256.", rich_help_panel=FROZEN),
    ] = None,
    init: Annotated[
        str | None, Option(metavar="MODEL", help="Fine-tune this model.", rich_help_panel=FROZEN)
    ] = None,
    autoencoder: Annotated[
        str | None,
        Option(help="Train on the latents of this diffusers AutoencoderKL.", rich_help_panel=FROZEN),
    ] = None,
    batch_size: Annotated[int | None, Option(help="Over all processes.", rich_help_panel=FROZEN)] = None,
    any_orientation: Annotated[
        bool,
        Option(
            "--any-orientation",
            help="Flip and turn photos too: microscopy, aerial views.",
            rich_help_panel=FROZEN,
        ),
    ] = False,
    feature_losses: Annotated[
        bool,
        Option(
            " /--no-feature-losses",
            help="Train without the perceptual and adversarial losses: no download, softer pictures.",
            show_default=False,
            rich_help_panel=FROZEN,
        ),
    ] = True,
    config: Annotated[
        Path | None, Option(help="More settings, as YAML or JSON.", rich_help_panel=FROZEN)
    ] = None,
    split: Split = None,
    images: Images = None,
    protocol: Protocol = None,
    ids: Ids = None,
    vocab: Vocab = None,
    device: Device = None,
    dtype: Annotated[
        str | None,
        Option(help="float32, bfloat16 or float16. Default: the device's fastest.", rich_help_panel=MACHINE),
    ] = None,
    micro_batch: Annotated[
        int | None, Option(min=1, help="Examples at once. Default: as many as fit.", rich_help_panel=MACHINE)
    ] = None,
    gradient_checkpointing: Annotated[
        bool, Option("--gradient-checkpointing", help="Trade time for memory.", rich_help_panel=MACHINE)
    ] = False,
    workers: Annotated[
        int | None, Option(min=0, help="Processes that load photos.", rich_help_panel=MACHINE)
    ] = None,
    save_minutes: Annotated[
        float, Option(min=0, help="Time between checkpoints.", rich_help_panel=MACHINE)
    ] = 5,
    tracker: Annotated[
        str | None, Option(help="tensorboard, or another Accelerate tracker.", rich_help_panel=MACHINE)
    ] = None,
) -> None:
    """Train a model on annotated photos. The same command again resumes; a larger budget extends."""
    options: dict[str, Any] = dict(locals(), any_orientation=any_orientation or None)
    from boxpaint.training.run import train as run

    _follow(run, options)


def distill(
    model: Annotated[str, Argument(metavar="MODEL", help="The teacher: a model trained on layouts.")],
    data: Annotated[Path, Argument(metavar="DATA", help="The data set whose layouts it practises on.")],
    out: Annotated[Path, Option("--out", "-o", help="The run's folder.")],
    passes: Annotated[
        int | None, Option(help="Of the network for a picture, from 1 to 4. Default: 3.")
    ] = None,
    minutes: Annotated[float | None, Option(help="The whole run's time. Default: 30, or as before.")] = None,
    steps: Annotated[int | None, Option(help="The whole run's steps, instead.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    batch_size: Annotated[int | None, Option(help="Layouts a step, over all processes.")] = None,
    config: Annotated[Path | None, Option(help="More settings, as YAML or JSON.")] = None,
    split: Split = None,
    images: Images = None,
    protocol: Protocol = None,
    ids: Ids = None,
    vocab: Vocab = None,
    device: Device = None,
    dtype: Dtype = None,
) -> None:
    """Train a student that draws as MODEL does in a few passes. The same command again resumes."""
    options = dict(locals())
    from boxpaint.training.run import distill as run

    _follow(run, options)


def _follow(run: Callable[..., "Report"], options: dict[str, Any]) -> None:
    with ProgressBar() as bar:

        def show(report: "Report") -> None:
            if bar.first is None:
                _introduce(report)
            bar.update(report.progress, f"step {report.step:,}  loss {report.loss or 0:.4f}{_placed(report)}")

        try:
            report = run(**options, on_report=show)
        except KeyboardInterrupt:
            say("Stopped. The same command resumes the run.")
            raise
    samples = options["out"] / "samples"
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
