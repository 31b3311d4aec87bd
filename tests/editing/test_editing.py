import json

import numpy as np
import pipelines
import pytest
import torch
from PIL import Image, ImageOps

import boxpaint
from boxpaint import Layout
from boxpaint.datasets import shapes as scenes
from boxpaint.detection.placement import match
from boxpaint.detection.shape_finder import find_shapes
from boxpaint.diffusion.inpainting import spread_inward
from boxpaint.sampling.record import KEY, read_record, save_picture

WHITE, RED = {"label": "WBC", "box": (0.05, 0.05, 0.5, 0.5)}, {"label": "RBC", "box": (0.7, 0.1, 0.93, 0.33)}
SOURCE = Layout(objects=[WHITE, RED])
ELSEWHERE = (0.6, 0.65, 0.83, 0.88)


@pytest.fixture(scope="module")
def smear(cells):
    return cells(SOURCE, seed=3).images[0]


def outside(size, boxes, margin=0.2):
    """The pixels that the docs promise to keep."""
    kept, (xs, ys) = np.ones(size[::-1], bool), np.meshgrid(*(np.arange(side) + 0.5 for side in size))
    for x0, y0, x1, y1 in np.array(boxes) * (2 * size):
        reach = max(4, margin * ((x1 - x0) * (y1 - y0)) ** 0.5)
        kept &= (xs < x0 - reach) | (xs > x1 + reach) | (ys < y0 - reach) | (ys > y1 + reach)
    return kept


def changed(before, after):
    return (np.asarray(before) != np.asarray(after)).any(-1)


def middle(image, box):
    x0, y0, x1, y1 = np.multiply(box, 2 * image.size)
    return np.asarray(
        image.resize(
            (8, 8), box=(0.7 * x0 + 0.3 * x1, 0.7 * y0 + 0.3 * y1, 0.3 * x0 + 0.7 * x1, 0.3 * y0 + 0.7 * y1)
        ),
        float,
    )


@pytest.mark.parametrize(
    ("size", "margin"), [((128, 128), 0.2), ((701, 433), 0.2), ((37, 50), 0), ((500, 500), 0)]
)
@pytest.mark.parametrize(
    ("objects", "boxes"),
    [
        ([WHITE, RED, RED | {"box": ELSEWHERE}], [ELSEWHERE]),
        ([WHITE], [RED["box"]]),
        ([WHITE, RED | {"box": ELSEWHERE}], [RED["box"], ELSEWHERE]),
        ([WHITE, RED | {"label": "WBC"}], [RED["box"]]),
    ],
)
def test_only_the_boxes_and_their_margins_change(cells, smear, size, margin, objects, boxes):
    photo = smear.resize(size)
    edited = cells.edit(photo, source=SOURCE, target={"objects": objects}, steps=2, margin=margin).images[0]
    assert edited.size == size and changed(photo, edited).any()
    assert not changed(photo, edited)[outside(size, boxes, margin)].any()


def test_an_unchanged_layout_returns_the_input_without_a_pass(cells, smear, monkeypatch):
    monkeypatch.setattr(cells.model, "output", None)
    assert not changed(smear, cells.edit(smear, target=SOURCE).images[0]).any()


def test_a_removed_object_leaves_ground_and_a_moved_one_keeps_its_look(cells, smear):
    moved = (0.1, 0.53, 0.55, 0.98)
    edited = cells.edit(smear, target={"objects": [RED, WHITE | {"box": moved}]}).images[0]
    ground = middle(smear, ELSEWHERE).mean((0, 1))
    assert np.abs(middle(smear, WHITE["box"]) - ground).mean() > 40
    assert np.abs(middle(edited, WHITE["box"]) - ground).mean() < 8
    assert np.abs(middle(edited, moved) - middle(smear, WHITE["box"])).mean() < 6


def test_a_patch_takes_on_the_light_and_grain_of_a_large_photo(cells, monkeypatch):
    random, sizes, output = np.random.default_rng(0), set(), cells.model.output
    monkeypatch.setattr(cells.model, "output", lambda x, *more: sizes.add(x.shape[2:]) or output(x, *more))
    light = np.linspace((150, 190, 160), (190, 220, 200), 3000) + random.normal(0, 4, (2000, 3000, 1))
    photo, box = Image.fromarray(light.astype(np.uint8)), (0.5, 0.5, 0.55, 0.575)
    edited = cells.edit(photo, source={"objects": [RED | {"box": box}]}, target={"objects": []}).images[0]
    before, after = (np.asarray(image, float)[1000:1150, 1500:1650] for image in (photo, edited))
    assert np.abs(after.mean((0, 1)) - before.mean((0, 1))).max() < 5
    assert np.diff(after, axis=0).std() == pytest.approx(np.diff(before, axis=0).std(), rel=0.4)
    assert sizes == {(128, 128)}


