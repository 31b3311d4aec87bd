"""The Classification Score: a classifier learns from generated objects, and is tested on real ones."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from boxpaint.errors import BoxpaintError
from boxpaint.metrics.disk_array import DiskArray
from boxpaint.training.loop import Task, Trainer
from boxpaint.training.machine import Machine
from boxpaint.training.optimisation import Budget, Optimisation

SIDE, SHIFT, BATCH_SIZE = 32, 4, 64
_PIXELS = SIDE * SIDE * 3
Example = tuple[np.ndarray, int]


def store_crops(path: Path, crops: Iterable[tuple[Image.Image, int]]) -> DiskArray:
    """Stores crops on disk. Each row is a crop's pixels, followed by its class id in four bytes."""
    rows = (
        np.frombuffer(
            crop.resize((SIDE, SIDE), Image.Resampling.BILINEAR).tobytes() + row.to_bytes(4), np.uint8
        )
        for crop, row in crops
    )
    return DiskArray(path, _PIXELS + 4, np.uint8).write(rows)


def make_classifier(name: str, classes: int) -> nn.Module:
    """An untrained timm network. A ResNet's stem does not downsample, as is usual for 32 px images."""
    if not timm.is_model(name):
        raise BoxpaintError(f"--classifier {name!r} is not a timm network. Try resnet101 or resnet18.")
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=classes)
    if isinstance(network, timm.models.ResNet):
        network.maxpool = nn.Identity()
        if isinstance(network.conv1, nn.Conv2d):
            network.conv1 = nn.Conv2d(3, network.conv1.out_channels, 3, padding=1, bias=False)
    return network.to(memory_format=torch.channels_last)


def classification_score(
    network: nn.Module,
    generated: DiskArray,
    real: DiskArray,
    epochs: int,
    machine: Machine,
    on_progress: Callable[[float], None],
) -> float:
    def logits_and_rows(examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        pixels = torch.from_numpy(np.stack([pixels for pixels, _ in examples])).to(machine.device)
        rows = torch.tensor([row for _, row in examples], device=machine.device)
        return network(pixels.permute(0, 3, 1, 2) / 127.5 - 1), rows

    task = Task(
        network,
        len(generated),
        partial(_shifted, generated),
        lambda examples: F.cross_entropy(*logits_and_rows(examples)),
    )
    settings = Optimisation(batch_size=BATCH_SIZE, optimizer="adamw", warmup_steps=10, ema=0)
    for share in Trainer(task, settings, machine).run(
        Budget(steps=math.ceil(epochs * len(generated) / BATCH_SIZE))
    ):
        on_progress(share)
    network.eval()
    right = 0
    with torch.inference_mode():
        for start in range(0, len(real), BATCH_SIZE):
            logits, rows = logits_and_rows([_example(row) for row in real[start : start + BATCH_SIZE]])
            right += int((logits.argmax(1) == rows).sum())
    return right / len(real)


def _shifted(crops: DiskArray, index: int, position: int, random: np.random.Generator) -> Example:
    """A crop with a random shift and mirror. It is not a closure, because workers receive it by pickle."""
    pixels, row = _example(crops[index])
    left, top = random.integers(2 * SHIFT + 1, size=2)
    padded = np.pad(pixels, ((SHIFT, SHIFT), (SHIFT, SHIFT), (0, 0)), "edge")
    return np.array(padded[top : top + SIDE, left : left + SIDE][:, :: random.choice((-1, 1))]), row


def _example(row: np.ndarray) -> Example:
    return row[:_PIXELS].reshape(SIDE, SIDE, 3), int.from_bytes(row[_PIXELS:].tobytes())
