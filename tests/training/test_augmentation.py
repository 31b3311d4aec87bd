import numpy as np
from PIL import Image

from boxpaint.layout import LayoutObject
from boxpaint.layout.regions import WHOLE, Region
from boxpaint.training.augmentation import centred_in, crop_shapes, paper_crop, scaled_crop


def test_boxes_and_outlines_follow_the_pixels_through_any_crop():
    random, seen = np.random.default_rng(0), 0
    for _ in range(200):
        size = tuple(random.integers(80, 200, 2).tolist())
        left, top = random.integers(0, 50, 2).tolist()
        corners = left, top, left + int(random.integers(10, 30)), top + int(random.integers(10, 30))
        photo = Image.new("L", size)
        photo.paste(255, corners)
        shape = crop_shapes(64, 8)[random.integers(5)]
        region = scaled_crop(size, 64, shape, (1, 1.5), True, random)
        pixels = region.pixels(photo, shape, Image.Resampling.BOX)
        boxes = np.array([corners]) / (size * 2)
        assert pixels.shape == shape[::-1]
        if len(region.visible(boxes, (0.05, 0.05))):
            seen += 1
            np.testing.assert_allclose(
                region.boxes(boxes)[0] * (shape * 2), Image.fromarray(pixels).getbbox(), atol=1.5
            )
            coverage = region.coverage(LayoutObject(label="a", mask=photo), shape)
            assert np.abs(coverage - pixels / 255).mean() < 0.02
    assert seen > 100


def test_crops_keep_the_aspect_of_objects():
    random = np.random.default_rng(0)
    for photo in [(640, 480), (50, 900), (20, 20)]:
        x0, y0, x1, y1 = scaled_crop(photo, 128, (160, 96), (1, 1.5), False, random).box
        np.testing.assert_allclose((x1 - x0) * photo[0] / ((y1 - y0) * photo[1]), 160 / 96)


def test_a_box_smaller_than_a_pixel_is_kept_but_a_cut_sliver_is_not():
    boxes = np.array(
        [[0.2, 0.2, 0.2001, 0.2001], [0.499, 0.1, 0.9, 0.3], [0.4, 0.1, 0.9, 0.3], [0.6, 0.6, 0.7, 0.7]]
    )
    assert Region((0, 0, 0.5, 0.5)).visible(boxes, (1 / 64, 1 / 64)).tolist() == [0, 2]


def test_the_papers_crop():
    random = np.random.default_rng(0)
    regions = [paper_crop((400, 300), random) for _ in range(2000)]
    sides = np.array([(r.box[2] - r.box[0], r.box[3] - r.box[1]) for r in regions if r.box != WHOLE])
    aspects = sides[:, 0] * 400 / (sides[:, 1] * 300)
    np.testing.assert_allclose(
        [len(sides) / 2000, np.mean([r.mirror for r in regions])], [5 / 6, 1 / 2], atol=0.03
    )
    np.testing.assert_allclose(
        [sides.min(), sides.max(), aspects.min(), aspects.max()], [0.3, 1, 0.5, 2], atol=0.02
    )
    boxes = np.array([[0.3, 0.3, 0.6, 0.6], [0.45, 0.1, 0.9, 0.3]])
    assert centred_in(Region((0, 0, 0.5, 0.5)), boxes).tolist() == [0]
