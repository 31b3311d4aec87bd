"""Where and in what precision networks run."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from boxpaint.errors import BoxpaintError, suggest
from boxpaint.launch import index_on_machine

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def pick_device(name: str | torch.device | None) -> torch.device:
    """The named device, else the accelerator, else the CPU. Each process of a launch gets its own GPU."""
    accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    try:
        device = torch.device(name or accelerator or "cpu")
    except RuntimeError:
        raise BoxpaintError(f"Unknown device {name!r}. Use cpu, cuda, cuda:N or mps.") from None
    if device.type == "cpu":
        return device
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", index_on_machine())
    present = accelerator and accelerator.type == device.type
    if not present or (device.index or 0) >= torch.accelerator.device_count():
        raise BoxpaintError(f"This machine has no device {str(device)!r}. Leave it out, or use cpu.")
    return device


def device_name(device: torch.device) -> str:
    if device.type == "cpu":
        return f"CPU, {torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}"
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def pick_dtype(name: str | torch.dtype) -> torch.dtype:
    name = str(name).removeprefix("torch.")
    if name not in DTYPES:
        raise BoxpaintError(f"Unknown dtype {name!r}. {suggest(name, DTYPES)}")
    return DTYPES[name]


def fastest_dtype(device: torch.device) -> torch.dtype:
    """The half precision that the device has instructions for, else float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


@contextmanager
def autocast(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """Mixed precision, without cuDNN's attention, which compiles anew for each number of objects."""
    mixed = dtype != torch.float32
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with (
        torch.autocast(device.type, dtype if mixed else None, enabled=mixed),
        sdpa_kernel(kernels) if device.type == "cuda" else nullcontext(),
    ):
        yield


def is_out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA has an exception class of its own for this.
    return any(sign in str(error) for sign in ("out of memory", "can't allocate memory"))
