"""`train` and `distill`: start, resume or extend a run."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Unpack

from boxpaint.datasets import Data, Dataset, read_for_training
from boxpaint.errors import BoxpaintError
from boxpaint.jobs.folders import check_outside, locked
from boxpaint.keywords import keywords, select
from boxpaint.models.codecs import Codec
from boxpaint.models.files import AUTOENCODER_FOLDER, RUN_MODEL
from boxpaint.models.folder import find_trained_model
from boxpaint.models.trained_source import TrainedSource
from boxpaint.options import AnyPath, DataOptions, DistillOptions, RecipeOptions, RunOptions, TrainOptions
from boxpaint.training.dataset_stats import data_digest
from boxpaint.training.feature_losses import load_timm
from boxpaint.training.loop import Trainer
from boxpaint.training.machine import Machine, set_up_machine
from boxpaint.training.monitor import TrainingMonitor
from boxpaint.training.old_runs import upgrade_run
from boxpaint.training.optimisation import Budget
from boxpaint.training.planning import plan
from boxpaint.training.run_folder import LATENTS, SAMPLES, RunFolder, changes
from boxpaint.training.settings import Request, RunSettings, make_request
from boxpaint.training.tasks import ema_model, make_task
from boxpaint.training.verdict import Verdict

DEFAULT_PASSES = 3


@dataclass(frozen=True)
class Report:
    """Where a run stands.

    Attributes:
        settings: What the run has frozen, as in its `run.json`.
        notes: What the user should know: problems in the data, and what the run does about them.
        model: The model's folder, which `load` takes.
        step: The steps so far.
        loss: The mean loss of the last 100 steps.
        seconds: The training time so far.
        progress: The share of the budget that is used.
        placement: At the last sample grid, the share of objects in their boxes: drawn, and in real photos.
        verdict: Once the run is finished, how recognisable each class's drawings are.
    """

    settings: RunSettings
    notes: list[str]
    model: Path
    step: int
    loss: float | None
    seconds: float
    progress: float
    placement: tuple[float, float] | None = None
    verdict: Verdict | None = None


OnReport = Callable[[Report], None]


@keywords
def train(
    data: Data, out: AnyPath, *, on_report: OnReport | None = None, **options: Unpack[TrainOptions]
) -> Report:
    """Trains a model on annotated photos. The same call again resumes, and a larger budget extends the run.

    Ctrl-C saves the run, and then raises KeyboardInterrupt.

    Example:
        report = boxpaint.train("my-data", "runs/mine", minutes=60)
        pipe = boxpaint.load(report.model)

    Args:
        data: A data set, or its folder or annotation file. Its val split is held out, or else a tenth of it.
        out: The run's folder.
        on_report: Called after each step with a `Report`, which has the progress and the loss.
    """
    return _run(data, Path(out), options, select(RecipeOptions, options), on_report)


@keywords
def distill(
    model: AnyPath,
    data: Data,
    out: AnyPath,
    *,
    on_report: OnReport | None = None,
    **options: Unpack[DistillOptions],
) -> Report:
    """Trains a student that draws as `model` does, in a few passes. The same call again resumes.

    Example:
        report = boxpaint.distill("runs/mine", "my-data", "runs/fast", passes=2, minutes=30)

    Args:
        model: The teacher, which was trained on layouts.
        data: The data set whose layouts the student practises on, or its folder or annotation file.
        out: The run's folder.
        on_report: As in `train`.
    """
    earlier = RunFolder(Path(out)).settings()
    passes = options.get("passes", (earlier and earlier.passes) or DEFAULT_PASSES)
    return _run(data, Path(out), options, {"init": model, "passes": passes}, on_report)


def _run(
    data: Data, out: Path, given: RunOptions, recipe: Mapping[str, Any], on_report: OnReport | None
) -> Report:
    options, folder = select(RunOptions, given), RunFolder(out)
    recipe = {"seed": options["seed"], "batch_size": options["batch_size"], **recipe}
    request = make_request(options["config"], recipe)
    asked = {"steps": options["steps"], "minutes": options["minutes"]}
    budget = None if set(asked.values()) == {None} else Budget.checked(asked, "train")
    init = find_trained_model(request.init, options["vocab"]) if request.init else None
    if init and request.passes:
        init.check_scenery()
    photos, held_out = read_for_training(data, **select(DataOptions, options))
    check_outside(photos.places, folder.path, folder.model, folder.path / SAMPLES)
    machine, accelerator = set_up_machine(options, folder.path)
    leading = accelerator.is_main_process

    with locked(folder.path, RUN_MODEL, SAMPLES, LATENTS) if leading else nullcontext():
        notes = _start_or_check(folder, request, photos, init, budget, machine) if leading else []
        if not held_out:
            notes.append("No photos are held out. The samples show training layouts, and nothing is scored.")
        accelerator.wait_for_everyone()
        if (frozen := folder.settings()) is None:
            raise BoxpaintError(f"This machine does not see {folder.path}. Put it on a shared file system.")
        if frozen.passes and init is None:
            raise BoxpaintError(f"{folder.path} is a student's run. Resume it with `boxpaint distill`.")
        if frozen.init and init is None and not folder.has_checkpoint:
            raise BoxpaintError(f"{folder.path} stopped before its first checkpoint. Give its --init again.")
        codec = Codec(frozen.model.codec, machine.device, folder.model)
        checkpointing = options["gradient_checkpointing"]
        task = make_task(frozen, photos, init, codec, machine.dtype, folder.path / LATENTS, checkpointing)
        trainer = Trainer(task, frozen.optimisation, machine)
        if folder.has_checkpoint:
            folder.restore(trainer)
        model, minutes = ema_model(trainer, frozen, codec), options["save_minutes"]
        monitor = TrainingMonitor(folder, frozen, trainer, accelerator, model, photos, held_out, minutes)

        def report() -> Report:
            step, seconds, scores = trainer.step, trainer.seconds, (monitor.placement, monitor.verdict)
            loss = fmean(trainer.losses[-100:]) if step else None
            progress = frozen.budget.progress(step, seconds)
            return Report(frozen, notes, folder.model, step, loss, seconds, progress, *scores)

        on_report = on_report or (lambda report: None)
        with _stopping_on_signals(trainer), closing(trainer.run(frozen.budget)) as steps_run:
            if leading:
                on_report(report())
                for progress in steps_run:
                    on_report(report())
                    monitor.after_step(progress)
                monitor.finish()
            else:
                deque(steps_run, maxlen=0)
        accelerator.wait_for_everyone()
    if report().progress < 1:
        raise KeyboardInterrupt
    return report()


def _start_or_check(
    folder: RunFolder,
    request: Request,
    data: Dataset,
    init: TrainedSource | None,
    budget: Budget | None,
    machine: Machine,
) -> list[str]:
    """Freezes a new run's settings, or checks the request against a stored run. Returns notes."""
    notes = [*data.problems, *upgrade_run(folder, data)]
    frozen = folder.settings()
    if frozen is None:
        frozen = plan(request, data, init, budget, machine.device)
        # A download that fails must fail now, while the command can still get --no-feature-losses.
        for name in frozen.losses.feature_networks if frozen.reaches_feature_losses else ():
            load_timm(name)
        folder.freeze(frozen)
    else:
        differences = list(changes(frozen, request, init))
        if data_digest(data) != frozen.data_digest:
            differences.append(
                f"the data's photos or labels changed ({frozen.photos} photos then, {len(data)} now)"
            )
        if differences:
            raise BoxpaintError(
                f"{folder.path} is a run with other settings: {'; '.join(differences)}. Repeat its command to"
                f" resume it, or name a new folder and add --init {folder.path} to go on from its weights."
            )
        folder.check_config_unchanged(frozen)
        if budget and budget != frozen.budget:
            notes.append(f"The run's budget changes from {frozen.budget} to {budget}.")
            folder.freeze(frozen.changed(budget=budget))
    most = frozen.model.network.max_objects
    if most and any(len(entry.shapes) > most for entry in data.entries):
        notes.append(f"This network takes {most} objects. Examples with more show a random {most} of them.")
    if frozen.model.codec.autoencoder == AUTOENCODER_FOLDER and not folder.has_checkpoint:
        source = init.weights.parent / AUTOENCODER_FOLDER if init else Path(str(frozen.autoencoder))
        folder.adopt_autoencoder(source)
    return notes


@contextmanager
def _stopping_on_signals(trainer: Trainer) -> Iterator[None]:
    """Ctrl-C and a scheduler's SIGTERM end the run after its step, so that it can be saved."""

    def request_stop(number: int, frame: object) -> None:
        trainer.stop_requested = True

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, request_stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
