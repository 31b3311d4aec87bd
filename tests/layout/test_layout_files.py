import json
import random

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageFilter

from boxpaint import BoxpaintError, Layout
from boxpaint.layout import label_key
from boxpaint.layout.drawing import draw_layout, label_color
from boxpaint.layout.limits import MAX_MASK_PIXELS, MAX_OBJECTS

CLEAN = {
    "size": [64, 32],
    "prompt": "a dog",
    "objects": [{"label": "hot dog", "box": [0, 0.25, 1, 0.75], "z": 1}],
}
YAML = (
    "objects:\n  - {z: 1.0, box: [0, .25, 1, 75e-2], label: hot dog}\nprompt: >\n  a\n  dog\nsize: [64, 32]\n"
)


def read(folder, content, name="a.json"):
    text = content if isinstance(content, str) else json.dumps(content)
    (folder / name).write_bytes(text.encode())
    return Layout.read(folder / name)


def one(**fields):
    return {"objects": [{"label": "dog", **fields}]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", "\ufeff" + json.dumps(CLEAN, indent=2).replace("\n", "\r\n")),
        ("a.JSON", json.dumps(CLEAN, sort_keys=True)),
        ("a.json", json.dumps(json.loads(json.dumps(CLEAN), parse_int=float))),
        ("a.json", json.dumps(CLEAN).replace("hot dog", " hot\u00a0 dog\u200b").replace("a dog", "a dog ")),
        (
            "a.json",
            {**CLEAN, "units": "pixels", "objects": [{"label": "hot dog", "box": [0, 8, 64, 24], "z": 1}]},
        ),
        ("a.jsonl", f"\ufeff\r\n{json.dumps(CLEAN)}\r\n\r\n"),
        ("a.yml", "\ufeff" + YAML.replace("\n", "\r\n")),
    ],
    ids=range(7),
)
def test_however_it_is_saved_it_is_the_same_layout(tmp_path, name, content):
    assert read(tmp_path, content, name).to_dict() == Layout(**CLEAN).to_dict()


