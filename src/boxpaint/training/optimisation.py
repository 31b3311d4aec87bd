"""How weights are updated, and for how long."""

from collections.abc import Collection
from typing import Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from boxpaint.options import MAX_SEED
from boxpaint.training.muon import Muon
from boxpaint.validation import Record

DISCRIMINATOR_RATE_SHARE = 0.5


class Optimisation(Record):
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    # Over all processes and micro-batches.
    batch_size: PositiveInt = 32
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.02
    warmup_steps: NonNegativeInt = 40
    # The last share of the budget, over which the rate falls to 0.
    decay_share: float = Field(default=0.5, ge=0, le=1)
    gradient_clip: PositiveFloat | None = 1
    ema: float = Field(default=0.999, ge=0, lt=1)
    ema_warmup: bool = True

    def rate(self, steps_since_start: int, progress: float) -> float:
        warmup = min(1, (steps_since_start + 1) / (self.warmup_steps + 1))
        decay = min(1, (1 - progress) / self.decay_share) if self.decay_share else 1
        return self.learning_rate * warmup * decay

    def ema_decay(self, step: int) -> float:
        return min(self.ema, (1 - 1 / (step + 1)) ** 20) if self.ema_warmup else self.ema

    def optimizers(
        self, network: nn.Module, outer_layers: Collection[str], dtype: torch.dtype
    ) -> list[torch.optim.Optimizer]:
        """Muon takes the hidden matrices, and AdamW the other weights. Frozen weights get neither."""
        hidden = [
            layer.weight
            for name, layer in network.named_modules()
            if self.optimizer == "muon"
            and isinstance(layer, nn.Linear | nn.Conv2d)
            and layer.weight.requires_grad
            and name.rpartition(".")[2] not in outer_layers
        ]
        taken = set(map(id, hidden))
        rest = [weight for weight in network.parameters() if weight.requires_grad and id(weight) not in taken]
        if not hidden:
            return [torch.optim.AdamW(rest, weight_decay=self.weight_decay)]
        muon = Muon(hidden, self.learning_rate, self.weight_decay, dtype)
        return [muon, torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0)] if rest else [muon]

    def discriminator_optimizer(self, discriminator: nn.Module) -> torch.optim.Optimizer:
        group = {"params": discriminator.parameters(), "rate_share": DISCRIMINATOR_RATE_SHARE}
        return torch.optim.AdamW([group], betas=(0.0, 0.99))


class Budget(Record):
    """The whole run's length. With both, it ends at whichever comes first."""

    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None

    def __str__(self) -> str:
        return " or ".join(
            f"{amount:,.10g} {unit[:-1] if amount == 1 else unit}" for unit, amount in self if amount
        )

    def progress(self, step: int, seconds: float) -> float:
        by_steps = step / self.steps if self.steps else 0
        by_time = seconds / 60 / self.minutes if self.minutes else 0
        return min(1, max(by_steps, by_time))
