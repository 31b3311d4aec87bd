"""How a run is computed. None of it changes the result beyond rounding, so it may change on resume."""

from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import Accelerator

from boxpaint.devices import fastest_dtype, pick_device, pick_dtype
from boxpaint.errors import BoxpaintError
from boxpaint.options import RunOptions


@dataclass(frozen=True)
class Machine:
    device: torch.device
    dtype: torch.dtype
    micro_batch: int | None
    workers: int
    # This process's index among those that share each batch, and their number.
    share: tuple[int, int] = (0, 1)


def set_up_machine(options: RunOptions, log_folder: Path | None = None) -> tuple[Machine, Accelerator]:
    place, tracker = pick_device(options.get("device")), options.get("tracker")
    try:
        accelerator = Accelerator(cpu=place.type == "cpu", log_with=tracker, project_dir=log_folder)
    except ValueError as error:
        raise BoxpaintError(str(error)) from None
    if tracker and not accelerator.log_with:
        raise BoxpaintError(f"The tracker {tracker} is not installed. Install its package, or leave it out.")
    launched_with = {"bf16": "bfloat16", "fp16": "float16"}.get(accelerator.mixed_precision)
    precision = pick_dtype(options.get("dtype") or launched_with or fastest_dtype(place))
    workers = _usual_workers(place) if (asked := options.get("workers")) is None else asked
    share = accelerator.process_index, accelerator.num_processes
    return Machine(place, precision, options.get("micro_batch"), workers, share), accelerator


def lone_machine(device: torch.device) -> Machine:
    """For a network that this process trains alone, even if it is one of several in a launch."""
    return Machine(device, fastest_dtype(device), None, _usual_workers(device))


def _usual_workers(device: torch.device) -> int:
    # On a CPU, one thread keeps up with the network.
    return 0 if device.type == "cpu" else min(8, max(2, torch.get_num_threads()))