def test_labels_that_name_one_class():
    assert label_key(" CAFE\u0301  Table") == label_key("café table")
    assert Layout(objects=[{"label": 7.0, "box": [0, 0, 1, 1]}]).objects[0].label == "7"


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".yaml"])
@pytest.mark.parametrize("seed", range(4))
def test_writing_and_reading_back(tmp_path, suffix, seed):
    rng = random.Random(seed)
    mask = Image.fromarray(np.random.default_rng(seed).random((9, 7)) < 0.5)
    shapes = [
        {"box": [1e-7, 0, 1, rng.random()]},
        {"polygon": [[rng.random(), rng.random()] for _ in range(5)]},
        {"mask": mask},
    ]
    labels = rng.sample(["no", "1e3", "010", "null", "a: #b", "猫", "2024-01-01", "<<"], 3)
    layout = Layout(objects=[{"label": label, **shape} for label, shape in zip(labels, shapes, strict=True)])
    layout.write(tmp_path / f"a{suffix}")
    assert Layout.read(tmp_path / f"a{suffix}").objects == layout.objects


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (one(box=[0.5, 0, 0.1, 1]), r"a\.json: objects\[0\] \('dog'\): box: .* is reversed"),
        (one(box=[0, 0, 1]), "four numbers"),
        (one(box=[10, 10, 200, 200]), '"units": "pixels"'),
        (one(box=[0, 0, 1, float("nan")]), "finite"),
        (one(bbox=[0, 0, 1, 1]), "Did you mean 'box'"),
        (one(box=[0, 0, 1, 1], label=" "), "label: is empty"),
        (one(box=[0, 0, 1, 1], color="reddish"), "is not a color"),
        (one(polygon=[0, 0, 1, 0, 1, 1]), r"\[\[x, y\]"),
        (one(box=[0, 0, 1, 1], polygon=[[0, 0], [1e30, 0], [1, 1]]), "far off"),
        (one(mask="../a.png"), "outside the layout's folder"),
        (one(mask="gone.png"), "does not exist"),
        (one(mask="a.json"), "not a whole, readable image"),
        (one(mask="data:image/png;base64,A"), "cut short"),
        ({"objects": [], "size": [20_000, 8]}, "out of range"),
        ({"objects": [{}] * (MAX_OBJECTS + 1)}, "more than the limit"),
        ({"objects": [], "version": 2}, "Upgrade"),
        ([CLEAN], r"\.jsonl"),
    ],
    ids=range(17),
)
def test_errors_name_the_place_and_the_remedy(tmp_path, content, message):
    with pytest.raises(BoxpaintError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("fault", ['{"objects": 1}', '{"objects": [}'])
def test_an_error_in_json_lines_names_the_line(tmp_path, fault):
    with pytest.raises(BoxpaintError, match=r"a\.jsonl, line 3"):
        read(tmp_path, f'{{"objects": []}}\n\n{fault}', "a.jsonl")


@pytest.mark.parametrize(
    ("mode", "off", "on"),
    [
        ("1", 0, 1),
        ("L", 0, 1),
        ("RGB", "black", "red"),
        ("I;16", 300, 60_000),
        ("RGBA", (255, 255, 255, 0), "black"),
    ],
)
def test_masks_in_any_mode(tmp_path, mode, off, on):
    image = Image.new(mode, (10, 10), off)
    image.paste(Image.new(mode, (3, 4), on), (2, 1))
    (tmp_path / "masks").mkdir()
    image.save(tmp_path / "masks/a.png")
    layout = read(tmp_path, {"units": "pixels", "size": [64, 64], **one(mask="masks\\a.png", box=None)})
    assert layout.objects[0].box == (0.2, 0.1, 0.5, 0.5)


@pytest.mark.parametrize(
    ("mode", "colours"),
    [
        ("RGB", ["white", "red", "blue"]),
        ("P", ["black", "red", "lime"]),
        ("RGB", ["white", "red"]),
        ("L", [0, 1, 2]),
    ],
)
def test_a_mask_of_several_regions_is_refused(tmp_path, mode, colours):
    image = Image.new("L" if mode == "L" else "RGB", (40, 40), colours[0])
    for index, colour in enumerate(colours[1:]):
        image.paste(colour, (5 + 15 * index, 5, 15 + 15 * index, 30))
    image.convert(mode).save(tmp_path / "regions.png")
    with pytest.raises(BoxpaintError, match=r"'regions\.png' holds several colours"):
        read(tmp_path, one(mask="regions.png", box=None))


@pytest.mark.parametrize("colour", ["white", "red", "orange"])
def test_a_soft_mask_saved_as_jpeg_is_one_region(tmp_path, colour):
    image = Image.new("RGB", (100, 100))
    image.paste(colour, (20, 10, 70, 50))
    image.filter(ImageFilter.GaussianBlur(3)).save(tmp_path / "a.jpg", quality=60)
    box = read(tmp_path, one(mask="a.jpg", box=None)).objects[0].box
    assert box == pytest.approx((0.2, 0.1, 0.7, 0.5), abs=0.02)


def test_too_many_mask_pixels_are_refused_before_any_is_decoded(tmp_path):
    Image.new("1", (4096, 4096)).save(tmp_path / "a.png")
    objects = [{"label": "dog", "mask": "a.png"}] * (MAX_MASK_PIXELS // 4096**2 + 1)
    # Decoding would have found the mask empty.
    with pytest.raises(BoxpaintError, match="pixels in all"):
        read(tmp_path, {"objects": objects})


def test_labels_at_one_corner_do_not_hide_each_other():
    layout = Layout(objects=[{"label": label, "box": [0, 0, 1, 1]} for label in ("sky", "tree")])
    column = np.asarray(draw_layout(layout, (100, 100)))[1:-1, 1]
    assert {tuple(pixel) for pixel in column} >= {
        ImageColor.getrgb(label_color(name)) for name in ("sky", "tree")
    }


def test_a_label_s_case_does_not_change_its_drawn_box():
    pictures = [
        draw_layout(Layout(**one(label=label, box=[0.2, 0.5, 0.8, 0.9])), (100, 100))
        for label in ("dog", "DOG")
    ]
    assert pictures[0].getpixel((19, 70)) == pictures[1].getpixel((19, 70)) != (255, 255, 255)
