import json
import shutil

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close
from toy import COLORS, NETWORK, TINY, checkpoint, write_toy_data

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.models.codecs import Codec
from boxpaint.models.published import PUBLISHED
from boxpaint.training.muon import Muon
from boxpaint.training.optimisation import Budget
from boxpaint.training.planning import plan
from boxpaint.training.settings import Request

LEARNING = TINY | {"optimisation": {"batch_size": 16, "learning_rate": 5e-3, "warmup_steps": 5}}
GREY = (120, 120, 120)
CPU = torch.device("cpu")


def color_at(image, x, y):
    pixel = np.array(image.getpixel((x, y)))
    return min(COLORS | {"grey": GREY}, key=lambda name: np.abs(pixel - COLORS.get(name, GREY)).sum())


def test_the_default_recipe_learns_to_place_objects(train_tiny, tmp_path):
    report = train_tiny(steps=120, config=LEARNING, tracker="tensorboard")
    pipe = boxpaint.load(tmp_path / "run", device="cpu")
    for label in ("red", "blue"):
        for image in pipe({"objects": [{"label": label, "box": [0.5, 0, 1, 0.5]}]}, n=3).images:
            assert [color_at(image, 12, 4), color_at(image, 3, 12)] == [label, "grey"]
    assert Image.open(tmp_path / "run/loss.png").size == (720, 400)
    assert Image.open(tmp_path / "run/samples/0000120.png").width > 400
    logged = EventAccumulator(str(tmp_path / "run/logs")).Reload().Scalars("loss")
    assert np.mean([event.value for event in logged[-100:]]) == pytest.approx(report.loss)


def test_outlines_condition_the_model_where_the_data_has_them(train_tiny, tmp_path):
    train_tiny(data=write_toy_data(tmp_path / "data", triangles=True), steps=160, config=LEARNING)
    pipe = boxpaint.load(tmp_path / "run", device="cpu")
    for corner, inside, outside in [((0.2, 0.8), (5, 10), (10, 5)), ((0.8, 0.2), (10, 5), (5, 10))]:
        layout = {"objects": [{"label": "red", "polygon": [(0.2, 0.2), (0.8, 0.8), corner]}]}
        for image in pipe(layout, n=3).images:
            assert [color_at(image, *inside), color_at(image, *outside)] == ["red", "grey"]


@pytest.mark.parametrize(
    "ablation",
    [
        {},
        {"layout_depth": 0},
        {"attention": "self"},
        {"attention": "cross"},
        {"layout_depth": 0, "attention": "self"},
    ],
)
def test_the_papers_recipe_and_its_ablations_train(train_tiny, tmp_path, ablation):
    optimisation = {"batch_size": 4, "learning_rate": 3e-3}
    report = train_tiny(
        steps=15, recipe="paper", config=TINY | {"network": NETWORK | ablation, "optimisation": optimisation}
    )
    losses = checkpoint(tmp_path / "run")["losses"]
    assert losses[-3:].mean() < 0.8 * losses[:3].mean()
    assert (report.settings.model.prediction, report.settings.augmentation.unconditional) == ("noise", 0.2)
    pipe = boxpaint.load(tmp_path / "run", device="cpu")
    assert pipe.predict(torch.zeros(1, 3, 16, 16), 10, None).shape == (1, 6, 16, 16)
    assert pipe.model.config.network.model_dump(include=set(ablation)) == ablation


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_mixed_precision_follows_float32(train_tiny, dtype):
    mixed, full = train_tiny(dtype=dtype).loss, train_tiny("full").loss
    assert mixed != full
    # In float16 the first steps are skipped while the loss scale settles.
    assert mixed == pytest.approx(full, rel=0.05)


@pytest.mark.parametrize(
    ("preset", "size", "dropout", "batch", "rate", "steps"),
    [
        ("coco-256", 256, 0, 32, 1e-5, 1_150_000),
        ("coco-256-small", 256, 0, 32, 1e-5, 1_400_000),
        ("coco-128", 128, 0.1, 64, 2e-5, 300_000),
        ("vg-256", 256, 0.1, 32, 1e-5, 1_450_000),
        ("vg-128", 128, 0.1, 64, 2e-5, 300_000),
    ],
)
def test_presets_are_table_4(toy_data, preset, size, dropout, batch, rate, steps):
    settings = plan(Request(preset=preset), boxpaint.read_dataset(toy_data), None, None, CPU)
    optimisation = settings.optimisation
    assert (settings.model.size, settings.model.network.dropout, settings.budget.steps) == (
        (size, size),
        dropout,
        steps,
    )
    assert (optimisation.batch_size, optimisation.rate(0, 0.99), optimisation.ema_decay(0)) == (
        batch,
        rate,
        0.9999,
    )
    assert settings.model.network == PUBLISHED[preset].network.changed(class_rows=4)


