import json
import subprocess
import sys

import pytest
from PIL import Image

from boxpaint import BoxpaintError
from boxpaint.cli.data import inspect_data


def inspect(data, **options):
    defaults = {"split": None, "images": None, "protocol": None, "ids": None, "as_json": False, "sheet": None}
    inspect_data(data.path, **defaults | options)


def test_json(data, capsys):
    data.coco("train.json", {"a.jpg": [{}, {"bbox": [0, 0, 100, 50]}], "b.jpg": []}, {1: "cat", 2: "dog"})
    data.photo("a.jpg")
    inspect(data, as_json=True)
    summary = json.loads(capsys.readouterr().out)
    expected = {
        "format": "coco",
        "images": 1,
        "objects": 2,
        "classes": {"cat": 2, "dog": 0},
        "splits": {"train": 1},
    }
    assert summary.items() >= expected.items()
    assert summary["object_sizes"] == {"cat": {"min": 0.4, "median": 0.7, "max": 1}}
    assert len(summary["problems"]) == 1


def test_names_print_as_text(data, capsys):
    data.coco("a.json", {"\x1b[2J.jpg": [{}]}, {1: "[red]cat[/]\x1b"})
    inspect(data)
    out = capsys.readouterr().out
    assert "[red]cat[/]" in out
    assert r"\x1b[2J.jpg" in out


def test_the_sheet_shows_the_photo_and_is_not_written_into_the_data(data, tmp_path):
    data.coco("a.json", {"a.png": [{}]}), data.photo("a.png")
    inspect(data, sheet=tmp_path / "sheet.png")
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.getpixel((250, 140)) == (0, 128, 128)
        assert sheet.getpixel((6 + 31, 80)) != (0, 128, 128)
    with pytest.raises(BoxpaintError, match="never written to"):
        inspect(data, sheet=data.path / "sheet.png")


def test_slow_libraries_are_not_imported():
    script = """
import sys, boxpaint.cli.data
print([name for name in ("numpy", "pydantic", "PIL") if name in sys.modules])
import boxpaint.datasets.summary, boxpaint.datasets.writers, boxpaint.layout.file
print([name for name in ("torch", "h5py") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]", "[]"]
