import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import supervision
from PIL import Image
from processes import KILLED_WHILE_SAVING, run_in_two_processes
from pycocotools.coco import COCO
from toy import TINY, write_toy_data

import boxpaint
from boxpaint import Layout
from boxpaint.detection import detectors
from boxpaint.detection.placement import Detection
from boxpaint.layout.regions import box_array, overlaps
from boxpaint.synthesis.checking import check_labels
from boxpaint.synthesis.layouts import LayoutSampler


@pytest.fixture(scope="module")
def model(toy_data, tmp_path_factory):
    return boxpaint.train(
        toy_data, tmp_path_factory.mktemp("model"), steps=3, config=TINY, device="cpu"
    ).model


@pytest.fixture
def command(toy_data, model, tmp_path):
    def words(name, n, *more):
        return [
            str(word)
            for word in ("synth", toy_data, "-m", model, "-n", n, "-o", tmp_path / name, "--steps", 2, *more)
        ]

    return words


def assert_same_files(folder, other, pattern="*"):
    names = [
        {path.relative_to(top) for path in top.rglob(pattern) if path.is_file()} for top in (folder, other)
    ]
    assert names[0] == names[1]
    for name in names[0]:
        if name.suffix == ".png":
            assert np.abs(np.asarray(Image.open(folder / name), int) - Image.open(other / name)).max() <= 2
        else:
            assert (folder / name).read_bytes() == (other / name).read_bytes()


def test_layouts_are_new_but_in_the_datas_manner():
    data, random = boxpaint.read_dataset("shapes", "val"), np.random.default_rng(0)
    sampler = LayoutSampler(data)
    real, made = [sample.layout for sample in data], [sampler.draw(random) for _ in range(400)]

    def facts(layouts):
        boxes = [box_array(layout) for layout in layouts]
        flat = np.vstack(boxes)
        touching = np.mean([np.triu(overlaps(own, own), 1).max() > 0.02 for own in boxes])
        return (
            len(flat) / len(layouts),
            np.mean(flat[:, 2] - flat[:, 0]),
            flat[:, :2].mean(),
            flat[:, :2].std(),
            touching,
        )

    assert facts(made) == pytest.approx(facts(real), rel=0.1, abs=0.04)
    assert {item.box for layout in made for item in layout.objects}.isdisjoint(
        item.box for layout in real for item in layout.objects
    )
    labels = [
        {tuple(sorted(item.label for item in layout.objects)) for layout in layouts}
        for layouts in (made, real)
    ]
    assert labels[0] <= labels[1]


def test_rare_classes_can_be_favoured(tmp_path):
    data = write_toy_data(tmp_path, photos=20)
    for index in range(3, 20, 2):
        (data / f"labels/train/{index}.txt").write_text("0 0.3 0.3 0.2 0.2\n")

    def share(rare):
        sampler, random = LayoutSampler(boxpaint.read_dataset(data, "train"), rare), np.random.default_rng(0)
        return np.mean([item.label == "blue" for _ in range(300) for item in sampler.draw(random).objects])

    assert share(0) == pytest.approx(0.05, abs=0.03) and share(1) > 0.4


