"""Checks come before deleting, and a repeated command goes on where it stopped."""

import json
import shutil
from itertools import count
from pathlib import Path

import pytest

import boxpaint
from boxpaint.pipeline import Pipeline

JOBS = ["generate layout.json -n 3 -o out", "synth data -n 3 -o out --format yolo --merge"]


def contents(files):
    return {name: content for name, (content, _) in files.items()}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_that_stops_at_any_point_resumes(run, files, monkeypatch, job):
    """Renames and deletions fail from some point on, as if the job had been killed there."""
    job += " --batch-size 1 --overwrite"
    run(f"{job} --seed 1")
    shutil.copytree("out", "earlier")
    run(job)
    whole, resumed = contents(files("out")), 0
    for stop in count(step=1 if job.startswith("generate") else 3):
        shutil.rmtree("out")
        shutil.copytree("earlier", "out")
        calls = count()

        def stopping(act, stop=stop, calls=calls):
            def guarded(path, *arguments, **keywords):
                if not keywords and next(calls) >= stop:
                    raise OSError("stopped")
                return act(path, *arguments, **keywords)

            return guarded

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", stopping(Path.replace))
            patch.setattr(Path, "unlink", stopping(Path.unlink))
            if run(job)[0] == 0:
                break
        before = files("out")
        drawn = {name for name in before if "real" not in name and name.startswith("images/")}
        drawn = {name for name in drawn if before[name][0] == whole[name]}
        assert run(job)[0] == 0 and contents(after := files("out")) == whole
        assert all(after[name] == before[name] for name in drawn)
        resumed += bool(drawn)
    assert resumed >= 3


@pytest.mark.parametrize("job", JOBS)
def test_a_job_that_cannot_draw_deletes_nothing(run, refuse, monkeypatch, job):
    def too_large(*_):
        raise boxpaint.BoxpaintError("does not fit in memory")

    run(job)
    monkeypatch.setattr(Pipeline, "_draw_batch", too_large)
    refuse(f"{job} --seed 1 --overwrite", "does not fit")


def test_a_wrong_detector_deletes_nothing(run, refuse):
    run(JOBS[1])
    refuse(f"{JOBS[1]} --overwrite --detector shapes", "knows none")


def listed():
    return [image["id"] for image in json.loads(Path("out/annotations.json").read_text())["images"]]


@pytest.mark.parametrize("more", ["", "--overwrite"])
def test_only_draws_one_picture_of_a_folder_again(run, refuse, files, more):
    run(job := f"{JOBS[0]} --batch-size 1")
    before = files("out")
    Path("out/images/000001.png").unlink()
    assert run(f"{job} --only 1 {more}")[0] == 0 and contents(files("out")) == contents(before)
    assert files("out")["images/000000.png"] == before["images/000000.png"]
    refuse(f"{job} --only 1 --seed 1 {more}", "name a .png")


def test_only_starts_a_folder_that_later_commands_fill(run):
    for more, numbers in (("--only 2", [2]), ("--only 0", [0, 2]), ("--only 2", [0, 2]), ("", [0, 1, 2])):
        assert run(f"{JOBS[0]} {more}")[0] == 0 and listed() == numbers


@pytest.mark.parametrize("damage", ["", '{"layout": ', "[]"])
def test_a_damaged_receipt_is_made_again(run, files, damage):
    run(job := f"{JOBS[1]} --batch-size 1")
    before = contents(files("out"))
    Path("out/.receipts/synth-000001.json").write_text(damage)
    assert run(job)[0] == 0 and contents(files("out")) == before


@pytest.mark.parametrize("key", ["n", "pictures"])
def test_a_damaged_manifest_is_named(run, refuse, key):
    run(JOBS[0])
    manifest = json.loads(Path("out/job.json").read_text())
    del manifest[key]
    Path("out/job.json").write_text(json.dumps(manifest))
    for line in (JOBS[0], "eval out --real data"):
        refuse(line, f"job.json is damaged: Object missing required field `{key}`")


def test_a_killed_import_is_finished(run, refuse, files, tiny_checkpoint):
    run(line := f"import {tiny_checkpoint} --config {tiny_checkpoint.with_suffix('.yaml')} -o out")
    whole = contents(files("out"))
    Path("out/config.json").unlink()
    assert run(line)[0] == 0 and contents(files("out")) == whole
    Path("out/config.json").unlink()
    Path("out/weights.safetensors").write_text("mine")
    refuse(line, "not empty")
