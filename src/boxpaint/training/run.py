"""`train` and `distill`: start, resume or extend a run."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any, cast

from boxpaint.datasets import Dataset, read_for_training
from boxpaint.errors import BoxpaintError
from boxpaint.jobs.folders import check_outside, locked
from boxpaint.models.codecs import Codec
from boxpaint.models.folder import AUTOENCODER_FOLDER, RUN_MODEL, ModelSource, find_trained_model
from boxpaint.networks.unet import LayoutUNet
from boxpaint.training.feature_losses import load_timm
from boxpaint.training.keeper import Keeper
from boxpaint.training.loop import Trainer
from boxpaint.training.machine import Machine, set_up_machine
from boxpaint.training.old_runs import upgrade_run
from boxpaint.training.optimisation import Budget
from boxpaint.training.planning import plan
from boxpaint.training.run_folder import LATENTS, SAMPLES, RunFolder, changes
from boxpaint.training.settings import Request, RunSettings, make_request
from boxpaint.training.survey import data_digest
from boxpaint.training.tasks import make_task
from boxpaint.training.verdict import Verdict

FilePath = str | PathLike[str]
DEFAULT_PASSES = 3


@dataclass(frozen=True)
class Report:
    """Where a run stands. `progress` is the share of its budget that is used."""

    settings: RunSettings
    # What the user should know: problems in the data, and what the run does about them.
    notes: list[str]
    model: Path
    step: int
    loss: float | None
    seconds: float
    progress: float
    # At the last sample grid: the share of objects in their boxes, and that share in the real photos.
    placement: tuple[float, float] | None = None
    # Once the run is finished: how recognisable each class's drawings are.
    verdict: Verdict | None = None


def train(
    data: FilePath,
    out: FilePath,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    config: FilePath | Mapping[str, Any] | None = None,
    split: str | None = None,
    images: FilePath | None = None,
    protocol: str | None = None,
    ids: FilePath | None = None,
    vocab: FilePath | None = None,
    device: str | None = None,
    dtype: str | None = None,
    micro_batch: int | None = None,
    gradient_checkpointing: bool = False,
    workers: int | None = None,
    save_minutes: float = 5,
    tracker: str | None = None,
    on_report: Callable[[Report], None] = lambda report: None,
    **settings: Any,
) -> Report:
    """Trains on `data` into the folder `out`. The same call again resumes; a larger budget extends.

    The keywords are the options of `boxpaint train`. `settings` are those that the run freezes: `recipe`,
    `preset`, `size`, `seed`, `batch_size`, `any_orientation`, `feature_losses`, `autoencoder` and `init`.
    Ctrl-C saves, then raises KeyboardInterrupt.
    """
    folder, request = RunFolder(Path(out)), make_request(config, settings)
    asked = {"steps": steps, "minutes": minutes}
    budget = None if steps is None and minutes is None else Budget.checked(asked, "train")
    init = find_trained_model(request.init, vocab) if request.init else None
    if init and request.passes:
        init.check_scenery()
    photos, held_out = read_for_training(data, split, images=images, protocol=protocol, ids=ids)
    check_outside(photos.places, folder.path, folder.model, folder.path / SAMPLES)
    machine, accelerator = set_up_machine(device, dtype, micro_batch, workers, tracker, folder.path)
    leading = accelerator.is_main_process

    with locked(folder.path, RUN_MODEL, SAMPLES, LATENTS) if leading else nullcontext():
        notes = _start_or_check(folder, request, photos, init, budget, machine) if leading else []
        if not held_out:
            notes.append(
                "No photos are held out, so the samples show training layouts and nothing is scored."
            )
        accelerator.wait_for_everyone()
        if (frozen := folder.settings()) is None:
            raise BoxpaintError(f"This machine does not see {folder.path}. Put it on a shared file system.")
        codec = Codec(frozen.model.codec, machine.device, folder.model)
        trainer = _trainer(folder, frozen, photos, init, codec, machine)
        cast(LayoutUNet, trainer.network).recompute_activations = gradient_checkpointing

        keeper = Keeper(folder, frozen, trainer, accelerator, codec, (photos, held_out), save_minutes)

        def report() -> Report:
            loss = fmean(trainer.losses[-100:]) if trainer.losses else None
            progress = frozen.budget.progress(trainer.step, trainer.seconds)
            return Report(
                frozen,
                notes,
                folder.model,
                trainer.step,
                loss,
                trainer.seconds,
                progress,
                keeper.placement,
                keeper.verdict,
            )

        with _stopping_on_signals(trainer), closing(trainer.run(frozen.budget)) as steps_run:
            if leading:
                on_report(report())
                for progress in steps_run:
                    on_report(report())
                    keeper.after_step(progress)
                keeper.finish()
            else:
                deque(steps_run, maxlen=0)
        accelerator.wait_for_everyone()
    if report().progress < 1:
        raise KeyboardInterrupt
    return report()


def distill(
    model: FilePath, data: FilePath, out: FilePath, *, passes: int | None = None, **options: Any
) -> Report:
    """Trains a student that draws as `model` does in `passes` passes. The other keywords are `train`'s."""
    earlier = RunFolder(Path(out)).settings()
    if passes is None:
        passes = (earlier and earlier.passes) or DEFAULT_PASSES
    return train(data, out, init=model, passes=passes, **options)


def _start_or_check(
    folder: RunFolder,
    request: Request,
    data: Dataset,
    init: ModelSource | None,
    budget: Budget | None,
    machine: Machine,
) -> list[str]:
    """Leaves the folder with the settings to train by, and gives notes for the user."""
    notes = [*data.problems, *upgrade_run(folder, data)]
    frozen = folder.settings()
    if frozen is None:
        frozen = plan(request, data, init, budget, machine.device)
        # Before anything is frozen, so that the command can be repeated with --no-feature-losses.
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
        folder.adopt_autoencoder(
            init.weights.parent / AUTOENCODER_FOLDER if init else Path(str(frozen.autoencoder))
        )
    return notes


def _trainer(
    folder: RunFolder,
    settings: RunSettings,
    data: Dataset,
    init: ModelSource | None,
    codec: Codec,
    machine: Machine,
) -> Trainer:
    if settings.passes and init is None:
        raise BoxpaintError(f"{folder.path} is a student's run. Resume it with `boxpaint distill`.")
    if settings.init and init is None and not folder.has_checkpoint:
        raise BoxpaintError(f"{folder.path} stopped before its first checkpoint. Give its --init again.")
    task = make_task(settings, data, init, codec, machine.dtype, folder.path / LATENTS)
    trainer = Trainer(task, settings.optimisation, machine)
    if folder.has_checkpoint:
        folder.restore(trainer)
    return trainer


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
