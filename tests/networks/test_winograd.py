import pytest
import torch
from torch.testing import assert_close

from boxpaint.networks import winograd
from boxpaint.networks.config import NetworkConfig
from boxpaint.networks.layers import ResidualBlock

SHAPE = {"class_rows": 3, "width": 32, "multipliers": [1], "blocks_per_level": 1, "attention_factors": []}
SHAPE |= {"head_width": 32, "layout_width": 32, "layout_depth": 0, "layout_heads": 1}


@pytest.mark.parametrize("norm", ["group", "position"])
@pytest.mark.parametrize(("direction", "grid"), [(None, (44, 28)), ("up", (18, 16)), ("down", (64, 72))])
def test_a_block_gives_the_direct_result_also_after_its_weights_change(monkeypatch, norm, direction, grid):
    torch.manual_seed(0)
    monkeypatch.setattr(winograd, "STRIP_VALUES", 1)
    block = ResidualBlock(64, 128, NetworkConfig(**SHAPE, norm=norm), direction).eval()
    x, embedding = torch.randn(2, 64, *grid) + 3 * torch.randn(2, 64, 1, 1), torch.randn(2, 128)
    for _ in range(2):
        with torch.no_grad():
            for weight in block.parameters():
                weight.add_(torch.randn_like(weight), alpha=0.03)
            fast = block(x, embedding)
        assert block.conv_out.transformed is not None
        assert_close(fast, block(x, embedding).detach(), atol=1e-4, rtol=0)
