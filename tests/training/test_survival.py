"""Kills, Ctrl-C, full disks, bad losses and changed commands."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from processes import KILLED_WHILE_SAVING, run_in_two_processes
from torch.testing import assert_close
from toy import TINY, checkpoint, weights_of

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.jobs.folders import locked
from boxpaint.training.denoising import DenoisingLoss


def assert_same_weights(run, other):
    assert_close(weights_of(run), weights_of(other), atol=0, rtol=0)
    assert (run / "model/weights.safetensors").read_bytes() == (
        other / "model/weights.safetensors"
    ).read_bytes()


def interrupt_at(step):
    return lambda report: report.step == step and os.kill(os.getpid(), signal.SIGINT)


def test_kills_in_the_middle_of_saves_change_nothing(train_tiny, train_arguments, tmp_path):
    train_tiny("whole", steps=5)
    # Each save writes the checkpoint, the weights, their config and the loss curve. So this dies
    # in run.json, in the third checkpoint, and in the last weights.
    for write in (1, 10, 10):
        command = [
            sys.executable,
            "-c",
            KILLED_WHILE_SAVING,
            str(write),
            *train_arguments("run", 5, "--save-minutes", 0),
        ]
        assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert checkpoint(tmp_path / "run")["finished"]
    train_tiny(steps=5)
    assert_same_weights(tmp_path / "run", tmp_path / "whole")
    assert not list((tmp_path / "run").rglob("*partial"))


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_ctrl_c_saves_first_and_the_run_resumes_exactly(train_tiny, tmp_path, recipe):
    config = TINY | {"recipe": recipe, "network": TINY["network"] | {"dropout": 0.1}}
    train_tiny("whole", steps=6, config=config)
    with pytest.raises(KeyboardInterrupt):
        train_tiny(steps=6, config=config, on_report=interrupt_at(2))
    assert len(checkpoint(tmp_path / "run")["losses"]) == 3
    train_tiny(steps=None, config=config, workers=1)
    assert_same_weights(tmp_path / "run", tmp_path / "whole")


def test_a_finished_run_is_extended(train_tiny, tmp_path):
    train_tiny(steps=3)
    before = checkpoint(tmp_path / "run")
    assert train_tiny(steps=3).step == 3
    assert_close(checkpoint(tmp_path / "run")["network"], before["network"], atol=0, rtol=0)
    extended = train_tiny(steps=6, config=None)
    assert (extended.step, extended.notes) == (6, ["The run's budget changes from 3 steps to 6 steps."])
    after = checkpoint(tmp_path / "run")
    assert after["losses"][:3].tolist() == before["losses"].tolist()
    assert not torch.equal(after["network"]["head.weight"], before["network"]["head.weight"])


def test_a_full_disk_leaves_the_last_checkpoint(train_tiny, tmp_path):
    train_tiny(steps=2)
    before = (tmp_path / "run/checkpoint.pt").read_bytes()

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Writes fail halfway through the file, as they do on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(BoxpaintError, match=r"File too large\. The last checkpoint is intact"):
            train_tiny(steps=4)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "run/checkpoint.pt").read_bytes() == before
    assert train_tiny(steps=4).step == 4


def test_a_loss_that_is_not_finite_leaves_the_last_checkpoint(train_tiny, tmp_path, monkeypatch):
    factors, loss = iter([1, 1, torch.nan]), DenoisingLoss.__call__
    monkeypatch.setattr(
        DenoisingLoss, "__call__", lambda self, examples: loss(self, examples) * next(factors)
    )
    with pytest.raises(BoxpaintError, match="not finite at step 3"):
        train_tiny(save_minutes=0)
    state = checkpoint(tmp_path / "run")
    assert len(state["losses"]) == 2
    assert all(weight.isfinite().all() for weight in state["network"].values())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 5}, "seed is 0, not 5"),
        ({"size": 32}, "size is 16, not 32"),
        ({"recipe": "paper"}, "recipe is 'default', not 'paper'"),
        ({"any_orientation": True}, "any_orientation is False, not True"),
        ({"config": {"network": {"width": 64}}}, "width is 32, not 64"),
        ({"config": {"optimisation": {"learning_rat": 1}}}, "Did you mean 'learning_rate'"),
        ({"init": "cells"}, "did not start from cells"),
        ({"split": "val"}, "12 photos then, 2 now"),
    ],
)
def test_a_changed_setting_is_named(train_tiny, change, named):
    train_tiny(steps=1)
    with pytest.raises(BoxpaintError, match=named):
        train_tiny(**change)


@pytest.mark.parametrize("file", ["labels/train/0.txt", "images/train/0.png"])
def test_data_may_move_but_not_change(train_tiny, toy_data, tmp_path, file):
    train_tiny(steps=1)
    moved = shutil.copytree(toy_data, tmp_path / "moved")
    assert train_tiny(data=moved, steps=2).step == 2
    shutil.copy(moved / file.replace("0", "1"), moved / file)
    with pytest.raises(BoxpaintError, match="photos or labels changed"):
        train_tiny(data=moved)


def test_a_damaged_checkpoint_is_named_and_kept(train_tiny, tmp_path):
    train_tiny(steps=1)
    os.truncate(tmp_path / "run/checkpoint.pt", 5000)
    with pytest.raises(BoxpaintError, match=r"checkpoint\.pt is cut short"):
        train_tiny()
    assert (tmp_path / "run/checkpoint.pt").stat().st_size == 5000


def test_folders_that_are_not_free(train_tiny, toy_data, tmp_path):
    with locked(tmp_path / "run"), pytest.raises(BoxpaintError, match="Another job"):
        train_tiny()
    (tmp_path / "run/notes.txt").write_text("mine")
    with pytest.raises(BoxpaintError, match="not a run"):
        train_tiny()
    with pytest.raises(BoxpaintError, match="part of the data set"):
        boxpaint.train(toy_data, toy_data / "run")


def assert_same_within_rounding(run, other):
    assert_close(checkpoint(run)["losses"], checkpoint(other)["losses"], atol=0, rtol=1e-5)
    assert_close(weights_of(run), weights_of(other), atol=1e-4, rtol=0)


def test_running_out_of_memory_halves_the_micro_batch(train_tiny, tmp_path, monkeypatch):
    train_tiny("whole")
    loss, sizes = DenoisingLoss.__call__, []

    def small_memory(self, examples):
        sizes.append(len(examples))
        if len(examples) > 1:
            torch.empty(2**60, dtype=torch.uint8)
        return loss(self, examples)

    monkeypatch.setattr(DenoisingLoss, "__call__", small_memory)
    train_tiny(gradient_checkpointing=True)
    assert sizes == [4, 2] + [1] * 16
    assert_same_within_rounding(tmp_path / "run", tmp_path / "whole")


def test_two_processes_train_to_the_weights_of_one(train_tiny, train_arguments, tmp_path):
    train_tiny("one", steps=6, batch_size=5)
    output = run_in_two_processes(train_arguments("two", 6, "--batch-size", 5))
    assert output.count(str(tmp_path / "two/model")) == 1
    assert_same_within_rounding(tmp_path / "two", tmp_path / "one")


def test_a_float16_overflow_in_one_optimiser_reaches_no_weight(train_tiny, tmp_path, monkeypatch):
    loss, steps = DenoisingLoss.__call__, []

    def overflowing(self, examples):
        steps.append(examples[0].step)
        # The head belongs to AdamW, and the hidden layers to Muon.
        if len(steps) == 1:
            self.model.network.head.weight.register_hook(
                lambda grad: grad * torch.nan if steps[-1] == 6 else grad
            )
        return loss(self, examples)

    monkeypatch.setattr(DenoisingLoss, "__call__", overflowing)
    train_tiny(steps=8, dtype="float16")
    network, average = weights_of(tmp_path / "run")
    assert network["head.weight"].any()
    assert all(weight.isfinite().all() for weight in (*network.values(), *average.values()))


def test_sigterm_to_the_whole_process_group_saves_first(train_arguments, tmp_path):
    program = (
        "import os, signal, sys, boxpaint; from toy import TINY;"
        "stop = lambda report: report.step == 3 and os.killpg(0, signal.SIGTERM);"
        "boxpaint.train(*sys.argv[1:], steps=50, config=TINY, device='cpu', workers=2, on_report=stop)"
    )
    command = [sys.executable, "-c", program, train_arguments("run", 50)[1], tmp_path / "run"]
    folder = Path(__file__).parents[1]
    ended = subprocess.run(
        command, capture_output=True, text=True, start_new_session=True, cwd=folder, timeout=200
    )
    assert ended.stderr.splitlines()[-1] == "KeyboardInterrupt"
    assert len(checkpoint(tmp_path / "run")["losses"]) == 4
