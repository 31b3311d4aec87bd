import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from boxpaint import BoxpaintError
from boxpaint.cli.data import inspect_data
from boxpaint.datasets import contact_sheet
from boxpaint.layout.lettering import lettering


def inspect(data, as_json=False, sheet=None, **selection):
    inspect_data(data.path, selection, as_json, sheet, {})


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


def test_every_box_of_a_crowded_photo_has_its_own_uncovered_tag(data, monkeypatch, capsys, tmp_path):
    boxes = [
        {"category_id": 1 + index % 40, "bbox": [index % 20 * 2, index // 20 * 3, 9, 9]}
        for index in range(150)
    ]
    data.coco("a.json", {"a.png": boxes}, {key: f"kind{key}" for key in range(1, 41)}), data.photo("a.png")
    tags = []
    monkeypatch.setattr(contact_sheet, "_draw_tag", lambda pen, *tag: tags.append(tag))
    inspect(data, sheet=tmp_path / "sheet.png")
    table = dict(line.split()[:2] for line in capsys.readouterr().out.splitlines() if " kind" in line)
    assert [table[str(number)] for number, _, _ in tags[:150]] == [
        f"kind{box['category_id']}" for box in boxes
    ]
    assert [number for number, _, _ in tags[150:]] == list(range(1, 41))
    covered = np.zeros((2000, 2000), int)
    for number, left, top in tags[:150]:
        covered[top : top + 13, left : left + 7 * len(str(number)) + 4] += 1
    assert covered.max() == 1


def test_labels_in_any_script_look_different():
    labels = ["猫", "犬", "кот", "пёс", "é", "e", "\U00013000", "\U00013001", "x" * 50 + "a", "x" * 50 + "b"]
    drawn = {bytes(font.getmask(text)) for text, font in (lettering(label, 15) for label in labels)}
    assert len(drawn) == len(labels)


def test_a_console_that_lacks_a_letter_gets_its_code(data):
    data.coco("a.json", {"a.jpg": [{}]}, {1: "猫"})
    command = [sys.executable, "-m", "boxpaint", "inspect", data.path]
    assert rb"\u732b" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