def test_layered_rendering_adds_moves_relabels_and_removes():
    pipe = boxpaint.load("shapes", device="cpu")
    corners = {"red square": (0.08, 0.08), "blue circle": (0.6, 0.08), "white triangle": (0.08, 0.6)}
    placed = [
        {"label": label, "polygon": scenes.outline(label.split()[1], (x, y, x + 0.3, y + 0.3)).tolist()}
        for label, (x, y) in corners.items()
    ]
    source = Layout(objects=placed, background="grass", prompt="a red square and a blue circle on grass")
    photo, (square, circle, triangle) = (
        scenes.draw(source, np.random.default_rng(0)),
        source.without_outlines().objects,
    )
    free = (0.6, 0.6, 0.9, 0.9)
    for objects in (
        [square, circle, triangle, {"label": "yellow square", "box": free}],
        [square, circle, triangle.changed(box=free)],
        [square.changed(label="yellow square"), circle, triangle],
        [circle, triangle],
    ):
        target = source.changed(objects=objects)
        result = match(target, find_shapes(pipe.edit(photo, source=source, target=target).images[0]))
        assert not result.missed and not result.extra


@pytest.mark.parametrize("family", ["sd", "flux", None])
def test_every_kind_of_model_edits(tiny, family):
    pipe = boxpaint.load(pipelines.tiny(family)) if family else tiny
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 90, 3), np.uint8))
    target = {"objects": [{"label": "dog", "box": (0.5, 0.5, 0.9, 0.9)}]}
    first, second = pipe.edit(photo, target=target, steps=2, n=2).images
    assert (
        changed(first, second).any()
        and not changed(photo, first)[outside((90, 60), [(0.5, 0.5, 0.9, 0.9)])].any()
    )


def test_the_fill_keeps_what_is_known_and_stays_between_it():
    values, weights = torch.linspace(0, 1, 40).expand(1, 1, 30, 40), torch.ones(1, 1, 30, 40)
    weights[..., 8:22, 12:28] = 0
    filled = spread_inward(values + 9 * (1 - weights), weights)
    assert torch.equal(filled * weights, values * weights) and (filled - values).abs().max() < 0.1


def test_the_command_takes_layout_model_and_settings_from_the_picture(run_cli, cells, tmp_path):
    cells(SOURCE, seed=7, steps=2).save(first := tmp_path / "first.png")
    (target := Layout(objects=[WHITE])).write(tmp_path / "target.yaml")
    command = "edit", first, "--to", tmp_path / "target.yaml", "-o"
    status, output, errors = run_cli(*command, second := tmp_path / "second.png")
    assert (status, output.strip()) == (0, str(second)) and "1 removed" in errors
    expected = cells.edit(first, source=SOURCE, target=target, seed=7, steps=2).images[0]
    assert not changed(expected, Image.open(second)).any()
    assert len(read_record(second)["layout"]["objects"]) == 1
    assert "is the picture itself" in run_cli(*command, first)[2] and "PNG" in run_cli(*command, "x.jpg")[2]


@pytest.mark.parametrize("name", ["someone/not-on-this-machine", "../model", "mine", "cells"])
def test_a_picture_cannot_make_us_fetch_its_model(run_cli, smear, tmp_path, monkeypatch, name):
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    named = smear.copy()
    named.info[KEY] = json.dumps(json.loads(smear.info[KEY]) | {"model": {"name": name, "sha256": ""}})
    save_picture(named, tmp_path / "a.png")
    SOURCE.write(tmp_path / "a.json")
    status, _, errors = run_cli(
        "edit", tmp_path / "a.png", "--to", tmp_path / "a.json", "-o", tmp_path / "b.png"
    )
    assert status == 2 and "Name a model with -m" in errors


def test_transparency_and_a_turned_photo_are_kept_as_shown(cells, smear, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    smear.crop((0, 0, 128, 100)).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    edited = cells.edit(tmp_path / "turned.png", target={"objects": []}).images[0]
    assert not changed(smear.crop((0, 0, 128, 100)), edited).any()

    clear = smear.convert("RGBA")
    clear.putalpha(Image.linear_gradient("L").resize(smear.size))
    edited = cells.edit(clear, target={"objects": [WHITE]}, steps=2).images[0]
    assert edited.mode == "RGBA" and not changed(clear, edited)[outside(smear.size, [RED["box"]])].any()
    assert changed(clear, edited).any() and np.array_equal(edited.getchannel("A"), clear.getchannel("A"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_the_command_turns_a_phone_photo_once(run_cli, smear, tmp_path, suffix):
    exif, photo, empty = Image.Exif(), tmp_path / f"turned.{suffix}", tmp_path / "empty.json"
    exif[0x0112] = 6
    smear.crop((0, 0, 128, 100)).save(photo, exif=exif)
    empty.write_text('{"objects": []}')
    assert run_cli("edit", photo, "--to", empty, "-o", tmp_path / "edited.png")[0] == 0
    with photo.open("rb") as file:
        shown = ImageOps.exif_transpose(Image.open(file))
    assert shown.size == (100, 128)
    assert np.array_equal(ImageOps.exif_transpose(Image.open(tmp_path / "edited.png")), shown)
