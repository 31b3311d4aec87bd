import numpy as np
import pytest
from PIL import Image
from toy import TINY, write_toy_data

import boxpaint
from boxpaint.layout.regions import Region
from boxpaint.models.trained import Scenes
from boxpaint.training.augmentation import moved_onto_object
from boxpaint.training.probe import PlacementProbe
from boxpaint.training.scenery import CameraViews, has_fixed_camera


def test_a_fixed_camera_is_noticed_and_its_view_is_known_from_the_first_step(train_tiny, tmp_path):
    assert not has_fixed_camera(boxpaint.read_dataset("shapes", "val"))
    data, view = write_toy_data(tmp_path / "data", photos=24), np.zeros((32, 32, 3), np.uint8)
    view[:16, :, 1], view[:, :8] = 250, 250
    for index, path in enumerate(data.glob("images/*/*.png")):
        photo = Image.fromarray(view)
        photo.paste("red", (index, index, index + 4, index + 4))
        photo.save(path)
    pipe = boxpaint.load(train_tiny(data=data, steps=1, config=TINY | {"size": 32, "window": 16}).model)
    assert np.abs(np.asarray(pipe({"objects": []}).images[0], int) - view).mean() < 5


def test_crops_on_objects_find_a_rare_class_as_often_as_a_common_one():
    random, boxes = np.random.default_rng(0), np.array([(0, 0, 0.1, 0.1)] * 9 + [(0.8, 0.9, 0.9, 1)])
    crops = np.array(
        [
            moved_onto_object(Region((0.4, 0.4, 0.7, 0.6)), boxes, np.arange(10) == 9, random).box
            for _ in range(200)
        ]
    )
    assert np.allclose(crops[:, 2:] - crops[:, :2], (0.3, 0.2)) and crops.min() >= 0 and crops.max() <= 1
    assert 80 < np.sum(crops[:, 3] > 0.95) < 120


def test_the_probe_tells_placed_objects_from_misplaced_ones_and_noise():
    training, scenes = boxpaint.read_dataset("shapes", "train"), boxpaint.read_dataset("shapes", "val")[:40]
    probe = PlacementProbe(training.classes, [(one.open_image(), one.layout) for one in training[:400]], 4)
    layouts, photos = [sample.layout for sample in scenes], [sample.open_image() for sample in scenes]
    noise = map(Image.fromarray, np.random.default_rng(0).integers(0, 256, (40, 64, 64, 3), np.uint8))
    assert probe.recognised(layouts, photos).mean() > 0.9
    assert probe.recognised(layouts, photos[1:] + photos[:1]).mean() < 0.1
    assert probe.recognised(layouts, noise).mean() < 0.05


def test_train_reports_placement(run_cli, train_arguments, tmp_path):
    status, _, errors = run_cli(*train_arguments("run", 2))
    assert status == 0 and "(real photos 100%)" in errors
    header, row = (tmp_path / "run/placement.csv").read_text().splitlines()
    assert (
        header == "step,seconds,placed,placed_in_photos" and row.startswith("2,") and row.endswith(",1.000")
    )


def test_each_view_of_a_camera_is_kept_without_the_objects_that_stay_put(train_tiny, tmp_path):
    data, views = write_toy_data(tmp_path / "data", photos=24), np.zeros((2, 32, 32, 3), np.uint8)
    views[:, :16, :, 1], views[0, :, :4], views[1, :, :8] = 250, 250, 250
    for index in range(24):
        photo, x = Image.fromarray(views[index % 2]), 24 if index < 20 else 12
        photo.paste("red", (x, 24, x + 8, 32))
        photo.save(data / f"images/train/{index}.png")
        (data / f"labels/train/{index}.txt").write_text(f"0 {(x + 4) / 32} 0.875 0.25 0.25\n")
    untrained = TINY | {"size": 32, "optimisation": {"batch_size": 4, "learning_rate": 1e-9}}
    pipe = boxpaint.load(train_tiny(data=data, steps=1, config=untrained).model)
    apart = np.abs(np.array(pipe({"objects": []}, n=8).images, int)[:, None] - views).mean((2, 3, 4))
    assert apart.min(1).max() < 1 and set(apart.argmin(1)) == {0, 1}
    assert {pipe.model.nearest_view(Image.fromarray(view)) for view in views} == {0, 1}


def test_ground_that_an_object_always_covers_is_filled_from_around_it(tmp_path):
    data, view = write_toy_data(tmp_path / "data", photos=24), np.zeros((32, 32, 3), np.uint8)
    view[:, 16:] = 0, 200, 40
    for index in range(24):
        photo = Image.fromarray(view)
        photo.paste("red", (24, 8, 28, 12))
        photo.save(data / f"images/train/{index}.png")
        (data / f"labels/train/{index}.txt").write_text(f"0 {26 / 32} {10 / 32} 0.125 0.125\n")
    (ground,) = CameraViews(boxpaint.read_dataset(data, "train")).pictures((32, 32))
    assert np.abs(ground.astype(int) - view).max() < 20


@pytest.mark.parametrize(("scenery", "left"), [(None, 0), ((1, 16, 16), -0.5)])
def test_with_scenery_a_crop_keeps_the_whole_of_a_box_that_it_cuts(cells, scenery, left):
    config = cells.model.config.changed(network=cells.model.config.network.changed(scenery=scenery))
    layout = boxpaint.Layout(objects=[{"label": "WBC", "box": (0.25, 0, 0.75, 0.5)}])
    scene = Scenes(layout, config).of(Region((0.5, 0, 1, 1)), (64, 128))
    assert scene.boxes.tolist() == [[left, 0, 0.5, 0.5]]
