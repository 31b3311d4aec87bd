"""The perceptual and adversarial losses, rollouts, styles and the verdict."""

import os
import signal

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close
from toy import TINY, checkpoint, weights_of, write_feature_network, write_toy_data

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.networks.styles import fit_splits
from boxpaint.networks.tokens import Scene, tokenize
from boxpaint.training.denoising import DenoisingLoss
from boxpaint.training.feature_losses import FeatureLosses, class_balance, class_coverage
from boxpaint.training.settings import Losses
from boxpaint.training.verdict import ClassVerdict

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def network_folder(tmp_path_factory):
    return write_feature_network(tmp_path_factory.mktemp("features"))


@pytest.fixture
def sharp(network_folder):
    return TINY | {"losses": {"feature_networks": [network_folder], "start_step": 2}}


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_each_side_learns_from_its_own_loss_alone(cells, tmp_path, name):
    settings = Losses(feature_networks=[write_feature_network(tmp_path, name)])
    losses = FeatureLosses(settings, 5, CPU, torch.float32)
    tokens = tokenize([Scene(np.array([1]), np.array([[0, 0, 0.5, 0.5]]))] * 2, cells.model.config.network)
    photos = torch.rand(2, 3, 32, 48, generator=torch.Generator().manual_seed(0))
    drawn = torch.stack([photos[0], -photos[1]]).requires_grad_()
    terms = losses(drawn, photos, tokens, (3, -4))
    assert terms.perceptual[0] < 1e-6 < 0.1 < terms.perceptual[1]

    def reached(term):
        weights = [drawn, *losses.heads.parameters()]
        gradients = torch.autograd.grad(term.sum(), weights, retain_graph=True, materialize_grads=True)
        return bool(gradients[0].any()), any(gradient.any() for gradient in gradients[1:])

    assert (reached(terms.generator), reached(terms.discriminator)) == ((True, False), (False, True))


def test_a_small_class_weighs_as_much_extra_as_a_large_one():
    boxes = torch.tensor([[[0, 0, 1, 1], [0, 0, 0.25, 0.25], [0.5, 0, 1, 0.5], [0.5, 0.5, 1, 1]]])
    coverage = class_coverage(torch.tensor([[0, 1, 2, 2]]), boxes, 4, 4, 4)
    assert_close(coverage.mean((2, 3)), torch.tensor([[1, 1 / 16, 1 / 2, 0]]))
    weights = class_balance(coverage, 0.25)[0, 0] * 1.5
    assert_close(weights[0], torch.tensor([1 + 0.25 * 16, 1, 1 + 0.25 * 2, 1 + 0.25 * 2]))


def test_a_run_with_all_losses_resumes_exactly_and_ignores_the_micro_batch(train_tiny, sharp, tmp_path):
    train_tiny("whole", steps=7, config=sharp)
    with pytest.raises(KeyboardInterrupt):
        train_tiny(
            steps=7, config=sharp, on_report=lambda at: at.step == 3 and os.kill(os.getpid(), signal.SIGINT)
        )
    train_tiny(steps=7, config=sharp)
    assert_close(weights_of(tmp_path / "run"), weights_of(tmp_path / "whole"), atol=0, rtol=0)
    train_tiny("pieces", steps=7, config=sharp, micro_batch=1)
    assert_close(weights_of(tmp_path / "pieces"), weights_of(tmp_path / "whole"), atol=1e-3, rtol=0)
    train_tiny(
        "soft",
        steps=7,
        config=sharp | {"losses": sharp["losses"] | {"perceptual": 0, "rollout_perceptual": 0}},
    )
    assert (
        weights_of(tmp_path / "soft")[0]["head.weight"] - weights_of(tmp_path / "run")[0]["head.weight"]
    ).abs().max() > 1e-3


def test_a_short_run_is_extended_past_the_start_of_the_losses(train_tiny, sharp, tmp_path):
    train_tiny(steps=2, config=sharp)
    assert not checkpoint(tmp_path / "run")["discriminator"]
    assert train_tiny(steps=4, config=sharp).step == 4
    assert checkpoint(tmp_path / "run")["discriminator"]


