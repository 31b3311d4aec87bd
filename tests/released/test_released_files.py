"""Files that each release wrote still open, and give what they gave then. `make.py` made the archives."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import boxpaint
from boxpaint.models.files import read_defaults
from boxpaint.sampling.record import read_record

FIRST, SECOND = "9153d82", "101e29c"
both_releases = pytest.mark.parametrize("release", [FIRST, SECOND], indirect=True)
second_release = pytest.mark.parametrize("release", [SECOND], indirect=True)


@pytest.fixture
def release(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.tar.xz"), tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return request.param


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image, int)


@both_releases
def test_a_layout_and_a_model_give_the_stored_picture(release):
    pipe, record = boxpaint.load("run", device="cpu"), read_record(Path("picture.png"))
    assert pipe.digest == record["model"]["sha256"]
    assert boxpaint.Layout.read("layout.json").to_dict() == record["layout"]
    picture, stored = pipe("layout.json", seed=5).images[0], pixels("picture.png")
    assert stored.std() > 10 and np.abs(picture - stored).max() <= 1


@both_releases
def test_a_picture_is_edited_from_its_record(release, run_cli):
    boxpaint.Layout.read("layout.json").without_objects([1]).write("one.json")
    status, _, errors = run_cli("edit", "picture.png", "--to", "one.json", "-o", "edited.png")
    assert status == 0 and "1 removed" in errors
    assert read_record(Path("edited.png"))["settings"]["seed"] == 5


@both_releases
def test_a_run_resumes(release):
    version = json.loads(Path("run/run.json").read_text())["format_version"]
    assert version == {FIRST: 1, SECOND: 2}[release]
    steps = []
    boxpaint.train("data", "run", steps=2, device="cpu", on_report=lambda report: steps.append(report.step))
    assert steps == [1, 2] and boxpaint.load("run").labels == ["red", "blue"]


@both_releases
def test_a_job_resumes(release, run_cli):
    lost, kept = Path("job/images/000001.png"), Path("job/images/000000.png")
    before = pixels(lost), kept.read_bytes()
    lost.unlink()
    assert run_cli("generate", "data", "--split", "val", "-m", "run", "-o", "job", "--device", "cpu")[0] == 0
    assert np.abs(pixels(lost) - before[0]).max() <= 1 and kept.read_bytes() == before[1]


@both_releases
def test_default_settings_are_read_whole(release):
    stored = json.loads(Path("boxpaint.json").read_text())
    assert read_defaults(Path()).model_dump(mode="json", exclude_unset=True) == stored


@second_release
def test_a_synth_job_is_extended(release):
    kept = Path("synth/images/synth-000001.png").read_bytes()
    assert boxpaint.synthesize("data", "synth", model="run", n=3, device="cpu").pictures == 3
    assert Path("synth/images/synth-000001.png").read_bytes() == kept
    assert len(boxpaint.read_dataset("synth", "train")) == 3


@second_release
def test_a_report_has_the_same_figures_today(release):
    stored = json.loads(Path("report.json").read_text())
    report = boxpaint.evaluate("job", "data", metrics="ap,placement", detections="detections.json").to_dict()
    assert stored["metrics"]["placement"] == 0.5
    assert all(report[part] == stored[part] for part in ("format_version", "metrics", "classes", "sizes"))
