"""How a run is computed. None of it changes the result beyond rounding, so it may change on resume."""

from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import Accelerator

from boxpaint.devices import fastest_dtype, pick_device, pick_dtype
from boxpaint.errors import BoxpaintError


@dataclass(frozen=True)
class Machine:
    accelerator: Accelerator
    device: torch.device
    dtype: torch.dtype
    micro_batch: int | None
    workers: int


def set_up_machine(
    device: str | None = None,
    dtype: str | None = None,
    micro_batch: int | None = None,
    workers: int | None = None,
    tracker: str | None = None,
    log_folder: Path | None = None,
) -> Machine:
    place = pick_device(device)
    try:
        accelerator = Accelerator(cpu=place.type == "cpu", log_with=tracker, project_dir=log_folder)
    except ValueError as error:
        raise BoxpaintError(str(error)) from None
    if tracker and not accelerator.log_with:
        raise BoxpaintError(f"The tracker {tracker} is not installed. Install its package, or leave it out.")
    launched_with = {"bf16": "bfloat16", "fp16": "float16"}.get(accelerator.mixed_precision)
    precision = pick_dtype(dtype or launched_with or fastest_dtype(place))
    if workers is None:
        # On a CPU, workers would only take cores from the network.
        workers = 0 if place.type == "cpu" else min(8, max(2, torch.get_num_threads()))
    return Machine(accelerator, place, precision, micro_batch, workers)