def test_independent_readers_find_the_same_boxes(run_cli, command, tmp_path):
    for format in ("coco", "yolo", "voc"):
        assert run_cli(*command(format, 5, "--format", format, "--merge"))[0] == 0
        assert len(boxpaint.read_dataset(tmp_path / format, "train")) == 17
    coco, expected = COCO(tmp_path / "coco/annotations.json"), {}
    for row in coco.anns.values():
        (x, y, width, height), image = row["bbox"], coco.imgs[row["image_id"]]
        assert (
            Image.open(tmp_path / "coco" / image["file_name"]).size
            == (image["width"], image["height"])
            == (32, 32)
        )
        expected[image["file_name"][7:-4]] = (
            coco.cats[row["category_id"]]["name"],
            (x, y, x + width, y + height),
        )
    assert len(expected) == 17 and sum(image["synthetic"] for image in coco.imgs.values()) == 5
    yolo, voc, readers = tmp_path / "yolo", tmp_path / "voc", supervision.DetectionDataset
    for data, slack in (
        (readers.from_yolo(str(yolo / "images"), str(yolo / "labels"), str(yolo / "data.yaml")), 1e-2),
        # It takes VOC's coordinates to count from 1, and ours are rounded.
        (readers.from_pascal_voc(str(voc / "JPEGImages"), str(voc / "Annotations")), 1.5),
    ):
        training = {path: found for path, found in data.annotations.items() if "/val-" not in path}
        assert len(training) == 17
        for path, found in training.items():
            label, box = expected[path.rpartition("/")[2][:-4]]
            assert data.classes[found.class_id[0]] == label and found.xyxy[0] == pytest.approx(box, abs=slack)


def test_kills_extension_and_processes_change_nothing(run_cli, command, tmp_path):
    run_cli(*command("whole", 6))
    # In the second picture, and then in a receipt.
    for write in (4, 5):
        killed = subprocess.run(
            [sys.executable, "-c", KILLED_WHILE_SAVING, str(write), *command("killed", 4)]
        )
        assert killed.returncode == -signal.SIGKILL and not (tmp_path / "killed/annotations.json").exists()
    assert run_cli(*command("killed", 4))[0] == 0 and run_cli(*command("killed", 6))[0] == 0
    assert_same_files(tmp_path / "killed", tmp_path / "whole")
    run_in_two_processes(command("two", 6))
    assert_same_files(tmp_path / "two", tmp_path / "whole")


def test_another_job_needs_overwrite_which_keeps_others_files(run_cli, command, tmp_path):
    run_cli(*command("out", 3, "--format", "yolo"))
    assert "differs in: pictures" in run_cli(*command("out", 2, "--format", "yolo"))[2]
    assert "differs in: format" in run_cli(*command("out", 3))[2]
    (tmp_path / "out/images/mine.png").write_text("mine")
    assert run_cli(*command("out", 1, "--overwrite"))[0] == 0
    kept = {path.name for path in (tmp_path / "out").rglob("[!.]*.*")}
    assert kept == {
        "mine.png",
        "synth-000000.png",
        "synth-000000.json",
        "synth.json",
        "val-000000.png",
        "val-000001.png",
        "annotations.json",
        "preview.png",
    }
    assert "stays as it is" in run_cli(*command("out/images", 1, "--overwrite"))[2]


def test_held_out_photos_never_feed_it(model, tmp_path):
    def made(name, data):
        boxpaint.synthesize(data, tmp_path / name, model=model, n=4, steps=1, merge=True)
        return tmp_path / name

    first = made("first", data := write_toy_data(tmp_path / "data"))
    Image.new("RGB", (64, 64)).save(data / "images/val/0.png")
    (data / "labels/val/1.txt").write_text("1 0.5 0.5 0.9 0.9\n" * 30)
    assert_same_files(first, second := made("second", data), "synth-*")
    assert_same_files(first / "images", second / "images")
    assert (first / "annotations.json").read_bytes() == (second / "annotations.json").read_bytes()


@pytest.mark.parametrize("options", [{"merge": True}, {"into_photos": True}])
def test_real_crowds_and_flags_reach_the_written_labels(model, tmp_path, options):
    (data := tmp_path / "data").mkdir()
    Image.new("RGB", (32, 32), "grey").save(data / "a.png")
    real = [{"bbox": [2, 2, 8, 8], "attributes": {"difficult": True}}, {"bbox": [24, 0, 8, 32], "iscrowd": 1}]
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 7, "name": "red"}],
        "annotations": [{"image_id": 1, "category_id": 7, **item} for item in real],
    }
    (data / "a.json").write_text(json.dumps(document))
    boxpaint.synthesize(data, tmp_path / "out", model=model, n=1, steps=2, device="cpu", **options)
    written = COCO(tmp_path / "out/annotations.json").anns.values()
    for item in real:
        assert sum(one.items() >= (item | {"category_id": 7}).items() for one in written) == 1


