"""Against the outputs of the authors' code."""

import pytest
import seeded
import torch
from torch.testing import assert_close

import boxpaint
from boxpaint.diffusion.guidance import Guided
from boxpaint.diffusion.solvers import dpm_solver
from boxpaint.layered.stack import Condition
from boxpaint.layout import Layout
from boxpaint.layout.regions import Region
from boxpaint.models.authors import authors_tensors, import_checkpoint
from boxpaint.models.folder import find_model
from boxpaint.models.published import PUBLISHED
from boxpaint.models.trained import Scenes
from boxpaint.networks.tokens import tokenize
from boxpaint.training.objectives import HybridLoss

EXPECTED = seeded.outputs("tiny")
X = seeded.normal("x", (1, 3, 16, 16))


def assert_matches(actual, expected):
    assert_close(actual, expected, atol=1e-4, rtol=0)


def reference_tokens(config, count=1):
    scene = Scenes(Layout(**seeded.layout_for(config.classes)), config).of(Region(), config.size)
    return tokenize([scene] * count, config.network)


@pytest.mark.parametrize("name", ["tiny", "tiny-no-lfm"])
def test_small_networks(name, tmp_path):
    torch.save(seeded.weights(name), tmp_path / "weights.pt")
    (tmp_path / "config.yaml").write_text(seeded.authors_yaml(name))
    import_checkpoint(tmp_path / "weights.pt", tmp_path / "model", tmp_path / "config.yaml")
    pipe = boxpaint.load(tmp_path / "model", device="cpu")
    assert (
        sum(weight.numel() for weight in pipe.model.network.parameters()) == seeded.facts(name)["parameters"]
    )
    assert_matches(
        pipe.predict(X, seeded.TIME, seeded.layout_for(pipe.config.classes)), seeded.outputs(name)["output"]
    )


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tensors_have_the_authors_names_and_shapes(name):
    ours = {tensor.name: list(tensor.shape) for tensor in authors_tensors(PUBLISHED[name].network)}
    assert ours == seeded.facts(name)["tensors"]


@pytest.mark.large
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_networks(name, tmp_path):
    facts, path = seeded.facts(name), tmp_path / "checkpoint.pt"
    torch.save(seeded.weights(name), path)
    vocab = seeded.write_vocab(tmp_path / "vocab.json", 178) if name.startswith("vg") else None
    source = find_model(path, {"vocab": vocab})
    network = source.load_network()
    assert source.config.network == PUBLISHED[name].network
    assert sum(weight.numel() for weight in network.parameters()) == facts["parameters"]
    side, stride = facts["settings"]["image_size"], facts["output_stride"]
    x = seeded.normal("x", (1, facts["settings"]["in_channels"], side, side))
    with torch.no_grad():
        output = network(
            x, torch.tensor([seeded.TIME]), network.condition(reference_tokens(source.config), side, side)
        )
    path.unlink()
    assert_matches(output[..., ::stride, ::stride], seeded.outputs(name)["output"])


@pytest.mark.parametrize("layout", [None, {"objects": []}])
def test_empty_layout_is_the_unconditional_one(tiny, layout):
    assert_matches(tiny.predict(X, seeded.TIME, layout), EXPECTED["output_empty_layout"])


def test_fusion_module(tiny):
    network, tokens = tiny.model.network, reference_tokens(tiny.model.config)
    assert_matches(network.fusion(tokens).tokens, EXPECTED["layout_tokens"])
    assert_matches(network.condition(tokens, 16, 16).summary, EXPECTED["layout_global"])


def test_both_loss_terms(tiny):
    network = tiny.model.network
    condition = network.condition(reference_tokens(tiny.model.config, 3), 16, 16)
    noise, steps = seeded.normal("noise", (3, 3, 16, 16)), torch.tensor([0.0, 250, 999])
    loss, clean = HybridLoss(), EXPECTED["loss_x0"]
    terms = loss.terms(network(loss.noisy(clean, noise, steps), steps, condition), clean, noise, steps)
    assert_matches(terms[0], EXPECTED["loss_mse"])
    assert_matches(terms[1], EXPECTED["loss_vb"])


def test_solver_with_guidance(tiny):
    layout = Layout(**seeded.layout_for(tiny.config.classes))
    alone, paired = [Condition(layout)], [Condition(layout), Condition(None)]
    denoisers = (tiny.model.denoiser(conditions, (16, 16)) for conditions in (alone, paired))
    denoiser = Guided(*denoisers, tiny.config.sampling.guidance)
    *_, last = dpm_solver(denoiser, X, tiny.model.noise_schedule, 25, None)
    expected = EXPECTED["solver_network"]
    assert (last.sample - expected).abs().max() < 5e-3 * expected.std()
