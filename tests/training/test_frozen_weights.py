"""The loop trains any network, and leaves frozen weights alone."""

import pytest
import torch
from torch import nn

from boxpaint.training.loop import Task, Trainer
from boxpaint.training.machine import Machine
from boxpaint.training.optimisation import Budget, Optimisation


def new_trainer(optimizer):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(4, 4).requires_grad_(False), nn.Linear(4, 4, bias=False))

    def loss(examples):
        x = torch.tensor([list(example) for example in examples], dtype=torch.float32)
        return (network(x) - x).square().mean()

    task = Task(network, 8, lambda photo, position, random: random.normal(size=4), loss)
    settings = Optimisation(optimizer=optimizer, learning_rate=0.05, warmup_steps=0, decay_share=0)
    return Trainer(task, settings, Machine(torch.device("cpu"), torch.float32, None, 0))


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_frozen_weights_are_not_changed_copied_or_saved(optimizer):
    whole, stopped, resumed = (new_trainer(optimizer) for _ in range(3))
    list(whole.run(Budget(steps=40)))
    assert sum(whole.losses[-5:]) < 0.8 * sum(whole.losses[:5])
    assert whole.network[0].weight.equal(stopped.network[0].weight)
    assert whole.ema[0].weight is whole.network[0].weight

    list(stopped.run(Budget(steps=20)))
    state = stopped.state_dict()
    assert list(state["network"]) == list(state["average"]) == ["1.weight"]
    resumed.load_state_dict(state)
    list(resumed.run(Budget(steps=40)))
    torch.testing.assert_close(resumed.ema.state_dict(), whole.ema.state_dict())
