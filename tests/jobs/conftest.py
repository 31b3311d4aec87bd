import pytest
from toy import TINY, write_toy_data

import boxpaint


@pytest.fixture(scope="package")
def model(toy_data, tmp_path_factory):
    return boxpaint.train(toy_data, tmp_path_factory.mktemp("run"), steps=1, config=TINY, device="cpu").model


@pytest.fixture
def run(run_cli, model, tmp_path, monkeypatch):
    """Runs a command line beside the toy data set `data`, and gives its status and errors."""
    monkeypatch.chdir(tmp_path)
    write_toy_data(tmp_path / "data", photos=4)
    (tmp_path / "layout.json").write_text('{"objects": [{"label": "red", "box": [0.1, 0.1, 0.6, 0.6]}]}')

    def run(line):
        command, *words = line.split()
        drawing = ["-m", model, "--steps", 1, "--device", "cpu"] * (command in ("generate", "synth", "edit"))
        status, _, errors = run_cli(command, *drawing, *words)
        return status, errors

    return run


@pytest.fixture
def files(tmp_path):
    """The content and the time of writing of each visible file."""

    def files(folder="."):
        found = (path for path in (tmp_path / folder).rglob("[!.]*") if path.is_file())
        return {
            path.relative_to(tmp_path / folder).as_posix(): (path.read_bytes(), path.stat().st_mtime_ns)
            for path in found
        }

    return files


@pytest.fixture
def refuse(run, files):
    """Asserts that a command fails with this message, and leaves every file as it was."""

    def refuse(line, message):
        before, (status, errors) = files(), run(line)
        assert status == 2 and message in errors, errors
        assert files() == before

    return refuse
