"""The one training loop. It is a generator, so the caller owns progress, previews and saving."""

import copy
import math
import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Generic

import torch
from torch import Tensor, nn

from boxpaint.devices import autocast, is_out_of_memory
from boxpaint.errors import BoxpaintError
from boxpaint.seeding import Purpose, stream
from boxpaint.training.batches import Batches, Example, MakeExample
from boxpaint.training.machine import Machine
from boxpaint.training.optimisation import Budget, Optimisation


@dataclass(frozen=True)
class Task(Generic[Example]):
    """What to train. Only the weights that require a gradient are updated, averaged and saved."""

    network: nn.Module
    photos: int
    make_example: MakeExample[Example]
    # Gives the mean loss of the examples.
    loss: Callable[[Sequence[Example]], Tensor]
    # An adversarial loss's network. It has its own optimiser, and is not saved in the model.
    discriminator: nn.Module | None = None
    # The names of the network's input and output layers. Muon is for hidden layers, so AdamW trains these.
    outer_layers: Collection[str] = ()


class Trainer(Generic[Example]):
    def __init__(self, task: Task[Example], settings: Optimisation, machine: Machine) -> None:
        self.task, self.settings, self.machine = task, settings, machine
        self.network = task.network.to(machine.device).train()
        weights = list(self.network.named_parameters(remove_duplicate=False))
        self.frozen = {name: weight for name, weight in weights if not weight.requires_grad}
        # The moving average of the weights. It shares the frozen ones with the network.
        shared = {id(weight): weight for weight in self.frozen.values()}
        self.ema = copy.deepcopy(self.network, shared).eval().requires_grad_(False)
        matrix_dtype = torch.bfloat16 if machine.dtype == torch.bfloat16 else torch.float32
        self.optimizers = settings.optimizers(self.network, task.outer_layers, matrix_dtype)
        self.discriminator = (task.discriminator or nn.Module()).to(machine.device)
        self.trained = nn.ModuleList([self.network, self.discriminator])
        if task.discriminator:
            self.optimizers.append(settings.discriminator_optimizer(task.discriminator))
        self.scaler = torch.GradScaler(machine.device.type, enabled=machine.dtype == torch.float16)
        self.micro_batch = machine.micro_batch or settings.batch_size
        self.losses: list[float] = []
        self.seconds = 0.0
        # The seconds that this process has waited for examples.
        self.waited = 0.0
        # Where the rate's warm-up starts: 0, or the step at which a finished run was extended.
        self.warmup_start = 0
        self.finished = False
        self.stop_requested = False

    @property
    def step(self) -> int:
        return len(self.losses)

    def run(self, budget: Budget) -> Generator[float]:
        """Yields the share of the budget used after each step. Set `stop_requested` to end early."""
        if self.finished and budget.progress(self.step, self.seconds) < 1:
            self.warmup_start = self.step
        share = self.machine.share
        order = Batches(
            self.task.make_example, self.task.photos, self.settings.batch_size, self.settings.seed, *share
        )
        with closing(order.starting_at(self.step, self.machine.workers)) as batches:
            yield from self._steps(batches, budget)

    def _steps(self, batches: Iterator[list[Example]], budget: Budget) -> Iterator[float]:
        progress = budget.progress(self.step, self.seconds)
        clock, stop = time.perf_counter(), False
        while progress < 1 and not stop:
            asked = time.perf_counter()
            examples = next(batches)
            self.waited += time.perf_counter() - asked
            loss = self._backward(examples)
            elapsed = time.perf_counter() - clock
            clock += elapsed
            loss, elapsed, stop = self._all_reduce(loss, elapsed)
            self._update(loss, self.settings.rate(self.step - self.warmup_start, progress))
            self.losses.append(loss)
            self.seconds += elapsed
            progress = budget.progress(self.step, self.seconds)
            self.finished = progress >= 1
            yield progress

    def _backward(self, examples: Sequence[Example]) -> float:
        """Accumulates this process's share of the gradient, in smaller pieces if memory runs out."""
        while True:
            self.trained.zero_grad()
            key = self.step, self.machine.share[0]
            torch.manual_seed(stream(self.settings.seed, Purpose.STEP, *key).integers(2**32))  # For dropout.
            try:
                starts = range(0, len(examples), self.micro_batch)
                return sum(self._backward_piece(examples[i : i + self.micro_batch]) for i in starts)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self.micro_batch = min(self.micro_batch, len(examples)) // 2
                if not self.micro_batch:
                    raise BoxpaintError(
                        "One example does not fit in memory."
                        " Try --gradient-checkpointing or a smaller --size."
                    ) from None

    def _backward_piece(self, examples: Sequence[Example]) -> float:
        with autocast(self.machine.device, self.machine.dtype):
            loss = self.task.loss(examples) * (len(examples) / self.settings.batch_size)
        self.scaler.scale(loss).backward()
        return loss.item()

    def _all_reduce(self, loss: float, elapsed: float) -> tuple[float, float, bool]:
        """Sums gradients over processes once a step, so each may split its share in its own way."""
        weights = [weight for weight in self.trained.parameters() if weight.requires_grad]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        processes = self.machine.share[1]
        stats = torch.tensor([loss, elapsed / processes, self.stop_requested])
        if processes > 1:
            flat = torch.cat([*(gradient.flatten() for gradient in gradients), stats.to(self.machine.device)])
            torch.distributed.all_reduce(flat)
            *sums, stats = flat.split([*(weight.numel() for weight in weights), len(stats)])
            for gradient, total in zip(gradients, sums, strict=True):
                gradient.copy_(total.view(gradient.shape))
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        loss, elapsed, stop = stats.tolist()
        return loss, elapsed, stop > 0

    @torch.no_grad()
    def _update(self, loss: float, rate: float) -> None:
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.gradient_clip or math.inf)
        others = nn.utils.get_total_norm(
            [weight.grad for weight in self.discriminator.parameters() if weight.grad is not None]
        )
        overflowed = not (norm + others).isfinite()
        # In float16 an overflowed gradient is routine: the step is skipped, and the scaler lowers its scale.
        if not math.isfinite(loss) or (overflowed and not self.scaler.is_enabled()):
            raise BoxpaintError(
                f"The loss or its gradient is not finite at step {self.step + 1}."
                " The last checkpoint is intact. Resume with --dtype float32,"
                " or start a run with a lower learning_rate."
            )
        # Clipping spreads an overflow to every gradient, so all optimisers skip the step together.
        for optimizer in [] if overflowed else self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("rate_share", 1)
            optimizer.step()
        self.scaler.update()
        share = 1 - self.settings.ema_decay(self.step)
        pairs = zip(self.ema.parameters(), self.network.parameters(), strict=True)
        averages, weights = zip(*(pair for pair in pairs if pair[1].requires_grad), strict=True)
        torch._foreach_lerp_(averages, weights, share)
        for kept, buffer in zip(self.ema.buffers(), self.network.buffers(), strict=True):
            kept.copy_(buffer)

    def learned(self, network: nn.Module) -> dict[str, Tensor]:
        """The state of `self.network` or `self.ema`, without the frozen weights."""
        return {name: tensor for name, tensor in network.state_dict().items() if name not in self.frozen}

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.learned(self.network),
            "average": self.learned(self.ema),
            "discriminator": self.discriminator.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict(),
            "losses": torch.tensor(self.losses),
            "seconds": self.seconds,
            "warmup_start": self.warmup_start,
            "finished": self.finished,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"] | self.frozen)
        self.ema.load_state_dict(state["average"] | self.frozen)
        # A discriminator is new if the run has just been extended to the step at which it starts.
        if state.get("discriminator") and self.task.discriminator:
            self.discriminator.load_state_dict(state["discriminator"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=False):
            optimizer.load_state_dict(saved)
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.losses = state["losses"].tolist()
        self.seconds, self.warmup_start = state["seconds"], state["warmup_start"]
        self.finished = state["finished"]
