import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close
from toy import NETWORK

from boxpaint.networks.attention import FEW_PATCHES, attend
from boxpaint.networks.config import NetworkConfig
from boxpaint.networks.rasterizer import WAVES, mean_waves
from boxpaint.networks.tokens import Scene, tokenize
from boxpaint.networks.unet import LayoutUNet
from boxpaint.training.recipes import default

X = torch.randn(1, 3, 16, 24, generator=torch.Generator().manual_seed(0))


def random_network(**changes):
    torch.manual_seed(0)
    fields = default.NETWORK | NETWORK | {"class_rows": 4, "blocks_per_level": 1, "patch": 2} | changes
    network = LayoutUNet(NetworkConfig(**fields))
    for weight in network.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, std=0.1)
    return network


def random_scene(count, seed=0):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 0.5, (count, 2))
    return Scene(
        random.integers(1, 3, count), np.hstack([corners, corners + random.uniform(0.1, 0.5, (count, 2))])
    )


def output(network, *scenes):
    condition = network.condition(tokenize(scenes, network.config), 16, 24)
    return network(X.expand(len(scenes), -1, -1, -1), torch.full((len(scenes),), 500.0), condition)


@pytest.mark.parametrize("attention", ["object-aware", "cross", "self"])
def test_the_rest_of_the_batch_changes_nothing(attention):
    network, scene = random_network(attention=attention), random_scene(2)
    assert_close(
        output(network, scene, random_scene(40, 1), None)[:1], output(network, scene), atol=1e-4, rtol=0
    )


def test_the_order_of_objects_changes_nothing():
    network, scene = random_network(), random_scene(5)
    assert_close(
        output(network, Scene(scene.class_ids[::-1], scene.boxes[::-1])),
        output(network, scene),
        atol=1e-4,
        rtol=0,
    )


def test_no_objects_is_not_no_condition():
    empty, unconditional = output(random_network(), random_scene(0), None)
    assert (empty - unconditional).abs().mean() > 0.01


def test_a_plain_box_is_the_same_beside_a_masked_one():
    network, plain = random_network(masks=True), random_scene(1)
    masked = Scene(plain.class_ids, plain.boxes, np.eye(8, 12, dtype=np.float32)[None])
    together = output(network, plain, masked)
    assert_close(together[:1], output(network, plain), atol=1e-4, rtol=0)
    assert (together[0] - together[1]).abs().mean() > 0.01


@pytest.mark.parametrize(("start", "end"), [(0.1, 0.83), (0, 1), (0.51, 0.53)])
def test_painted_waves_match_numerical_integration(start, end):
    s = ((np.arange(80_000) + 0.5) / 80_000 - start) / (end - start)
    waves = np.cos(np.arange(WAVES)[:, None] * np.pi * s) * ((s > 0) & (s < 1))
    painted = mean_waves(torch.tensor(float(start)), torch.tensor(float(end)), 8)
    np.testing.assert_allclose(painted, waves.reshape(WAVES, 8, -1).mean(-1), atol=1e-3)


@pytest.mark.parametrize("patches", [FEW_PATCHES, FEW_PATCHES + 1])
def test_both_ways_to_attend_match_torch(patches):
    torch.manual_seed(0)
    q, k, v = torch.randn(2, 2, patches, 16), torch.randn(2, 2, 20, 16), torch.randn(2, 2, 20, 8)
    mask = torch.rand(2, 1, 1, 20) < 0.7
    assert_close(attend(q, k, v, mask), F.scaled_dot_product_attention(q, k, v, mask))


def test_recomputing_activations_keeps_the_gradient():
    def gradient(recompute):
        network = random_network()
        network.recompute_activations = recompute
        output(network, random_scene(3)).square().mean().backward()
        return [weight.grad for weight in network.parameters()]

    assert_close(gradient(True), gradient(False))
