"""Times sampling on a CUDA GPU, and one pass of a published network.

python benchmarks/gpu.py [MODEL=LAYOUT ...]
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from speed.timing import seconds, table

import boxpaint
from boxpaint.devices import DTYPES, autocast
from boxpaint.models.published import PUBLISHED
from boxpaint.networks.tokens import tokenize
from boxpaint.networks.unet import LayoutUNet

EXAMPLES = Path(__file__).parents[1] / "examples"
BUNDLED = [f"{name}={EXAMPLES / name}.json" for name in ("cells", "shapes")]
PRECISIONS, MANY = ("float32", "bfloat16"), 64


def milliseconds(action: Callable[[], object], count: int = 1) -> str:
    """The median of three runs after a first one, for each of `count` items."""

    def finished() -> None:
        action()
        torch.cuda.synchronize()

    finished()
    return f"{1000 * seconds(finished)[0] / count:.1f} ms"


def sampling_row(model: str, layout: str, dtype: str) -> list[str]:
    draw = partial(boxpaint.load(model, device="cuda", dtype=dtype), boxpaint.Layout.read(layout))
    return [f"`{model}`, {dtype}", milliseconds(draw), milliseconds(partial(draw, n=MANY), MANY)]


@torch.no_grad()
def pass_row(network: LayoutUNet, dtype: str, batch: int) -> list[str]:
    device = torch.device("cuda")
    x, time = torch.randn(batch, 3, 256, 256, device=device), torch.full((batch,), 421.5, device=device)
    with autocast(device, DTYPES[dtype]):
        condition = network.condition(tokenize([None] * batch, network.config).to(device), 256, 256)
        eager, graph = milliseconds(lambda: network(x, time, condition)), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            network(x, time, condition)
        return [f"{dtype}, batch {batch}", eager, milliseconds(graph.replay)]


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    models = [pair.split("=") for pair in sys.argv[1:] or BUNDLED]
    rows = (sampling_row(*pair, dtype) for pair in models for dtype in PRECISIONS)
    table(["A picture", "Alone", f"One of {MANY}"], rows)
    with torch.device("cuda"):
        published = LayoutUNet(PUBLISHED["coco-256-small"].network).eval().requires_grad_(False)
    for weight in published.parameters():
        weight.normal_(std=weight[0].numel() ** -0.5)
    rows = (pass_row(published, dtype, batch) for dtype in PRECISIONS for batch in (1, 8))
    table(["A pass of `coco-256-small`", "Eager", "As a CUDA graph"], rows)
