"""The public Python API, and its reference page."""

import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toy import TINY, weights_of

import boxpaint
from boxpaint import BoxpaintError, Layout, Pipeline

ROOT = Path(__file__).parents[1]
CELL = {"objects": [{"label": "WBC", "box": [0.3, 0.3, 0.7, 0.7]}]}
CPU = {"device": "cpu", "dtype": "float32"}
COMMANDS = {
    "generate": [boxpaint.load, Pipeline.__call__],
    "edit": [boxpaint.load, Pipeline.edit],
    "train": [boxpaint.train],
    "distill": [boxpaint.distill],
    "synth": [boxpaint.synthesize],
    "eval": [boxpaint.evaluate],
}


@pytest.fixture(scope="module")
def styled(toy_data, tmp_path_factory):
    config = TINY | {"network": TINY["network"] | {"styles": 4}, "optimisation": {"learning_rate": 0.05}}
    return boxpaint.train(toy_data, tmp_path_factory.mktemp("styled"), steps=4, config=config, **CPU).model


def test_dir_and_the_version(run_cli):
    assert {"load", "train", "Layout", "__version__"} <= set(dir(boxpaint))
    assert all(getattr(boxpaint, name) for name in dir(boxpaint))
    assert run_cli("--version")[:2] == (0, f"boxpaint {boxpaint.__version__}\n")


def test_help_loads_no_large_library():
    code = "import sys, boxpaint.cli.app; assert {'torch', 'numpy', 'pydantic'}.isdisjoint(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_keyword_is_typed_documented_and_a_flag(command, run_cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    flags = run_cli(command, "--help")[1].replace("--no-", "--")
    python_only = {"noise", "target", "source"} | ({"n", "only"} if command == "edit" else set())
    for function in COMMANDS[command]:
        assert "Example:" in function.__doc__
        for name, parameter in inspect.signature(function).parameters.items():
            if name != "self":
                assert parameter.kind != parameter.VAR_KEYWORD and parameter.annotation is not parameter.empty
                assert f"    {name}: " in function.__doc__
            if parameter.kind == parameter.KEYWORD_ONLY and name not in python_only and name[:3] != "on_":
                assert re.search(rf"-{name.replace('_', '-')}\b", flags), name


def test_a_wrong_keyword_or_value_is_named(cells):
    with pytest.raises(BoxpaintError, match=r"unknown key 'step'. Did you mean 'steps'"):
        cells(CELL, step=3)
    with pytest.raises(BoxpaintError, match=r"batch_size: .* 1, not 0"):
        cells(CELL, batch_size=0)
    with pytest.raises(BoxpaintError, match="size: 0x5 is out of range"):
        cells(CELL, size=(0, 5))


def test_the_reference_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts/api_reference.py"))
    assert script["page"]() == script["PAGE"].read_text(encoding="utf-8"), "Run scripts/api_reference.py"