def test_objects_are_painted_into_photos_that_keep_their_own(run_cli, command, toy_data, tmp_path):
    assert run_cli(*command("out", 3, "--into-photos"))[0] == 0
    real = {sample.layout.objects[0].box: sample for sample in boxpaint.read_dataset(toy_data, "train")}
    for sample in boxpaint.read_dataset(tmp_path / "out", "train"):
        own, *added = sample.layout.objects
        same = (np.asarray(sample.open_image()) == np.asarray(real[own.box].open_image())).all(-1)
        assert added and 0.1 < same.mean() < 0.9


def test_the_check_drops_counts_and_tightens(run_cli, command, tmp_path, monkeypatch):
    def detect(image):
        """Sees red objects a little lower than they are, and no blue ones."""
        (item,) = json.loads(image.info["boxpaint"])["layout"]["objects"]
        asked.append(item["box"])
        return (
            [Detection("red", tuple(np.add(item["box"], (0, 0.04, 0, 0))), 0.9)]
            if item["label"] == "red"
            else []
        )

    asked = []
    monkeypatch.setattr(
        detectors, "choose_detector", lambda *_: detectors.Detector("mock", None, ["red", "blue"], detect)
    )
    status, _, errors = run_cli(*command("out", 6, "--check"))
    dropped = len(asked) - 6
    assert (
        status == 0
        and dropped
        and f"{dropped} more were dropped" in errors
        and f"missing object: blue {dropped}." in errors
    )
    data = boxpaint.read_dataset(tmp_path / "out", "train")
    assert len(data) == 6
    for (item,) in (sample.layout.objects for sample in data):
        assert item.label == "red" and np.abs(np.add(asked, (0, 0.02, 0, 0)) - item.box).max(1).min() < 1e-4
    monkeypatch.setattr(
        detectors,
        "choose_detector",
        lambda *_: detectors.Detector("mock", None, ["red", "blue"], lambda image: []),
    )
    assert "All 60 attempts" in run_cli(*command("none", 1, "--check"))[2]


def test_what_was_wrong_in_the_real_photo_is_not_held_against_a_picture():
    real, new, stray = (0, 0, 0.2, 0.2), (0.4, 0.4, 0.6, 0.6), Detection("cat", (0.8, 0.8, 1, 1), 0.9)
    layout = Layout(objects=[{"label": "dog", "box": real}, {"label": "cat", "box": new}])
    found = [Detection("cat", new, 0.4), stray]
    assert check_labels(layout, found, ["dog", "cat"])[1:] == (["dog"], ["cat"])
    assert check_labels(layout, found, ["dog", "cat"], (layout.changed(objects=layout.objects[:1]), [stray]))[
        1:
    ] == ([], [])


def test_a_model_without_the_classes_is_refused_before_anything_is_written(run_cli, toy_data, tmp_path):
    status, _, errors = run_cli("synth", toy_data, "-m", "cells", "-n", 1, "-o", tmp_path / "out")
    assert status == 2 and "no such label" in errors and not (tmp_path / "out").exists()


def test_only_the_check_needs_the_eval_extra(command, tmp_path):
    without_extra = (
        "import sys; sys.modules.update(dict.fromkeys(['timm', 'torchvision', 'scipy', 'lpips']))\n"
        "from boxpaint.cli.app import main; main()"
    )
    plain, checked = (
        subprocess.run([sys.executable, "-c", without_extra, *words], capture_output=True, text=True)
        for words in (command("plain", 1), command("checked", 1, "--check"))
    )
    assert plain.returncode == 0 and len(boxpaint.read_dataset(tmp_path / "plain", "train")) == 1
    assert checked.returncode == 2 and "[eval]" in checked.stderr
