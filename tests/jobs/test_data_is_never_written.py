"""No command writes inside the data that it reads, however the data and the output are named."""

import shutil
from pathlib import Path

import pytest

import boxpaint
from boxpaint.datasets.writers import write_coco

NEVER = "never written to"


@pytest.mark.parametrize("data", ["data", "data/data.yaml", "link", "link/data.yaml"])
@pytest.mark.parametrize(
    "line",
    [
        "synth {} -n 1 --merge -o data/images/val/more",
        "synth {} -n 1 --overwrite -o data",
        "generate {} -o link/labels/more",
        "generate {} --only 0 --overwrite -o data/images/val/0.png",
        "train {} --steps 1 -o data/run",
        "inspect {} --sheet data/images/train/0.png",
        "backgrounds {} -o data/scenes.json",
    ],
)
def test_every_command_refuses(refuse, data, line):
    Path("link").symlink_to("data")
    refuse(line.format(data), NEVER)


def test_distill_and_eval_refuse(run, refuse, model):
    refuse(f"distill {model} data/data.yaml --steps 1 -o data/images/val/run", NEVER)
    run("generate data -o pictures")
    refuse("eval pictures --real data/data.yaml --html data/labels/val/page.html", NEVER)
    refuse("eval pictures --real data --html pictures/images/page.html", NEVER)


def test_photos_that_lie_apart_count(run, refuse):
    shutil.move("data/images/train", "photos")
    refuse("synth data/labels/train --images photos -n 1 -o photos/more", NEVER)
    Path("data/images/train").symlink_to("../../photos")
    refuse("synth data/data.yaml -n 1 -o photos/more", NEVER)
    Path("data/images/train").unlink()
    Path("data/images/train").mkdir()
    for photo in Path("photos").iterdir():
        Path("data/images/train", photo.name).symlink_to(photo.absolute())
    refuse("generate data --only 0 --overwrite -o photos/0.png", NEVER)


def test_a_link_in_the_output_folder_cannot_lead_into_the_data(refuse):
    Path("out").mkdir()
    Path("out/images").symlink_to("../data/images/val")
    refuse("generate data -o out", NEVER)


def test_a_job_never_deletes_its_own_input(run, refuse):
    run("synth data -n 1 --merge -o out")
    refuse("synth out/annotations.json -n 1 --overwrite -o out", NEVER)


def test_a_file_that_points_at_the_data_leaves_its_own_folder_free(run):
    data = boxpaint.read_dataset("data", "val")
    write_coco(Path("lone.json"), data, data.classes)
    Path("project.yaml").write_text("train: data/images/train\nval: data/images/val\nnames: [red, blue]\n")
    assert run("generate lone.json -o first")[0] == run("synth project.yaml -n 1 -o second")[0] == 0
