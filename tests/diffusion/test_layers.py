import torch

from boxpaint.diffusion.denoiser import Estimate, NoiseLevel
from boxpaint.diffusion.layers import Backdrop, Layer, Layered, Switched

LEVEL = NoiseLevel(0.6, 0.8, 500)
X = torch.randn(2, 3, 4, 4, generator=torch.Generator().manual_seed(0))
LEFT = (torch.arange(4) < 2).float().expand(4, 4)


def gaussians(means):
    """The exact denoiser of data that is normal around each mean, with a spread of 1."""
    mean = torch.tensor(means)[:, None, None, None]
    return lambda x, level: Estimate(mean + level.alpha * (x - level.alpha * mean))


def test_each_cell_gets_its_layers_estimate():
    layers = [Layer(0, 1.0, LEFT), Layer(1, 5.0), Layer(0, -1.0, 1 - LEFT)]
    means = torch.stack([2 * LEFT - 1, torch.full((4, 4), 5)])[:, None]
    for batch_size in (1, 2, 3):
        clean = Layered(gaussians, layers, batch_size)(X, LEVEL).x0
        torch.testing.assert_close(clean, 0.64 * means + 0.6 * X)


def test_a_shift_pulls_the_estimate_its_own_way_and_leaves_the_sample():
    """Blended as noise predictions, the shift would push the other way."""
    before = X.clone()
    plain, shifted = (
        Layered(gaussians, [Layer(0, 0.0, shift=shift), Layer(1, 0.0)], 2)(X, LEVEL).x0
        for shift in (None, LEFT.expand(3, 4, 4))
    )
    torch.testing.assert_close(shifted[0] - plain[0], 0.6 * 0.8 * LEFT.expand(3, 4, 4))
    assert torch.equal(shifted[1], plain[1]) and torch.equal(X, before)


def test_switch():
    switched = Switched(gaussians([1.0]), gaussians([2.0]), LEVEL.log_snr)
    assert switched(0 * X, NoiseLevel(0, 1, 1000)).x0.unique().tolist() == [1]
    torch.testing.assert_close(switched(0 * X, LEVEL).x0, torch.full_like(X, 0.64 * 2))


def test_a_layer_sees_the_backdrop_outside_its_view():
    backdrop, seen = Backdrop(torch.ones_like(X), -X), []
    layers = [Layer(0, 0.0, visible=LEFT), Layer(1, 0.0)]
    Layered(lambda means: lambda x, level: seen.append(x) or Estimate(x), layers, 2, backdrop)(X, LEVEL)
    torch.testing.assert_close(seen[0][0], torch.where(LEFT > 0, X[0], 0.6 - 0.8 * X[0]))
    assert torch.equal(seen[0][1], X[1])
