"""With the bundled model, whose pictures are judged by colour alone."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from boxpaint import BoxpaintError, Layout
from boxpaint.diffusion.solvers import SOLVERS
from boxpaint.sampling.record import read_record
from boxpaint.seeding import Purpose, stream

EXAMPLE = Layout.read(Path(__file__).parents[2] / "examples/cells.json")
CORNER = {"objects": [{"label": "WBC", "box": [0.55, 0.05, 0.95, 0.45]}]}
QUICK = {"steps": 3, "guidance": 1}


def distance(image, other):
    return np.abs(np.asarray(image, int) - np.asarray(other, int)).max()


def contrast(image, box):
    """How far the middle of a box is from the picture's commonest brightness."""
    green = np.asarray(image, float)[..., 1]
    x0, y0, x1, y1 = np.array(box) * (image.size * 2)
    dx, dy = (x1 - x0) / 6, (y1 - y0) / 6
    return np.abs(
        green[round(y0 + dy) : round(y1 - dy), round(x0 + dx) : round(x1 - dx)] - np.median(green)
    ).mean()


@pytest.mark.parametrize("size", [None, (192, 128), (200, 150), (1280, 720), (31, 47)])
def test_a_white_cell_lands_in_its_box_at_any_size(cells, size):
    (image,) = cells(CORNER, size=size).images
    assert image.size == (size or (128, 128))
    assert contrast(image, CORNER["objects"][0]["box"]) > 30
    assert contrast(image, (0.05, 0.55, 0.45, 0.95)) < 10


@pytest.mark.parametrize("sampler", SOLVERS)
def test_every_sampler_draws_the_layout(cells, sampler):
    (image,) = cells(CORNER, sampler=sampler, steps=13).images
    assert contrast(image, CORNER["objects"][0]["box"]) > 30
    assert contrast(image, (0.05, 0.55, 0.45, 0.95)) < 10


def test_an_empty_layout_is_bare(cells):
    for image in cells({"objects": []}, n=3).images:
        assert np.asarray(image, float).std(axis=(0, 1)).max() < 8


def test_many_small_objects_are_drawn_at_full_size_in_tiles(cells):
    boxes = [[x / 960, 0.25, (x + 64) / 960, 0.75] for x in range(20, 900, 105)]
    layout = Layout(size=(960, 128), objects=[{"label": "WBC", "box": box} for box in boxes])
    assert cells.config.working_size(layout) == (960, 128)
    (image,) = cells(layout, steps=6).images
    assert min(contrast(image, box) for box in boxes) > 30


@pytest.mark.parametrize("sampler", ["multistep", "ancestral"])
def test_one_seed_gives_one_picture_in_any_batch(cells, sampler):
    layouts, options = (
        [CORNER, EXAMPLE.changed(size=None), {"objects": []}],
        {"n": 2, "seed": 7, "sampler": sampler, "steps": 4},
    )
    together = cells(layouts, batch_size=6, **options).images
    assert max(map(distance, together, cells(layouts, batch_size=1, **options).images)) <= 2
    assert distance(together[3], cells(layouts, only=3, **options).images[0]) <= 2


def test_all_64_bits_of_the_seed_count_and_jobs_share_no_noise(cells):
    images = [
        image
        for seed in (0, 1, 2**32, 2**63, 2**64 - 1)
        for image in cells(CORNER, seed=seed, n=2, **QUICK).images
    ]
    assert min(distance(image, other) for i, image in enumerate(images) for other in images[:i]) > 10


def test_the_callers_noise_replaces_the_seeds(cells):
    noise = torch.from_numpy(stream(5, Purpose.PICTURE, 0).standard_normal((1, 3, 128, 128), np.float32))
    layout = EXAMPLE.changed(size=None)
    assert (
        distance(cells(layout, noise=noise, **QUICK).images[0], cells(layout, seed=5, **QUICK).images[0]) == 0
    )


def test_a_saved_picture_can_be_made_again_from_its_record(cells, tmp_path):
    mask = Image.new("L", (10, 10))
    mask.paste(255, (1, 2, 5, 6))
    result = cells({"objects": [{"label": "wbc", "mask": mask}]}, n=2, seed=3, size=(100, 90), **QUICK)
    result.save(tmp_path / "second.png", 1)
    record = read_record(tmp_path / "second.png")
    assert record["model"] == {"name": "cells", "sha256": cells.digest}
    assert Layout(**record["layout"]) == result.layouts[1]
    settings = {key: record["settings"][key] for key in ("seed", "sampler", "steps", "guidance")}
    number = record["settings"]["picture"]
    assert (
        distance(cells(record["layout"], n=number + 1, only=number, **settings).images[0], result.images[1])
        <= 2
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "seed"),
        ({"seed": 2**64}, "seed"),
        ({"steps": 0}, "steps"),
        ({"guidance": float("nan")}, "guidance"),
        ({"sampler": "euler"}, "multistep"),
        ({"size": (0, 10)}, "out of range"),
        ({"batch_size": 0}, "batch_size"),
        ({"only": 1}, "0 to 0"),
        ({"noise": torch.zeros(1, 3, 100, 128)}, "multiples of 16"),
        ({"noise": torch.full((1, 3, 16, 16), torch.inf)}, "not finite"),
    ],
)
def test_bad_options(cells, options, message):
    with pytest.raises(BoxpaintError, match=message):
        cells(CORNER, **options)
