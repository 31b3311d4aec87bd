"""On macOS and Windows, worker processes are spawned, and receive their task's examples by pickle."""

import pickle

import numpy as np
import pytest
import timm
from toy import TINY

import boxpaint
from boxpaint.training.batches import Batches

JOBS = {
    "classifier": lambda data, out: boxpaint.evaluate(
        data, data, metrics="cas", classifier="test_resnet", classifier_epochs=1, device="cpu"
    ),
    "detector": lambda data, out: boxpaint.evaluate(
        data, data, metrics="ap", split="val", detector_steps=1, device="cpu"
    ),
    "train": lambda data, out: boxpaint.train(data, out, steps=1, config=TINY, device="cpu"),
}


@pytest.mark.parametrize("job", JOBS)
def test_examples_are_the_same_after_pickling(job, toy_data, tmp_path, monkeypatch):
    create, start, compared = timm.create_model, Batches.starting_at, []

    def through_pickle(batches, step, workers):
        copy = pickle.loads(pickle.dumps(batches))
        compared.append(np.array_equal(copy[0][0][0], batches[0][0][0]))
        return start(copy, step, workers)

    monkeypatch.setattr(timm, "create_model", lambda name, pretrained=False, **more: create(name, **more))
    monkeypatch.setattr(Batches, "starting_at", through_pickle)
    monkeypatch.setenv("BOXPAINT_EVAL_CACHE", str(tmp_path / "cache"))
    JOBS[job](toy_data, tmp_path / "run")
    assert compared == [True]
