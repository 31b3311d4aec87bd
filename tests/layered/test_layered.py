"""Layered rendering on the bundled models, judged by the pictures."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import boxpaint
from boxpaint import Layout
from boxpaint.datasets.shapes import COLORS, random_layout, random_scene
from boxpaint.detection.placement import Placement
from boxpaint.detection.shape_finder import find_shapes
from boxpaint.sampling.record import read_record

EXAMPLES = Path(__file__).parents[2] / "examples"
UNUSUAL = Layout.read_all(EXAMPLES / "shapes-unusual.jsonl")


@pytest.fixture(scope="module")
def shapes():
    return boxpaint.load("shapes", device="cpu")


def shares(layouts, images):
    """Of objects in place, and of extra ones."""
    score = Placement()
    for layout, image in zip(layouts, images, strict=True):
        score.add(layout, find_shapes(image))
    return score.total.rate, score.stray / score.total.asked


def color_at(image, x, y):
    pixel = image.getpixel((int(x * image.width), int(y * image.height)))
    near = [name for name, color in COLORS.items() if np.linalg.norm(np.subtract(pixel, color)) < 70]
    return near[0] if near else None


def test_the_finder_reads_the_scenes_and_no_others():
    images, layouts = zip(*(random_scene(np.random.default_rng(seed)) for seed in range(30)), strict=True)
    assert shares(layouts, images) == (1, 0)
    assert shares(layouts[1:], images[:-1])[0] < 0.05


def test_layers_place_what_the_caption_alone_does_not(shapes):
    layouts = [
        random_layout(np.random.default_rng(seed), 1 + seed % 4).without_outlines() for seed in range(12)
    ]
    placed, extra = shares(layouts, shapes(layouts).images)
    assert placed >= 0.75 and extra <= 0.2
    assert shares(layouts, shapes(layouts, layered=0).images)[0] < 0.2


def test_unusual_layouts_show_their_front_objects(shapes):
    corner, twins, nested, pile, grounded, groundless = shapes(UNUSUAL).images
    assert color_at(corner, 0.9, 0.1) == "yellow"
    assert color_at(twins, 0.25, 0.35) == color_at(twins, 0.75, 0.75) == "blue"
    assert (color_at(nested, 0.5, 0.5), color_at(nested, 0.25, 0.5)) == ("red", "white")
    assert color_at(pile, 0.5, 0.6) == "blue" and color_at(pile, 0.1, 0.1) is None
    assert (color_at(grounded, 0.3, 0.3), color_at(grounded, 0.75, 0.75)) == ("white", "red")
    assert (color_at(groundless, 0.27, 0.75), color_at(groundless, 0.72, 0.27)) == ("red", "blue")


def test_a_color_steers_an_object_whose_caption_names_none(shapes):
    for color in ("red", "blue"):
        item = {"label": "square", "box": [0.3, 0.3, 0.7, 0.7], "color": color, "strength": 1}
        assert color_at(shapes({"background": "grass", "objects": [item]}).images[0], 0.5, 0.5) == color


@pytest.mark.parametrize("size", [(96, 64), (50, 70), (512, 512)])
def test_any_size(shapes, size):
    (image,) = shapes(Layout.read(EXAMPLES / "shapes.json"), size=size).images
    assert image.size == size and color_at(image, 0.28, 0.28) == "red"


def test_a_model_of_boxes_follows_an_outline(cells):
    """The white cell's box holds both points, and its outline only the first."""
    layout = {"objects": [{"label": "WBC", "polygon": [[0.2, 0.2], [0.8, 0.2], [0.2, 0.8]]}]}
    for options, filled in (({}, False), ({"layered": 0}, True)):
        green = np.asarray(cells(layout, steps=6, **options).images[0], float)[..., 1]
        inside, outside = (
            np.abs(green[at : at + 16, at : at + 16] - green[-8:].mean()).mean() for at in (42, 70)
        )
        assert inside > 25 and (outside > 20) == filled


def test_the_authors_network_takes_any_number_of_objects(tiny):
    boxes = [[x / 5, y / 4, (x + 1) / 5, (y + 1) / 4] for x in range(5) for y in range(4)]
    objects = [{"label": tiny.labels[0], "box": box} for box in boxes]

    def drawn(changed=None):
        given = [
            item | {"label": tiny.labels[1]} if index == changed else item
            for index, item in enumerate(objects)
        ]
        return tiny({"objects": given}, sampler="ancestral", steps=3).images[0].tobytes()

    assert len({drawn(), drawn(0), drawn(10), drawn(19)}) == 4


def test_a_job_with_its_layers(run_cli, tmp_path):
    job = (
        "generate",
        EXAMPLES / "shapes.json",
        "-m",
        "shapes",
        "--steps",
        4,
        "--save-layers",
        "--negative",
        "sand",
    )
    assert run_cli(*job, "-n", 2, "-o", tmp_path / "job")[0] == 0
    coco = COCO(tmp_path / "job" / "annotations.json")
    assert [kind["name"] for kind in coco.cats.values()] == ["blue square", "red circle", "yellow triangle"]
    assert [bool(note["segmentation"]) for note in coco.imgToAnns[1]] == [False, True, False]
    record = read_record(tmp_path / "job" / "images" / "000001.png")
    assert record["layout"]["negative_prompt"] == "sand" and record["settings"]["vector"] == "contrast"
    assert "bundled" not in json.dumps(record)
    assert "differs in: strength" in run_cli(*job, "-n", 2, "--strength", 0.123, "-o", tmp_path / "job")[2]

    assert run_cli(*job, "-o", tmp_path / "one.png")[0] == 0
    sheets = [Image.open(path) for path in (tmp_path / "one.layers.png", tmp_path / "job/layers/000000.png")]
    assert sheets[0].size == sheets[1].size and sheets[0].height // 160 == 4


def test_shapes_is_a_model_and_a_data_set(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("boxpaint.datasets.built_in.user_cache_path", lambda *name, **options: tmp_path)
    monkeypatch.setattr("boxpaint.datasets.built_in.SPLITS", {"train": 12, "val": 3, "test": 3})
    summary = json.loads(run_cli("inspect", "shapes", "--json")[1])
    assert (summary["family"], summary["images"], summary["problems"]) == ("Stable Diffusion", 18, [])
    scenes = boxpaint.read_dataset("shapes", "test")
    assert shares([sample.layout for sample in scenes], [sample.open_image() for sample in scenes]) == (1, 0)
    assert all(item.polygon for sample in scenes for item in sample.layout.objects)
    assert scenes[0].layout.prompt.endswith(f" on {scenes[0].layout.background}")
    assert run_cli("train", "shapes", "-o", tmp_path / "run", "--steps", 1, "--batch-size", 2)[0] == 0
    assert json.loads(run_cli("inspect", tmp_path / "run", "--json")[1])["masks"]
