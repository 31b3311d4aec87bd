"""Resume checks and caches notice any change to the data, and what older versions stored still resumes."""

import json
import shutil

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from toy import write_toy_data

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.datasets import read_for_training
from boxpaint.datasets.outlines import encode_mask
from boxpaint.detection.detectors import trained_detector
from boxpaint.training.dataset_stats import data_digest
from boxpaint.training.old_runs import old_digest


@pytest.fixture
def tiffs(tmp_path):
    """Uncompressed photos, so that a change to their last rows keeps their length and their first bytes."""
    data = write_toy_data(tmp_path / "data", photos=4)
    for path in data.glob("images/*/*.png"):
        Image.open(path).resize((128, 128)).save(path.with_suffix(".tif"))
        path.unlink()
    return data


def change_last_rows(data):
    path, before = data / "images/train/0.tif", old_digest(boxpaint.read_dataset(data, "train"))
    photo = Image.open(path).copy()
    photo.paste("green", (0, 120, 128, 128))
    photo.save(path)
    assert old_digest(boxpaint.read_dataset(data, "train")) == before


def store_as_version_2(run, photos):
    settings = json.loads((run / "run.json").read_text())
    settings |= {"format_version": 2, "photos": len(photos), "data_digest": old_digest(photos)}
    (run / "run.json").write_text(json.dumps(settings))


def test_a_run_notices_a_change_at_the_end_of_a_photo(train_tiny, tiffs):
    train_tiny(data=tiffs, steps=1)
    change_last_rows(tiffs)
    with pytest.raises(BoxpaintError, match="photos or labels changed"):
        train_tiny(data=tiffs, steps=2)


def test_the_detector_is_trained_again_after_a_change_at_the_end_of_a_photo(tiffs, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained: create(name))

    def trains():
        steps, photos = [], boxpaint.read_dataset(tiffs, "train")
        trained_detector(photos, 1, torch.device("cpu"), lambda share, text: steps.append(share))
        return bool(steps)

    assert trains() and not trains()
    change_last_rows(tiffs)
    assert trains()


def test_the_digest_notices_a_changed_mask_in_the_same_box(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")

    def digest(mask):
        runs = encode_mask(Image.fromarray(mask.astype(np.uint8) * 255))
        annotation = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 8, 8], "segmentation": runs}
        document = {
            "images": [{"id": 1, "file_name": "a.png", "width": 8, "height": 8}],
            "categories": [{"id": 1, "name": "cell"}],
            "annotations": [annotation],
        }
        (tmp_path / "annotations.json").write_text(json.dumps(document))
        return data_digest(boxpaint.read_dataset(tmp_path))

    assert digest(np.tri(8)) == digest(np.tri(8)) != digest(np.tri(8).T)


def test_the_old_digest_is_the_one_that_was_released(tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    Image.new("RGB", (8, 8), "red").save(tmp_path / "images/a.bmp")
    (tmp_path / "labels/a.txt").write_text("0 0.5 0.5 0.5 0.25\n")
    (tmp_path / "classes.txt").write_text("Cell\n")
    assert old_digest(boxpaint.read_dataset(tmp_path)).startswith("c748da2b4e94d4ca")


def test_an_old_run_resumes_and_notices_any_change_from_then_on(train_tiny, tiffs, tmp_path):
    train_tiny(data=tiffs, steps=1)
    store_as_version_2(tmp_path / "run", boxpaint.read_dataset(tiffs, "train"))
    with pytest.raises(BoxpaintError, match="photos or labels changed"):
        train_tiny(steps=2)
    assert train_tiny(data=tiffs, steps=2).step == 2
    change_last_rows(tiffs)
    with pytest.raises(BoxpaintError, match="photos or labels changed"):
        train_tiny(data=tiffs, steps=3)


@pytest.mark.parametrize("flaw", ["no val", "a val photo in train"])
def test_an_old_run_resumes_without_the_photos_that_are_now_held_out(train_tiny, tmp_path, flaw):
    data = write_toy_data(tmp_path / "data", photos=20)
    old_photos = boxpaint.read_dataset(shutil.copytree(data, tmp_path / "copy"), "train")
    if flaw == "no val":
        for kind in ("images", "labels"):
            (data / kind / "val").rename(data / kind / "test")
        (data / "data.yaml").write_text("train: images/train\ntest: images/test\nnames: [red, blue]\n")
    else:
        (data / "val.txt").write_text("./images/train/3.png\n./images/val/0.png\n")
        (data / "data.yaml").write_text("train: images/train\nval: val.txt\nnames: [red, blue]\n")
    photos = train_tiny(data=data, steps=1).settings.photos
    store_as_version_2(tmp_path / "run", old_photos)
    (tmp_path / "run/latents").mkdir()
    (latent := tmp_path / "run/latents/19-16-16-0.npy").touch()
    report = train_tiny(data=data, steps=2)
    assert (report.step, report.settings.photos) == (2, photos) and not latent.exists()
    assert any("began on 20 photos" in note for note in report.notes) == (photos < 20)


def test_an_old_synth_job_extends_and_notices_any_change_from_then_on(train_tiny, tiffs, tmp_path):
    options = {"model": train_tiny(steps=1).model, "steps": 2, "device": "cpu"}
    boxpaint.synthesize(tiffs, out := tmp_path / "out", n=1, **options)
    manifest = json.loads((out / "synth.json").read_text())
    manifest["data"] = old_digest(boxpaint.read_dataset(tiffs, "train"))
    (out / "synth.json").write_text(json.dumps(manifest))
    assert boxpaint.synthesize(tiffs, out, n=2, **options).pictures == 2
    change_last_rows(tiffs)
    with pytest.raises(BoxpaintError, match="differs in: data"):
        boxpaint.synthesize(tiffs, out, n=3, **options)


def test_an_old_synth_job_extends_on_data_without_val_and_with_a_repeated_box(train_tiny, tmp_path):
    data = write_toy_data(tmp_path / "data", photos=4)
    for kind in ("images", "labels"):
        shutil.rmtree(data / kind / "val")
    (data / "data.yaml").write_text("train: images/train\nnames: [red, blue]\n")
    (labels := data / "labels/train/0.txt").write_text(f"{labels.read_text()}\n" * 2)
    options = {"model": train_tiny(steps=1).model, "steps": 2, "device": "cpu"}
    boxpaint.synthesize(data, out := tmp_path / "out", n=1, **options)
    manifest = json.loads((out / "synth.json").read_text())
    old_photos = read_for_training(data)[0].as_listed()
    assert [len(sample.layout.objects) for sample in old_photos] == [2, 1, 1, 1]
    (out / "synth.json").write_text(json.dumps(manifest | {"data": old_digest(old_photos)}))
    assert boxpaint.synthesize(data, out, n=2, **options).pictures == 2
