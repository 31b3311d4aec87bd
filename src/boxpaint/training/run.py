"""`train`: start, resume or extend a run."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, cast

import torch
from accelerate import Accelerator

from boxpaint.datasets import Dataset, read_for_training
from boxpaint.devices import fastest_dtype, pick_device, pick_dtype
from boxpaint.errors import BoxpaintError
from boxpaint.files import replacing
from boxpaint.jobs.folders import check_outside, locked
from boxpaint.models.codecs import Codec
from boxpaint.models.folder import AUTOENCODER_FOLDER, RUN_MODEL, ModelSource, find_model
from boxpaint.models.loading import load_network
from boxpaint.models.trained import TrainedModel
from boxpaint.networks.unet import LayoutUNet
from boxpaint.seeding import Purpose, stream
from boxpaint.training.examples import DenoisingLoss, Examples
from boxpaint.training.fine_tuning import inherit
from boxpaint.training.loop import Machine, Task, Trainer
from boxpaint.training.loss_curve import draw_loss_curve
from boxpaint.training.optimisation import Budget
from boxpaint.training.planning import default_budget, plan
from boxpaint.training.previews import sample_grid
from boxpaint.training.run_folder import LATENTS, SAMPLES, RunFolder, changes
from boxpaint.training.settings import Request, RunSettings, make_request
from boxpaint.training.survey import data_digest

FilePath = str | PathLike[str]
# Sample grids are drawn at each such share of the budget, and at the end.
PREVIEW_SHARE = 0.1
# ...but no closer than this, so that they never cost a short run much of its time.
PREVIEW_SECONDS = 30


@dataclass(frozen=True)
class Report:
    """Where a run stands. `progress` is the share of its budget that is used."""

    settings: RunSettings
    data: Dataset
    model: Path
    step: int
    loss: float | None
    seconds: float
    progress: float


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
    `preset`, `size`, `seed`, `batch_size`, `any_orientation`, `autoencoder` and `init`.
    Ctrl-C saves, then raises KeyboardInterrupt.
    """
    folder, request = RunFolder(Path(out)), make_request(config, settings)
    check_outside(folder.path, Path(data))
    budget = Budget.checked({"steps": steps, "minutes": minutes}, "budget")
    budget = budget if steps or minutes else default_budget(request, folder.settings())
    init = find_model(request.init, vocab) if request.init else None
    photos, held_out = read_for_training(data, split, images=images, protocol=protocol, ids=ids)
    machine = _machine(device, dtype, micro_batch, workers, tracker, folder.path)
    accelerator = machine.accelerator

    with ExitStack() as stack:
        if accelerator.is_main_process:
            stack.enter_context(locked(folder.path, RUN_MODEL, SAMPLES, LATENTS))
            _start_or_check(folder, request, photos, init, budget, machine)
        accelerator.wait_for_everyone()
        frozen = folder.settings()
        if frozen is None:
            raise BoxpaintError(
                f"This machine does not see {folder.path}. Put the run on a shared file system."
            )
        codec = Codec(frozen.model.codec, machine.device, folder.model)
        trainer = _trainer(folder, frozen, photos, init, codec, machine)
        cast(LayoutUNet, trainer.network).recompute_activations = gradient_checkpointing
        model = TrainedModel(frozen.model, cast(LayoutUNet, trainer.average), codec, machine.dtype)
        accelerator.init_trackers("logs")
        stack.callback(_finish_trackers, accelerator)
        stack.enter_context(_stopping_on_signals(trainer))

        def report() -> Report:
            recent = trainer.losses[-100:]
            loss = sum(recent) / len(recent) if recent else None
            progress = budget.progress(trainer.step, trainer.seconds)
            return Report(frozen, photos, folder.model, trainer.step, loss, trainer.seconds, progress)

        def save(with_samples: bool) -> None:
            folder.save(trainer, frozen)
            with replacing(folder.path / "loss.png") as file:
                draw_loss_curve(trainer.losses).save(file, "PNG")
            if with_samples:
                with replacing(folder.path / SAMPLES / f"{trainer.step:07d}.png") as file:
                    sample_grid(model, held_out or photos).save(file, "PNG")

        saved = previewed = report()
        if accelerator.is_main_process:
            on_report(saved)
        for progress in trainer.run(budget):
            if not accelerator.is_main_process:
                continue
            on_report(now := report())
            accelerator.log({"loss": trainer.losses[-1]}, trainer.step)
            preview = (
                progress - previewed.progress >= PREVIEW_SHARE
                and now.seconds - previewed.seconds >= PREVIEW_SECONDS
            )
            if progress < 1 and (preview or now.seconds - saved.seconds >= 60 * save_minutes):
                save(preview)
                saved, previewed = now, now if preview else previewed
        if accelerator.is_main_process:
            save(with_samples=trainer.finished)
        accelerator.wait_for_everyone()
    if report().progress < 1:
        raise KeyboardInterrupt
    return report()


def _machine(
    device: str | None,
    dtype: str | None,
    micro_batch: int | None,
    workers: int | None,
    tracker: str | None,
    run: Path,
) -> Machine:
    place = pick_device(device)
    try:
        accelerator = Accelerator(cpu=place.type == "cpu", log_with=tracker, project_dir=run)
    except ValueError as error:
        raise BoxpaintError(str(error)) from None
    if tracker and not accelerator.log_with:
        raise BoxpaintError(f"The tracker {tracker} is not installed. Install its package, or leave it out.")
    launched_with = {"bf16": "bfloat16", "fp16": "float16"}.get(accelerator.mixed_precision)
    if workers is None:
        # On a CPU, workers would only take cores from the network.
        workers = 0 if place.type == "cpu" else min(8, torch.get_num_threads())
    return Machine(
        accelerator, place, pick_dtype(dtype or launched_with or fastest_dtype(place)), micro_batch, workers
    )


def _start_or_check(
    folder: RunFolder,
    request: Request,
    data: Dataset,
    init: ModelSource | None,
    budget: Budget,
    machine: Machine,
) -> None:
    frozen = folder.settings()
    if frozen is None:
        folder.freeze(frozen := plan(request, data, init, budget, machine.device))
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
    if frozen.model.codec.autoencoder == AUTOENCODER_FOLDER and not folder.has_checkpoint:
        folder.adopt_autoencoder(
            init.weights.parent / AUTOENCODER_FOLDER if init else Path(str(frozen.autoencoder))
        )


def _trainer(
    folder: RunFolder,
    settings: RunSettings,
    data: Dataset,
    init: ModelSource | None,
    codec: Codec,
    machine: Machine,
) -> Trainer:
    torch.manual_seed(stream(settings.optimisation.seed, Purpose.WEIGHTS).integers(2**32))
    network = LayoutUNet(settings.model.network)
    if settings.init and not folder.has_checkpoint:
        if init is None:
            raise BoxpaintError(f"{folder.path} stopped before its first checkpoint. Give its --init again.")
        inherit(network, settings.model, load_network(init), init.config)
    examples = Examples(data, settings)
    loss = DenoisingLoss(network, codec, examples.objective, folder.path / LATENTS)
    trainer = Trainer(Task(network, len(data), examples, loss), settings.optimisation, machine)
    if folder.has_checkpoint:
        folder.restore(trainer)
    return trainer


def _finish_trackers(accelerator: Accelerator) -> None:
    for tracker in accelerator.trackers:
        tracker.finish()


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
