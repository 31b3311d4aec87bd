import signal

import numpy as np
import pytest
from PIL import Image
from torch.testing import assert_close
from toy import TINY, weights_of, write_toy_data

import boxpaint
from boxpaint import BoxpaintError

CPU = {"device": "cpu", "dtype": "float32"}
LAYOUT = {"objects": [{"label": "red", "box": (0.1, 0.1, 0.6, 0.6)}]}


@pytest.fixture(scope="module")
def teacher(toy_data, tmp_path_factory):
    return boxpaint.train(toy_data, tmp_path_factory.mktemp("teacher"), steps=40, config=TINY, **CPU).model


def test_a_student_draws_like_its_teacher_in_its_passes(teacher, toy_data, tmp_path, monkeypatch):
    taught = boxpaint.load(teacher)
    student = boxpaint.load(
        boxpaint.distill(
            teacher,
            toy_data,
            tmp_path,
            passes=1,
            steps=40,
            config={"optimisation": {"learning_rate": 4e-3}},
            **CPU,
        ).model
    )
    samples, output = [], student.model.output
    monkeypatch.setattr(student.model, "output", lambda x, *more: samples.append(len(x)) or output(x, *more))
    wanted = np.array(taught(LAYOUT, n=8).images, float)
    untaught = np.abs(np.array(taught(LAYOUT, n=8, steps=1, guidance=1).images) - wanted).mean()
    assert np.abs(np.array(student(LAYOUT, n=8).images) - wanted).mean() < 0.8 * untaught
    assert samples == [8]
    with pytest.raises(BoxpaintError, match="distilled"):
        student(LAYOUT, steps=4)
    with pytest.raises(BoxpaintError, match="not itself a student"):
        boxpaint.distill(tmp_path, toy_data, tmp_path.with_name("again"), steps=1)


def test_the_command_resumes_exactly(run_cli, teacher, toy_data, tmp_path):
    def stop(report):
        if report.step == 1:
            signal.raise_signal(signal.SIGINT)

    boxpaint.distill(teacher, toy_data, tmp_path / "whole", passes=2, steps=3, **CPU)
    with pytest.raises(KeyboardInterrupt):
        boxpaint.distill(teacher, toy_data, tmp_path / "run", passes=2, steps=3, on_report=stop, **CPU)
    assert "Resume it with `boxpaint distill`" in run_cli("train", toy_data, "-o", tmp_path / "run")[2]
    command = "distill", teacher, toy_data, "-o", tmp_path / "run", "--device", "cpu", "--dtype", "float32"
    assert "passes is 2, not 4" in run_cli(*command, "--passes", 4)[2]
    assert run_cli(*command)[0] == 0
    assert_close(weights_of(tmp_path / "run"), weights_of(tmp_path / "whole"), atol=0, rtol=0)


def test_a_published_network_can_teach_but_only_its_own_labels(tiny_folder, toy_data, tmp_path):
    with pytest.raises(BoxpaintError, match="no label 'blue'"):
        boxpaint.distill(tiny_folder, toy_data, tmp_path / "run", steps=1)
    data = write_toy_data(tmp_path / "pets", photos=4)
    (data / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [dog, cat]\n")
    student = boxpaint.load(boxpaint.distill(tiny_folder, data, tmp_path / "run", steps=1, **CPU).model)
    assert student.config.sampling.steps == 3
    assert isinstance(student({"objects": [{"label": "dog", "box": (0, 0, 1, 1)}]}).images[0], Image.Image)