def test_a_rollout_is_the_samplers_own_sample_at_its_time(train_tiny, sharp, monkeypatch):
    seen, rolled_out = [], DenoisingLoss._rolled_out

    def recording(self, examples, noise):
        # A new network predicts 0, so the sampler only scales the noise down to its level.
        seen.append((examples[0].time, (rolled_out(self, examples, noise) / noise).median().item()))
        return noise

    monkeypatch.setattr(DenoisingLoss, "_rolled_out", recording)
    still = {"optimisation": {"batch_size": 4, "learning_rate": 1e-12}}
    pipe = boxpaint.load(train_tiny(steps=5, config=sharp | still).model)
    first, *later = pipe.model.noise_schedule.levels(pipe.config.sampling.steps)
    np.testing.assert_allclose(
        sorted(seen, reverse=True), [(at.time, at.sigma / first.sigma) for at in later], 1e-4
    )


def test_a_missing_feature_network_names_both_ways_on(
    train_tiny, run_cli, train_arguments, tmp_path, monkeypatch
):
    def offline(*arguments, **options):
        raise OSError("No connection.")

    monkeypatch.setattr("timm.create_model", offline)
    with pytest.raises(BoxpaintError, match=r"hf download timm/resnet18.*--no-feature-losses"):
        train_tiny(steps=None, minutes=0.001)
    assert run_cli(*train_arguments("run", 2, "--minutes", 0.001, "--no-feature-losses"))[0] == 0
    assert boxpaint.load(tmp_path / "run").config.sampling.steps == 12


def test_styles_are_equally_common():
    statistics, nodes = np.random.default_rng(0).random((64, 9)) ** 3, np.zeros(64, int)
    splits = fit_splits(statistics, 8)
    for _ in range(3):
        nodes = 2 * nodes + 1 + ((statistics * splits[nodes, :-1]).sum(1) > splits[nodes, -1])
    assert np.bincount(nodes - 7).tolist() == [8] * 8


def test_the_seed_picks_night_or_day_and_an_edit_keeps_it(train_tiny, tmp_path):
    data = write_toy_data(tmp_path / "data")
    for index in range(12):
        Image.new("RGB", (32, 32), (20 + index + 200 * (index < 6),) * 3).save(
            data / f"images/train/{index}.png"
        )
    config = TINY | {
        "network": TINY["network"] | {"styles": 2},
        "optimisation": {"batch_size": 8, "learning_rate": 1e-2, "warmup_steps": 2},
    }
    pipe = boxpaint.load(train_tiny(data=data, steps=60, config=config).model)
    # With no noise to read the light from, only the style can tell it.
    pictures = pipe({"objects": []}, n=8, noise=torch.zeros(8, 3, 16, 16)).images
    is_day = [np.mean(picture) > 128 for picture in pictures]
    assert 0 < sum(is_day) < 8
    assert [pipe.model.nearest_view(picture) for picture in pictures] == is_day


@pytest.mark.parametrize(
    ("counts", "rates", "verdict"),
    [
        ((500, 50), (0.9, 1, 1), "recognisable"),
        ((500, 50), (0.39, 1, 1), "not recognisable: train longer"),
        ((40, 50), (0.7, 1, 1), "partly recognisable: train longer, and label more than 40 of them"),
        ((500, 50), (0.3, 0.9, 0.4), "not recognisable: try a larger --size"),
        ((500, 3), (1, 1, 1), "unknown: too few held-out objects"),
        ((500, 50), (0.3, 0.3, 0.3), "unknown: the judge misses the real ones too"),
    ],
)
def test_a_verdict_says_what_would_help(counts, rates, verdict):
    assert ClassVerdict("card", *counts, *rates).verdict == verdict


def test_an_untrained_model_gets_a_bad_verdict(run_cli, train_arguments, tmp_path):
    data = write_toy_data(tmp_path / "data", photos=40)
    (data / "data.yaml").write_text("train: images/train\nval: images/more\nnames: [red, blue]\n")
    for kind, suffix in (("images", "png"), ("labels", "txt")):
        (data / kind / "val").rename(data / kind / "more")
        for index in range(20, 40):
            (data / kind / f"train/{index}.{suffix}").rename(data / kind / f"more/{index}.{suffix}")
    arguments = train_arguments("run", 1)
    status, _, errors = run_cli(arguments[0], data, *arguments[2:])
    rows = [line for line in (tmp_path / "run/verdict.md").read_text().splitlines() if "%" in line]
    assert status == 0 and len(rows) == 2
    assert all("| 0% |" in row and "| not recognisable" in row and row in errors for row in rows)


def test_without_held_out_photos_nothing_is_scored(train_tiny, tmp_path):
    report = train_tiny(steps=1, split="val")
    assert (report.placement, report.verdict) == (None, None) and "No photos are held out" in report.notes[-1]
    assert not (tmp_path / "run/placement.csv").exists()