def test_the_working_scale_follows_the_objects_and_the_network_follows_the_time(tmp_path):
    def planned(object_side, minutes):
        folder = tmp_path / f"{object_side}-{minutes}"
        (folder / "images").mkdir(parents=True)
        (folder / "labels").mkdir()
        Image.new("RGB", (1200, 1200)).save(folder / "images/0.jpg")
        (folder / "labels/0.txt").write_text(f"0 0.5 0.5 {object_side} {object_side}")
        (folder / "classes.txt").write_text("piece")
        return plan(Request(), boxpaint.read_dataset(folder), None, Budget(minutes=minutes), CPU).model

    large_objects, small_objects = planned(0.3, 0.01), planned(1 / 20, 10_000)
    assert (large_objects.size, small_objects.size, small_objects.window) == ((128, 128), (320, 320), 128)
    assert sum(large_objects.network.multipliers) < sum(small_objects.network.multipliers)


def test_fine_tuning_keeps_the_rows_of_shared_classes(train_tiny, tmp_path):
    train_tiny("parent")
    data = write_toy_data(tmp_path / "data", names=("white", "blue"))
    train_tiny(data=data, init=tmp_path / "parent", steps=1, config={"optimisation": {"learning_rate": 1e-9}})
    parent, child = (boxpaint.load(tmp_path / name, device="cpu") for name in ("parent", "run"))
    x = torch.randn(1, 3, 16, 16)

    def output(pipe, label):
        return pipe.predict(x, 900, label and {"objects": [{"label": label, "box": [0, 0, 0.5, 0.5]}]})

    assert child.labels == ["white", "blue"]
    assert_close([output(child, "blue"), output(child, None)], [output(parent, "blue"), output(parent, None)])
    assert (output(child, "white") - output(parent, "red")).abs().max() > 1e-3


def test_fine_tuning_one_of_the_authors_models(train_tiny, tiny, tiny_folder, tmp_path):
    data = write_toy_data(tmp_path / "data")
    (data / "data.yaml").write_text((data / "data.yaml").read_text().replace("blue", "Dog"))
    config = {"optimisation": {"learning_rate": 1e-9, "batch_size": 2}}
    assert train_tiny(data=data, init=tiny_folder, steps=1, config=config).settings.recipe == "paper"
    x, layout = torch.randn(1, 3, 16, 16), {"objects": [{"label": "dog", "box": [0, 0, 0.5, 0.5]}]}
    child = boxpaint.load(tmp_path / "run", device="cpu")
    assert_close(child.predict(x, 500, layout), tiny.predict(x, 500, layout), atol=1e-4, rtol=0)
    with pytest.raises(BoxpaintError, match="has the paper recipe"):
        train_tiny("other", init=tiny_folder, recipe="default")


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_latent_model_encodes_each_view_once_and_travels_whole(train_tiny, tmp_path, monkeypatch, recipe):
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    AutoencoderKL(**blocks, block_out_channels=[8, 8], norm_num_groups=4, latent_channels=5).save_pretrained(
        tmp_path / "vae"
    )
    config = TINY | {"network": NETWORK, "recipe": recipe, "augmentation": {"cached_views": 1}}
    data = write_toy_data(tmp_path / "data", photos=4)
    shutil.copy(data / "images/train/0.png", tmp_path / "vae")
    train_tiny(data=data, steps=5, config=config, autoencoder=tmp_path / "vae")
    assert not list((tmp_path / "run/model").rglob("*.png"))
    shutil.rmtree(tmp_path / "vae")
    with monkeypatch.context() as patch:
        patch.delattr(Codec, "encode")
        assert train_tiny(data=data, steps=10, config=config).step == 10
    pipe = boxpaint.load(shutil.move(tmp_path / "run/model", tmp_path / "moved"), device="cpu")
    assert (pipe.model.config.network.channels, pipe.model.config.codec.factor) == (5, 2)
    assert pipe({"objects": []}, steps=2, size=(30, 20)).images[0].size == (30, 20)
    assert str(tmp_path) not in json.dumps(pipe.model.config.model_dump())


@pytest.mark.parametrize("shape", [(24, 40), (40, 24), (16, 8, 3, 3)])
def test_muon_matches_torch(shape):
    torch.manual_seed(0)
    ours = torch.nn.Parameter(torch.randn(shape) / 10)
    theirs, start = torch.nn.Parameter(ours.detach().flatten(1).clone()), ours.detach().flatten(1).clone()
    reference = torch.optim.Muon([theirs], lr=0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    muon = Muon([ours], 0.01, 0.1, torch.float32)
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.flatten(1).clone()
        muon.step()
        reference.step()
    # Torch's works in bfloat16.
    assert (ours.flatten(1) - theirs).norm() < 0.03 * (theirs - start).norm()
