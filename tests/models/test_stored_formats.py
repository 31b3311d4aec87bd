"""What version 1 of each format wrote still opens."""

import json

import pytest
from toy import TINY

import boxpaint
from boxpaint.models.folder import find_model


def as_version_1(config):
    del config["student_levels"], config["network"]["scenery"]
    return config | {"format_version": 1}


def test_a_version_1_run_keeps_its_hash_and_resumes(toy_data, tmp_path):
    options = {"device": "cpu", "dtype": "float32"}
    boxpaint.train(toy_data, tmp_path, steps=2, config=TINY, **options)
    digest = find_model(tmp_path).digest()
    run, model = tmp_path / "run.json", tmp_path / "model/config.json"
    settings = json.loads(run.read_text())
    del settings["passes"], settings["augmentation"]["on_objects"]
    run.write_text(json.dumps(settings | {"format_version": 1, "model": as_version_1(settings["model"])}))
    model.write_text(json.dumps(as_version_1(json.loads(model.read_text()))))
    assert find_model(tmp_path).digest() == digest
    report = boxpaint.train(toy_data, tmp_path, steps=3, config=TINY, **options)
    assert (report.step, report.settings.augmentation.on_objects) == (3, 0)
    assert json.loads(run.read_text())["format_version"] == 3


@pytest.mark.parametrize(("name", "start"), [("cells", "0050918fba3746ea")])
def test_a_bundled_model_keeps_the_hash_that_stored_jobs_name(name, start):
    assert find_model(name).digest().startswith(start)
