"""Commands replace or delete only what boxpaint wrote and nobody has changed."""

import io
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image, PngImagePlugin

import boxpaint
from boxpaint.checksums import has_whole_seal, seal

CHANGED = "changed after boxpaint wrote them"


def append(name, text="\n"):
    Path(name).write_text(edited := Path(name).read_text() + text)
    return edited


def retouch(name, keys=None):
    """As an editor that keeps a picture's text chunks, or only some."""
    image, chunks = Image.open(name), PngImagePlugin.PngInfo()
    for key in image.text if keys is None else keys:
        chunks.add_text(key, image.text[key])
    image.putpixel((0, 0), (1, 2, 3))
    image.save(name, pnginfo=chunks)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", b'{"a": [1]}\n', b"<p>text</p>\n"])
def test_a_seal_notices_a_change_to_any_byte_and_alters_no_content(kind):
    file = io.BytesIO()
    Image.linear_gradient("L").resize((4, 4)).save(file, kind) if kind in ("PNG", "JPEG") else file.write(
        kind
    )
    plain = file.getvalue()
    assert not has_whole_seal(file)
    seal(file)
    sealed = file.getvalue()
    assert has_whole_seal(file) and not has_whole_seal(io.BytesIO(sealed + b"\n"))
    for at in range(len(sealed)):
        assert not has_whole_seal(io.BytesIO(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]))
    if kind in ("PNG", "JPEG"):
        Image.open(io.BytesIO(sealed)).verify()
        assert Image.open(io.BytesIO(sealed)).tobytes() == Image.open(io.BytesIO(plain)).tobytes()
    elif kind.startswith(b"{"):
        assert json.loads(sealed)["a"] == [1]


def test_extending_keeps_edited_labels_and_settings(run):
    run("synth data -n 2 -o out --format yolo --merge")
    Path("out/labels/real-000001.txt").write_text("")
    label, settings = (
        append("out/labels/synth-000000.txt", "1 .5 .5 .1 .1\n"),
        append("out/data.yaml", "a: b"),
    )
    status, errors = run("synth data -n 3 -o out --format yolo --merge")
    assert status == 0 and "labels/synth-000000.txt, labels/real-000001.txt, data.yaml" in errors
    assert Path("out/labels/synth-000000.txt").read_text() == label
    assert Path("out/data.yaml").read_text() == settings
    assert not Path("out/labels/real-000001.txt").read_text() and Path("out/labels/synth-000002.txt").exists()


@pytest.mark.parametrize(
    ("job", "name", "larger"),
    [
        ("generate layout.json -n 2", "annotations.json", "-n 3 --overwrite"),
        ("synth data -n 2", "annotations.json", "-n 3"),
        ("synth data -n 2 --format voc", "ImageSets/Main/train.txt", "--merge"),
    ],
)
def test_an_edited_list_of_pictures_stays_and_stops_a_larger_job(run, refuse, files, job, name, larger):
    run(f"{job} -o out")
    append(f"out/{name}")
    before, (status, errors) = files(), run(f"{job} -o out")
    assert status == 0 and name in errors and files() == before
    refuse(f"{job} -o out {larger}", CHANGED)


@pytest.mark.parametrize("keys", [None, ["boxpaint"], []])
def test_a_retouched_picture_stays(run, refuse, keys):
    run("generate layout.json -o x.png"), run("generate layout.json -n 2 -o out")
    assert run("generate layout.json -o x.png --seed 1")[0] == 0
    retouch("x.png", keys), retouch("out/images/000001.png", keys)
    refuse("generate layout.json -o x.png", "changed since")
    refuse("edit out/images/000000.png --to layout.json -o x.png", "changed since")
    refuse("generate layout.json -o out --overwrite", "images/000001.png")
    assert run("generate layout.json -o x.png --overwrite")[0] == 0


def test_a_picture_edited_in_place_is_the_users_work(run, refuse, files):
    run("generate layout.json -n 2 -o out")
    run("edit out/images/000001.png --to layout.json -o out/images/000001.png --overwrite")
    refuse("generate layout.json -o out --overwrite", CHANGED)
    before = files()
    assert "images/000001.png" in run("generate layout.json -n 2 -o out --only 1")[1] and files() == before


def test_overwrite_leaves_files_that_only_look_like_ours(run, refuse, files):
    run("synth data -n 2 -o out --merge --format yolo")
    mine = {"images/real-20240101.jpg", "labels/real-20240101.txt", "images/synth-000002.png"}
    for name in mine:
        Path("out", name).write_text("mine")
    refuse("synth data -n 3 -o out --merge --format yolo", "synth-000002.png is not from a job")
    assert run("synth data -n 1 -o out --overwrite")[0] == 0
    left = {name for name in files("out") if name.startswith(("images", "labels"))}
    assert left == mine | {"images/synth-000000.png"}


def test_the_layers_sheet_never_replaces_a_users_file(refuse):
    Path("x.layers.png").write_text("mine")
    refuse("generate layout.json -o x.png --save-layers --layered 1 --overwrite", "x.layers.png")


@pytest.mark.parametrize("name", ["sheet.png", "sheet.jpg"])
def test_a_sheet_replaces_only_a_sheet(run, refuse, name):
    assert run(f"inspect data --sheet {name}")[0] == run(f"inspect data --sheet {name}")[0] == 0
    Image.open(name).rotate(180).save(name)
    refuse(f"inspect data --sheet {name}", "changed since")
    refuse("inspect cells --sheet other.png", "--sheet")


def test_a_report_goes_with_its_job_unless_it_was_edited(run, refuse, monkeypatch):
    no_scores = SimpleNamespace(notes=[], best=[], worst=[], text=str, tables=list, facts=list)
    monkeypatch.setattr("boxpaint.metrics.evaluation.evaluate", lambda **_: no_scores)
    run("generate data -o out")
    assert run("eval out --real data")[0] == run("eval out --real data")[0] == 0
    assert run("generate data -o out --seed 1 --overwrite")[0] == 0 and not Path("out/report.html").exists()
    run("eval out --real data")
    edited = append("out/report.html", "<p>My notes</p>\n")
    refuse("eval out --real data", "changed since")
    assert run("generate data -o out --overwrite")[0] == 0 and Path("out/report.html").read_text() == edited


def test_saving_from_python_spares_a_photo(model, tmp_path):
    result = boxpaint.load(model, device="cpu")({"objects": []}, steps=1)
    (path := tmp_path / "x.png").touch()
    result.save(path), result.save(path)
    Image.new("RGB", (3, 3)).save(path)
    with pytest.raises(boxpaint.BoxpaintError, match="overwrite=True"):
        result.save(path)
    assert Image.open(path).size == (3, 3)
    result.save(path, overwrite=True)
    assert Image.open(path).size == result.images[0].size


def test_training_never_reverts_an_edited_config(refuse, model, toy_data):
    shutil.copytree(model.parent, "run")
    config = json.loads((file := Path("run/model/config.json")).read_text())
    config["sampling"]["steps"] = 3
    file.write_text(json.dumps(config))
    refuse(f"train {toy_data} -o run --steps 2 --device cpu", "config.json was changed")
