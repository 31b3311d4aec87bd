import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from processes import run_in_two_processes
from pycocotools.coco import COCO

import boxpaint
from boxpaint.jobs.folders import locked

EXAMPLES = Path(__file__).parents[2] / "examples"
EXAMPLE = EXAMPLES / "cells.json"
QUICK = "--steps", 2, "--guidance", 1, "--device", "cpu"
# Runs the command, and fails if it imported the module that is named first.
WITHOUT = """
import sys
from boxpaint.cli.app import main
module = sys.argv.pop(1)
try:
    main()
finally:
    assert module not in sys.modules, module + " was imported"
"""


def run_without(module, *arguments):
    finished = subprocess.run(
        [sys.executable, "-c", WITHOUT, module, *map(str, arguments)], capture_output=True, text=True
    )
    assert "Traceback" not in finished.stderr
    return finished


def files(folder):
    return {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in folder.rglob("[!.]*.*")}


def test_a_pixel_model_draws_without_diffusers(tmp_path):
    finished = run_without(
        "diffusers", "generate", EXAMPLE, "-o", tmp_path / "x.png", "--size", "200x150", *QUICK
    )
    assert (finished.returncode, finished.stdout) == (0, f"{tmp_path / 'x.png'}\n")
    assert Image.open(tmp_path / "x.png").size == (200, 150)


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["inspect", "cells"]])
def test_light_commands_never_wait_for_torch(arguments):
    assert run_without("torch", *arguments).returncode == 0


@pytest.mark.parametrize(
    ("item", "fix"),
    [
        ({"label": "Platelet", "box": [0, 0, 1, 1]}, "Did you mean 'Platelets'?"),
        ({"label": "RBC", "box": [0.6, 0.2, 0.3, 0.4]}, "reversed"),
        ({"label": "RBC", "box": [0.2, 0.2, 0.2, 0.4]}, "empty"),
        ({"label": "RBC", "box": [-0.9, 0.2, -0.6, 0.4]}, "Move it inside"),
        ({"label": "RBC", "box": [10, 20, 60, 70]}, '"units": "pixels"'),
        ({"label": "RBC", "bbox": [0, 0, 1, 1]}, "Did you mean 'box'?"),
    ],
)
def test_a_faulty_object_is_named_before_torch_loads(tmp_path, item, fix):
    (tmp_path / "scene.json").write_text(
        json.dumps({"objects": [{"label": "WBC", "box": [0, 0, 1, 1]}, item]})
    )
    finished = run_without("torch", "generate", tmp_path / "scene.json", "-o", tmp_path / "out")
    assert finished.returncode == 2
    assert f"scene.json: objects[1] ({item['label']!r})" in finished.stderr
    assert fix in finished.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("cells*")), ids=lambda path: path.name)
def test_examples_draw_into_a_new_folder(run_cli, tmp_path, monkeypatch, example):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "boxpaint-1").mkdir()
    assert run_cli("generate", example, *QUICK)[:2] == (0, "boxpaint-2\n")
    layouts = boxpaint.Layout.read_all(example)
    drawn = [sample.layout for sample in boxpaint.read_dataset("boxpaint-2")]
    assert [len(layout.objects) for layout in drawn] == [len(layout.objects) for layout in layouts]


def test_a_data_set_needs_no_photos_and_keeps_its_ids(run_cli, tmp_path):
    source = {
        "images": [{"id": 77, "file_name": "a.jpg", "width": 640, "height": 320}],
        "categories": [{"id": 40, "name": "rbc"}, {"id": 9, "name": "unused"}],
        "annotations": [
            {
                "id": 1,
                "image_id": 77,
                "category_id": 40,
                "bbox": [160, 80, 160, 160],
                "segmentation": [[160, 80, 320, 80, 320, 240]],
            }
        ],
    }
    (tmp_path / "coco.json").write_text(json.dumps(source))
    assert run_cli("generate", tmp_path / "coco.json", "-n", 2, "-o", tmp_path / "out", *QUICK)[0] == 0
    coco = COCO(tmp_path / "out/annotations.json")
    described = [
        (i["file_name"], i["width"], i["height"], i["source_image_id"], i["sample_index"])
        for i in coco.imgs.values()
    ]
    assert described == [("images/000000.png", 128, 128, 77, 0), ("images/000001.png", 128, 128, 77, 1)]
    assert [(a["category_id"], a["bbox"]) for a in coco.anns.values()] == [(40, [32, 32, 32, 64])] * 2
    assert not any(a["segmentation"] for a in coco.anns.values()), "cells takes no outlines"
    status, record, _ = run_cli("inspect", tmp_path / "out/images/000001.png")
    assert (status, json.loads(record)["settings"]["picture"]) == (0, 1)
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))