@pytest.mark.parametrize("function", [boxpaint.load, Pipeline.__call__, Pipeline.edit, Layout])
def test_examples_that_need_no_data_run(function, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = re.search(r"Example:\n(.*?)\n\n", inspect.getdoc(function), re.DOTALL)[1]
    exec(inspect.cleandoc(f"\n{example}"), {"boxpaint": boxpaint})
    assert list(tmp_path.iterdir()) or "WBC" in capsys.readouterr().out


def test_callbacks_follow_the_steps_and_the_pictures(cells):
    steps, progress = [], []
    callbacks = {
        "on_step": lambda share, previews: steps.append((share, previews())),
        "on_progress": lambda *given: progress.append(given),
    }
    result = cells(CELL, n=2, steps=2, batch_size=1, size=(128, 96), **callbacks)
    assert [share for share, _ in steps] == [0.5, 1, 0.5, 1] and progress == [(0.5, "1 of 2"), (1, "2 of 2")]
    assert steps[0][1][0].tobytes() != steps[1][1][0].tobytes()
    edited = cells.edit(result.images[0], target={"objects": []}, **callbacks).images[0]
    assert steps[-1][0] == 1 and steps[-1][1][0].size == edited.size and progress[-1] == (1, "1 of 1")


@pytest.mark.parametrize("scale", [True, 1.0, np.uint8(1), np.uint8(255)])
def test_a_mask_may_be_an_array(scale):
    inside = np.tri(8, 12, -2, bool)
    first, second = (
        Layout(objects=[{"label": "a", "mask": m}]) for m in (inside * scale, Image.fromarray(inside))
    )
    assert first == second and first.objects[0].box == (0, 0.25, 0.5, 1)


def test_an_array_of_several_objects_is_no_mask():
    with pytest.raises(BoxpaintError, match="several colours"):
        Layout(objects=[{"label": "a", "mask": np.arange(12).reshape(3, 4) % 3}])


def test_a_data_set_object_trains_as_its_folder_does(toy_data, tmp_path):
    for name, data in {"path": toy_data, "object": boxpaint.read_dataset(toy_data)}.items():
        boxpaint.train(data, tmp_path / name, steps=2, config=TINY, **CPU)
    assert (tmp_path / "path/run.json").read_text() == (tmp_path / "object/run.json").read_text()
    first, second = (weights_of(tmp_path / name)[1] for name in ("path", "object"))
    assert all(first[key].equal(second[key]) for key in first)


def test_part_of_a_data_set_holds_out_its_own_photos_and_stays_protected(toy_data, styled, tmp_path):
    some = boxpaint.read_dataset(toy_data, "train")[:10]
    summary = boxpaint.synthesize(some, tmp_path / "out", model=styled, n=1, merge=True)
    assert (summary.real_photos, summary.val_photos) == (9, 1)
    with pytest.raises(BoxpaintError, match="never written to"):
        boxpaint.synthesize(some, toy_data / "images/train/out", model=styled, n=1)
    with pytest.raises(BoxpaintError, match="--protocol acts only while files are read"):
        boxpaint.train(some, tmp_path / "run", protocol="vg")


def test_a_data_set_object_is_drawn_and_scored(toy_data, styled, run_cli, tmp_path):
    data = boxpaint.read_dataset(toy_data)
    val = boxpaint.read_dataset(data, "val")
    assert boxpaint.load(styled)(val).layouts == [sample.layout for sample in val]
    assert run_cli("generate", toy_data, "--split", "val", "-m", styled, "-o", tmp_path / "job")[0] == 0
    (found := tmp_path / "found.json").write_text("[]")
    options = {"metrics": "placement", "detections": found}
    by_path, by_object = (boxpaint.evaluate(tmp_path / "job", real, **options) for real in (toy_data, data))
    assert by_path.to_dict() == by_object.to_dict() and by_object.protocol["real"]["photos"] == 2
    pictures = boxpaint.read_dataset(tmp_path / "job")
    assert boxpaint.evaluate(pictures, val, **options).protocol["generated"]["pictures"] == 2


def test_pictures_with_different_styles_share_a_batch(styled, monkeypatch):
    pipe, layout = (
        boxpaint.load(styled, device="cpu"),
        {"objects": [{"label": "red", "box": [0, 0, 0.5, 0.5]}]},
    )
    batches, output = [], pipe.model.output
    monkeypatch.setattr(pipe.model, "output", lambda x, *more: batches.append(len(x)) or output(x, *more))
    # With the same noise, only their styles tell the pictures apart.
    noise = np.random.default_rng(0).standard_normal((1, 3, 16, 16), np.float32).repeat(8, 0)
    together = np.array(pipe(layout, n=8, steps=2, noise=noise).images, int)
    assert batches == [8, 8]
    alone = np.array(pipe(layout, n=8, steps=2, noise=noise, batch_size=1).images, int)
    assert np.abs(together - alone).max() <= 1 < np.abs(together - together[0]).max()
