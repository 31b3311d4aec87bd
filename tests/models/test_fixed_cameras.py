"""A fixed camera's scenery stays out of the model folder, and each layout meets its own view."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file, save_file
from toy import TINY, write_toy_data

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.models.folder import find_model
from boxpaint.training.previews import CELL, COLUMNS

# The model learns nothing, so each of its pictures shows the bare scenery.
UNTRAINED = TINY | {"size": 32, "optimisation": {"batch_size": 4, "learning_rate": 1e-9}}
OPTIONS = {"steps": 1, "device": "cpu", "dtype": "float32"}
EMPTY = {"objects": []}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two views: a red band with the object on the left, and a blue band with the object on the right."""
    folder = write_toy_data(tmp_path_factory.mktemp("camera"), names=["white"], photos=24)
    for path in folder.glob("images/*/*.png"):
        index, photo = int(path.stem), Image.new("RGB", (32, 32))
        x, y = 2 + 22 * (index % 2), 20 + index % 3 + 3 * (path.parent.name == "val")
        photo.paste((0, 250, 0), (0, 0, 32, 16))
        photo.paste(("red", "blue")[index % 2], (0, 0, 32, 6))
        photo.paste("white", (x, y, x + 6, y + 6))
        photo.putpixel((index, 17), (40, 40, 40))
        photo.save(path)
        labels = folder / "labels" / path.parent.name / f"{index}.txt"
        labels.write_text(f"0 {(x + 3) / 32} {(y + 3) / 32} {6 / 32} {6 / 32}\n")
    return folder


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    return boxpaint.train(data, tmp_path_factory.mktemp("run"), config=UNTRAINED, **OPTIONS).model.parent


def pixels(model):
    return np.array(boxpaint.load(model, device="cpu")(EMPTY, n=4).images)


def holds_no_picture(model):
    files = {path.name for path in model.rglob("*")}
    shapes = [tensor.shape for tensor in load_file(model / "weights.safetensors").values()]
    return files == {"config.json", "weights.safetensors"} and not any(s[1:] == (3, 32, 32) for s in shapes)


def shows_blue(picture):
    red, _, blue = np.asarray(picture.convert("RGB"), int)[picture.height // 16, picture.width // 2]
    return blue > red


def as_version_2(run, copy):
    shutil.copytree(run, copy)
    weights, config = copy / "model/weights.safetensors", copy / "model/config.json"
    save_file(load_file(weights) | load_file(copy / "scenery.safetensors"), copy / "whole")
    (copy / "whole").replace(weights)
    (copy / "scenery.safetensors").unlink()
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 2}))
    return copy


def test_sharing_the_scenery_is_a_step_of_its_own(run, data, tmp_path, run_cli):
    shared = shutil.copytree(run / "model", tmp_path / "shared")
    assert holds_no_picture(shared) and "Scenery   missing" in run_cli("inspect", shared)[1]
    with pytest.raises(BoxpaintError, match=r"scenery\.safetensors is missing"):
        boxpaint.load(shared)
    with pytest.raises(BoxpaintError, match=r"scenery\.safetensors is missing"):
        boxpaint.distill(shared, data, tmp_path / "student", **OPTIONS)
    assert not (tmp_path / "student").exists()
    shutil.copy(run / "scenery.safetensors", shared)
    for model in (shared, run / "model"):
        assert np.array_equal(pixels(model), pixels(run))
        assert find_model(model).digest() == find_model(run).digest()


def test_other_scenery_makes_another_model(run, tmp_path):
    other = shutil.copytree(run, tmp_path / "other")
    scenery = {name: -tensor for name, tensor in load_file(run / "scenery.safetensors").items()}
    save_file(scenery, other / "scenery.safetensors")
    assert find_model(other).digest() != find_model(run).digest()


def test_a_version_2_model_draws_the_same_and_its_run_moves_the_scenery_out(run, data, tmp_path):
    old, digest = as_version_2(run, tmp_path / "old"), find_model(run).digest()
    alone = shutil.copytree(old / "model", tmp_path / "alone")
    assert not holds_no_picture(alone)
    assert np.array_equal(pixels(alone), pixels(run)) and find_model(alone).digest() == digest
    boxpaint.train(data, old, **OPTIONS)
    assert holds_no_picture(old / "model") and find_model(old).digest() == digest


def test_fine_tuning_and_distillation_put_no_picture_in_the_model(run, data, toy_data, tmp_path):
    old = as_version_2(run, tmp_path / "old")
    student = boxpaint.distill(old, data, tmp_path / "student", **OPTIONS).model
    assert holds_no_picture(student) and np.abs(pixels(student) - pixels(run).astype(int)).mean() < 5
    for name, parent in {"a": old, "b": shutil.copytree(run / "model", tmp_path / "shared")}.items():
        tuned = boxpaint.train(toy_data, tmp_path / name, init=parent, config=UNTRAINED, **OPTIONS).model
        assert holds_no_picture(tuned) and np.abs(pixels(tuned)[:, :4].mean((0, 1, 2)) - 120).max() < 40


def test_fine_tuning_may_drop_the_scenery(run, toy_data, tmp_path):
    boxpaint.train(toy_data, tmp_path, init=run, config={"network": {"scenery": None}}, **OPTIONS)
    assert not (tmp_path / "scenery.safetensors").exists() and len(pixels(tmp_path)) == 4


@pytest.mark.parametrize(
    "command", [("generate", "--split", "train"), ("synth", "-n", 16), ("synth", "-n", 16, "--into-photos")]
)
def test_objects_stand_where_they_do_in_the_view_that_is_drawn(run, data, tmp_path, run_cli, command):
    name, *options = command
    assert run_cli(name, data, "-m", run, "-o", tmp_path, "--steps", 2, *options)[0] == 0
    made = [sample for sample in boxpaint.read_dataset(tmp_path) if sample.split != "val"]
    sides = {(shows_blue(one.open_image()), item.box[0] > 0.4) for one in made for item in one.layout.objects}
    assert sides == {(False, False), (True, True)}


def test_the_sample_grid_draws_each_layout_in_its_photos_view(run):
    grid = Image.open(next((run / "samples").glob("*.png")))
    columns = min(COLUMNS, grid.width // CELL)
    width, height = grid.width // columns, grid.height // 3
    photos, pictures = (
        [shows_blue(grid.crop((at * width, top, (at + 1) * width, top + height))) for at in range(columns)]
        for top in (0, 2 * height)
    )
    assert photos == pictures == [False, True]
