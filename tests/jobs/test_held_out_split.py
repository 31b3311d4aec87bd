"""The `val` of a data set that `synth` writes is the source's held-out photos."""

import shutil
from pathlib import Path

import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

import boxpaint
from boxpaint.datasets import read_for_training


def photos(dataset):
    """Each photo's labels, and its boxes in pixels."""
    return [
        [(item.label, [round(32 * value) for value in item.box]) for item in sample.layout.objects]
        for sample in dataset
    ]


@pytest.mark.parametrize("has_val", [True, False])
@pytest.mark.parametrize("format", ["coco", "yolo", "voc"])
def test_val_is_the_real_held_out_split(run, format, has_val):
    if not has_val:
        shutil.rmtree("data/images/val"), shutil.rmtree("data/labels/val")
        Path("data/data.yaml").write_text("train: images/train\nnames: [red, blue]\n")
    assert run(f"synth data -n 2 -o out --merge --format {format}")[0] == 0
    (real, held_out), (train, val) = read_for_training("data"), read_for_training("out")
    assert len(val) == (2 if has_val else 1) and not train.problems
    assert photos(val) == photos(held_out) and len(train) == 2 + len(real)
    assert not any(photo in photos(train) for photo in photos(val))
    if format == "yolo":
        settings = yaml.safe_load(Path("out/data.yaml").read_text())
        assert (settings["train"], settings["val"]) == ("images", "val/images")
        assert len(list(Path("out/val/labels").iterdir())) == len(val)
    elif format == "coco":
        for image, sample in zip(COCO("out/val/annotations.json").imgs.values(), held_out, strict=True):
            assert Image.open(Path("out/val", image["file_name"])).tobytes() == sample.open_image().tobytes()
    else:
        assert Path("out/ImageSets/Main/val.txt").read_text().startswith("val-000000\n")


def test_with_nothing_to_hold_out_there_is_no_val(run):
    assert "no val split" in run("synth data --split val -n 1 -o out --format yolo")[1]
    assert "val" not in yaml.safe_load(Path("out/data.yaml").read_text())


def test_other_held_out_photos_replace_val_but_no_picture(run, refuse, files):
    run(job := "synth data -n 2 -o out --format yolo")
    pictures = files("out/images")
    Path("data/images/val/0.png").unlink(), Path("data/labels/val/0.txt").unlink()
    label = (path := Path("out/val/labels/val-000000.txt")).read_text()
    path.write_text("")
    refuse(job, "val/labels/val-000000.txt")
    path.write_text(label)
    assert run(job)[0] == 0 and files("out/images") == pictures
    assert photos(boxpaint.read_dataset("out", "val")) == photos(boxpaint.read_dataset("data", "val"))