def test_the_same_job_resumes_and_another_needs_overwrite(run_cli, tmp_path):
    out, command = tmp_path / "out", ("generate", EXAMPLE, "-o", tmp_path / "out", *QUICK)
    assert run_cli(*command, "-n", 3)[0] == 0
    before, second = files(out), np.asarray(Image.open(out / "images/000001.png"), int)
    (out / "images/000001.png").unlink()
    assert run_cli(*command, "-n", 3)[0] == 0
    assert files(out)["images/000000.png"] == before["images/000000.png"]
    assert np.abs(np.asarray(Image.open(out / "images/000001.png")) - second).max() <= 2

    (out / "images/notes.txt").write_text("mine")
    status, _, errors = run_cli(*command, "-n", 3, "--seed", 1)
    assert status == 2
    assert "differs in: seed." in errors
    assert run_cli(*command, "--overwrite")[0] == 0
    assert set(files(out)) == {
        "job.json",
        "annotations.json",
        "preview.png",
        "images/000000.png",
        "images/notes.txt",
    }
    with locked(out):
        assert "Another job is writing" in run_cli(*command)[2]


@pytest.mark.parametrize("name", ["images/000000.png", "annotations.json", "job.json"])
def test_files_that_we_did_not_write_survive_overwrite(run_cli, tmp_path, name):
    (tmp_path / "images").mkdir()
    (tmp_path / name).write_text("{}")
    assert run_cli("generate", EXAMPLE, "-o", tmp_path, "--overwrite", *QUICK)[0] == 2
    assert (tmp_path / name).read_text() == "{}"


def test_a_photo_is_not_replaced_by_accident(run_cli, tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "photo.png")
    assert "--overwrite" in run_cli("generate", EXAMPLE, "-o", tmp_path / "photo.png", *QUICK)[2]
    assert Image.open(tmp_path / "photo.png").size == (4, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "x.png", "-n", 2], "takes one picture"),
        (["-o", "x.jpg"], "PNG"),
        (["--size", "big"], "256x192"),
        (["--size", "99999x10"], "out of range"),
        (["--split", "val"], "for data sets"),
        (["--device", "cuda:99"], "no device"),
        (["--dtype", "float17"], "float16"),
        (["-m", "missing"], "No model"),
    ],
)
def test_bad_arguments_write_nothing(run_cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, _, errors = run_cli("generate", EXAMPLE, *arguments)
    assert status == 2
    assert message in errors
    assert not list(tmp_path.iterdir())


def test_two_processes_write_the_same_files_as_one(run_cli, tmp_path):
    command = "generate", EXAMPLE, "-n", 5, *QUICK, "-o"
    run_cli(*command, tmp_path / "one")
    assert run_in_two_processes([*command, tmp_path / "two"]).count(str(tmp_path / "two")) == 1
    assert files(tmp_path / "two").keys() == files(tmp_path / "one").keys()
    for name in files(tmp_path / "one"):
        one, two = tmp_path / "one" / name, tmp_path / "two" / name
        if name.endswith(".json"):
            assert one.read_text() == two.read_text()
        else:
            assert np.abs(np.asarray(Image.open(one), int) - np.asarray(Image.open(two))).max() <= 2


def test_each_process_draws_only_its_share(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("accelerate.PartialState", Mock())
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    run_cli("generate", EXAMPLE, "-n", 5, *QUICK, "-o", tmp_path)
    assert set(files(tmp_path)) == {"images/000001.png", "images/000003.png"}
