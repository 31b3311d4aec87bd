import sys

import pytest
import seeded
import torch
from toy import write_toy_data

import boxpaint
from boxpaint.cli.app import main
from boxpaint.models.authors import import_checkpoint


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    """The reference network `tiny` in the authors' format, with `tiny.yaml` beside it."""
    path = tmp_path_factory.mktemp("authors") / "tiny.pt"
    torch.save(seeded.weights("tiny"), path)
    path.with_suffix(".yaml").write_text(seeded.authors_yaml("tiny"))
    return path


@pytest.fixture(scope="session")
def tiny_folder(tiny_checkpoint):
    folder = tiny_checkpoint.with_name("tiny")
    import_checkpoint(tiny_checkpoint, folder, tiny_checkpoint.with_suffix(".yaml"))
    return folder


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return boxpaint.load(tiny_folder, device="cpu")


@pytest.fixture(scope="session")
def cells():
    return boxpaint.load("cells", device="cpu")


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    return write_toy_data(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Runs `boxpaint` in this process, and gives its status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["boxpaint", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Trained detectors and real features stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOXPAINT_EVAL_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder
