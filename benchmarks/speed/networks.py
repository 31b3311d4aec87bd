"""One pass of the published networks, against the machine's own rate for matrix products."""

from collections.abc import Iterator
from unittest.mock import patch

import torch
from timing import seconds, table

from boxpaint.models.published import PUBLISHED
from boxpaint.models.weights import empty_network
from boxpaint.networks import winograd
from boxpaint.networks.tokens import tokenize

# The GFLOP of one pass with direct convolutions.
GFLOP = {"coco-256-small": 567, "coco-256": 2249}
SIDE = 2048


@torch.no_grad()
def _row(name: str) -> list[str]:
    config, matrix = PUBLISHED[name].network, torch.randn(SIDE, SIDE)
    network = empty_network(config).to_empty(device="cpu").to(memory_format=torch.channels_last).eval()
    for weight in network.parameters():
        spread = (3 / weight[0].numel()) ** 0.5
        weight.uniform_(-spread, spread)
    x, time, outputs = torch.randn(1, 3, 256, 256), torch.tensor([421.5]), {}
    condition = network.condition(tokenize([None], config), 256, 256)

    def ours() -> None:
        outputs["ours"] = network(x, time, condition)

    def direct() -> None:
        with patch.object(winograd, "pays", lambda *_: False):
            outputs["direct"] = network(x, time, condition)

    ours()
    fast, products = seconds(ours, lambda: [matrix @ matrix for _ in range(5)])
    (slow,) = seconds(direct, repeats=1)
    gflop, rate = GFLOP[name], 5 * 2 * SIDE**3 / 1e9 / products
    error = (outputs["ours"] - outputs["direct"]).abs().max()
    share = gflop / fast / rate
    return [
        f"`{name}`",
        f"{fast:.2f} s",
        f"{slow:.2f} s",
        f"{error:.0e}",
        f"{share:.2f} of {rate:.0f}",
    ]


def published_pass() -> None:
    rows: Iterator[list[str]] = map(_row, GFLOP)
    table(
        [
            "Network",
            "A pass",
            "Without Winograd",
            "Largest difference",
            "Share of the GFLOP/s",
        ],
        rows,
    )
