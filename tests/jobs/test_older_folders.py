"""Folders from the versions that kept no checksums still resume, and lose nothing."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin

import boxpaint
from boxpaint.sampling.record import read_record


def make_old(folder=Path("out")):
    """Takes away all that those versions did not write."""
    shutil.rmtree(folder / "val", ignore_errors=True)
    for file in [*folder.rglob("val*"), folder / ".checksums.json"]:
        file.unlink()
    for file in [*folder.rglob("synth-*.jpg"), *folder.rglob("*.png")]:
        image, chunks = Image.open(file), PngImagePlugin.PngInfo()
        if record := image.info.get("boxpaint"):
            chunks.add_text("boxpaint", record.replace('"sealed": true, ', ""))
        if not file.name.startswith("real"):
            image.copy().save(file, pnginfo=chunks)
    if (file := folder / "data.yaml").exists():
        file.write_text(file.read_text().replace("val/images", "images"))
    if (file := folder / "synth.json").exists():
        new_keys = "held_out", "classes", "real_photos", "val_photos"
        manifest = json.loads(file.read_text())
        file.write_text(json.dumps({key: manifest[key] for key in manifest if key not in new_keys}))


@pytest.mark.parametrize("format", ["coco", "yolo", "voc"])
def test_an_old_synth_folder_extends_and_gains_its_val(run, files, format):
    run(f"synth data -n 2 -o out --merge --format {format}")
    make_old()
    pictures = {name: file for name, file in files("out").items() if "mages/synth-" in name}
    status, errors = run(f"synth data -n 3 -o out --merge --format {format}")
    assert status == 0 and "Note" not in errors
    assert len(pictures) == 2 and pictures.items() <= files("out").items()
    assert boxpaint.read_dataset("out").splits == {"train": 7, "val": 2}
    assert run("synth data -n 1 -o out --overwrite")[0] == 0 and not list(Path("out").glob(".replaced*"))


def test_edits_in_an_old_folder_stay(run, refuse):
    run("synth data -n 2 -o out --format yolo"), run("synth data -n 2 -o coco")
    make_old(), make_old(Path("coco"))
    edits = {"out/labels/synth-000001.txt": "", "out/data.yaml": "val: mine\n", "coco/annotations.json": "{}"}
    for name, text in edits.items():
        Path(name).write_text(text)
    refuse("synth data -n 3 -o coco", "annotations.json")
    assert run("synth data -n 3 -o out --format yolo")[0] == 0
    assert {name: Path(name).read_text() for name in edits} == edits


def test_an_old_folder_with_other_class_ids_gets_the_sources(run):
    run(job := "synth data -n 2 -o out --format yolo --merge")
    expected = {file: file.read_text() for file in Path("out/labels").iterdir()}
    make_old()
    # Those versions numbered these names in their order: blue 0, red 1.
    Path("data/data.yaml").write_text("train: images/train\nval: images/val\nnames: {1: blue, 0: red}\n")
    Path("out/data.yaml").write_text("train: images\nval: images\nnc: 2\nnames: [blue, red]\n")
    for file, text in expected.items():
        file.write_text(f"{1 - int(text[0])}{text[1:]}")
    assert run(job)[0] == 0 and "[red, blue]" in Path("out/data.yaml").read_text()
    assert {file: file.read_text() for file in expected} == expected


def test_an_old_job_resumes_and_overwrite_sets_its_labels_aside(run, files):
    run("generate layout.json -n 2 -o out")
    make_old()
    shutil.copytree("out", "other")
    Path("out/images/000001.png").unlink()
    first = files("out")["images/000000.png"]
    assert run("generate layout.json -n 2 -o out") == (0, "") and files("out")["images/000000.png"] == first
    assert run("generate layout.json -o out/images/000000.png")[0] == 0

    Path("other/annotations.json").write_text("edited")
    assert ".replaced-" in run("generate layout.json -o other --overwrite")[1]
    assert [file.read_text() for file in Path("other").glob(".replaced-*/*")] == ["edited"]
    assert len(boxpaint.read_dataset("other")) == 1


def test_a_job_of_the_first_release_keeps_the_defaults_that_it_began_with(run, refuse, model):
    shutil.copytree(model, "model")
    run(job := "generate layout.json -m model -n 2 -o out")
    manifest = json.loads(Path("out/job.json").read_text())
    Path("model/boxpaint.json").write_text(
        '{"sampling": {"sampler": "ancestral", "steps": 1, "guidance": 1}}'
    )
    refuse(job, "differs in: sampler")
    make_old()
    del manifest["protocol"]
    Path("out/job.json").write_text(json.dumps(manifest))
    for _ in range(2):
        Path("out/images/000001.png").unlink()
        assert run(job)[0] == 0
        assert read_record(Path("out/images/000001.png"))["settings"]["sampler"] == "ddim"
