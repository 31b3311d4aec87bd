import json

import pytest
from toy import TINY

import boxpaint


@pytest.fixture
def train_tiny(toy_data, tmp_path):
    def train(name="run", data=toy_data, **options):
        options = {"steps": 4, "config": TINY, "device": "cpu", "dtype": "float32"} | options
        return boxpaint.train(data, tmp_path / name, **options)

    return train


@pytest.fixture
def train_arguments(toy_data, tmp_path):
    """The same run as a command's arguments."""
    (tmp_path / "tiny.json").write_text(json.dumps(TINY))

    def arguments(name, steps, *more):
        common = "--config", tmp_path / "tiny.json", "--device", "cpu", "--dtype", "float32"
        return [
            str(word) for word in ("train", toy_data, "-o", tmp_path / name, "--steps", steps, *common, *more)
        ]

    return arguments
