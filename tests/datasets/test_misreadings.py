"""Files that could be read wrongly without anyone noticing."""

import math
import random

import pytest
from PIL import Image

from boxpaint import BoxpaintError
from boxpaint.datasets import read_dataset

CAT = ("cat", 10, 20, 50, 60)
YOLO_CAT = "0 .3 .4 .4 .4"


def bndbox(*corners):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    return f"<bndbox>{''.join(f'<{tag}>{value}</{tag}>' for tag, value in tags)}</bndbox>"


def voc(data, stem, *objects, size=(100, 50), **photo):
    items = "".join(f"<object><name>cat</name>{inside}</object>" for inside in objects)
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    data.text(f"{stem}.xml", f"<annotation>{sides}{items}</annotation>"), data.photo(f"{stem}.png", **photo)


def yolo(data, rows, settings=""):
    data.text("data.yaml", f"names: [cat]\n{settings}")
    data.text("labels/a.txt", "\n".join(rows)), data.photo("images/a.png")


def kinds(data):
    return [line.partition(":")[0] for line in data.read(decode_photos=True).problems]


@pytest.mark.parametrize(
    "annotation",
    [
        {"bbox": [20, 0, 20, 40], "segmentation": [], "attributes": {"rotation": 90.0}},
        {"segmentation": [[10, 10, 50, 10, 30, 30]], "attributes": {"rotation": 90.0}},
        {"bbox": [10, 10, 50, 30], "bbox_mode": 0},
    ],
)
def test_coco_fields_that_change_the_geometry(data, annotation):
    data.coco("a.json", {"a.jpg": [annotation]})
    assert data.boxes() == [CAT]


def test_a_box_turns_clockwise(data):
    data.coco(
        "a.json", {"a.jpg": [{"bbox": [30, 40, 40, 20], "attributes": {"rotation": 30}}]}, size=(100, 100)
    )
    top_right = data.read()[0].layout.objects[0].polygon[1]
    assert top_right == pytest.approx((0.55 + 0.1 * math.sqrt(3), 0.6 - 0.05 * math.sqrt(3)))


@pytest.mark.parametrize(
    "inside",
    [
        bndbox(20, 0, 40, 40)
        + "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>",
        f"<robndbox><cx>30</cx><cy>20</cy><w>20</w><h>40</h><angle>{math.pi / 2}</angle></robndbox>",
        "<type>bounding_box</type><attributes>a=b, rotation=90.0</attributes><polygon>"
        + "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in [(20, 0), (40, 0), (40, 40), (20, 40)])
        + "</polygon>",
    ],
)
def test_rotated_boxes_in_xml(data, inside):
    voc(data, "a", inside, "<deleted>1</deleted>" + bndbox(1, 1, 9, 9))
    assert (data.boxes(), kinds(data)) == ([CAT], [])


def test_each_video_of_a_cvat_project_has_its_own_size_and_frames(data):
    task = "<task><id>{}</id><original_size><width>{}</width><height>{}</height></original_size></task>"
    track = '<track label="cat" task_id="{}"><box frame="0" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/></track>'
    meta = (
        f"<meta><project><tasks>{task.format(1, 100, 50)}{task.format(2, 200, 200)}</tasks></project></meta>"
    )
    tracks = track.format(1, 10, 10, 50, 30) + track.format(2, 20, 40, 100, 120)
    data.text("annotations.xml", f"<annotations>{meta}{tracks}</annotations>")
    assert (len(data.read()), data.boxes()) == (2, [CAT, CAT])


def test_coco_keys_in_the_singular(data):
    images = [{"id": 0, "filename": "a.jpg"}]
    items = [{"image_id": 0, "category_id": 0, "bbox": [10, 10, 40, 20]}]
    content = {"images": images, "categories": [{"id": 0, "name": "cat"}]}
    data.json("a.json", content | {"annotation": items}), data.photo("a.jpg")
    assert (data.boxes(), kinds(data)) == ([CAT], [])
    data.json("a.json", content | {"labels": items})
    assert "without any object" in kinds(data)[0]


@pytest.mark.parametrize("given", ["", "data.yaml"])
@pytest.mark.parametrize("place", ["{split}/{kind}", "{kind}/{split}"])
def test_yolo_folders_that_the_settings_leave_out(data, given, place):
    def add(split):
        data.text(place.format(split=split, kind="labels") + "/a.txt", YOLO_CAT)
        data.photo(place.format(split=split, kind="images") + "/a.png")

    add("train"), add("test")
    data.text("data.yaml", f"names: [cat]\ntrain: {place.format(split='train', kind='images')}")
    dataset = read_dataset(data.path / given)
    assert (dataset.splits, dataset.problems) == ({"train": 1, "test": 1}, [])
    assert dataset[1].image_path.parent == data.path / place.format(split="test", kind="images")
    add("train2017")
    dataset = read_dataset(data.path / given)
    assert len(dataset) == 2 and dataset.problems[0].startswith(
        "Label files that no split lists, not read: 1"
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("more/b.txt", YOLO_CAT),
        ("export.json", '[{"image": "b.jpg", "annotations": [{"coordinates": {}}]}]'),
        ("person_keypoints_val.json", '{"images": [], "annotations": []}'),
    ],
)
def test_a_label_file_that_is_not_read_is_named(data, name, content):
    data.coco("a.json", {"a.jpg": [{}]}), data.photo("a.jpg"), data.text(name, content)
    [problem] = data.read().problems
    assert "not read" in problem and name in problem


def test_a_listed_photo_without_its_xml(data):
    voc(data, "a", bndbox(10, 10, 50, 30)), data.text("ImageSets/Main/train.txt", "a\nb\n")
    assert data.read().problems == ["Photos that ImageSets lists without an XML file, skipped: 1 ('b')"]


def test_a_photo_under_two_ids(data):
    data.coco("a.json", {"a.jpg": [{}], "./a.jpg": [{}]}), data.photo("a.jpg")
    assert "listed twice" in kinds(data)[0]


def test_fractions_where_pixels_belong(data):
    data.coco("train.json", {"a.jpg": [{}, {"bbox": [0.1, 0.2, 0.4, 0.4]}]}), data.photo("a.jpg")
    assert "smaller than a pixel" in kinds(data)[0]
    data.coco("val.json", {"b.jpg": [{"bbox": [0.1, 0.2, 0.4, 0.4]}]})
    with pytest.raises(BoxpaintError, match=r"val\.json: .*fractions"):
        data.read()
    voc(data, "voc/a", bndbox(0.1, 0.2, 0.5, 0.6))
    with pytest.raises(BoxpaintError, match="voc format takes pixels"):
        read_dataset(data.path / "voc")


@pytest.mark.parametrize("form", ["coco", "yolo"])
def test_corners_where_a_width_and_height_belong(data, form):
    corners = [(x, 20, x + 20, 45) for x in (10, 40, 60, 70)]
    if form == "coco":
        data.coco("a.json", {"a.jpg": [{"bbox": box} for box in corners]})
    else:
        yolo(data, [f"0 {x0 / 100} {y0 / 50} {x1 / 100} {y1 / 50}" for x0, y0, x1, y1 in corners])
    with pytest.raises(BoxpaintError, match="two corners"):
        data.read()


def test_a_width_where_a_corner_belongs(data):
    voc(data, "a", bndbox(60, 10, 20, 20))
    assert "is it a width" in kinds(data)[0]


def test_only_exact_repeats_are_dropped(data):
    voc(data, "a", *[bndbox(10, 10, 50, 30)] * 3, bndbox(10, 10, 50, 31))
    assert data.boxes() == [CAT, ("cat", 10, 20, 50, 62)]
    assert data.read().problems[0].startswith("Boxes that repeat another exactly, skipped: 2")


def test_a_swapped_size(data):
    voc(data, "a", bndbox(10, 10, 50, 30), size=(50, 100))
    with pytest.raises(BoxpaintError, match="swapped"):
        data.read()
    # This box fits only the photo, which settles the first one too.
    voc(data, "b", bndbox(80, 0, 100, 50), size=(50, 100))
    assert data.boxes() == [CAT, ("cat", 80, 0, 100, 100)]
    # This one fits only the recorded size, so its photo was turned.
    voc(data, "c", bndbox(0, 60, 50, 100), size=(50, 100))
    assert data.boxes() == [("cat", 80, 0, 100, 100)]


def test_the_stored_size_with_boxes_that_fit_only_the_upright_photo(data):
    exif = Image.Exif()
    exif[0x0112] = 6
    voc(data, "a", bndbox(5, 20, 25, 60), exif=exif)
    assert data.boxes() == [CAT]


@pytest.mark.parametrize(
    "rows",
    [
        ["0 .1 .2 .5 .2 .3 .6 .87", "0 .1 .2 .5 .2 .5 .6 .1 .6 1"],
        [f"{YOLO_CAT} .2 .3 2 .9 .9 1", f"{YOLO_CAT} 0 0 0 .3 .3 1"],
        [f"{YOLO_CAT} .2 .3 1"],
    ],
)
def test_long_yolo_rows_with_one_reading(data, rows):
    yolo(data, rows)
    assert set(data.boxes()) == {CAT}


def test_yolo_rows_with_two_readings(data):
    rng = random.Random(0)
    rows = [YOLO_CAT + "".join(f" {rng.uniform(0.2, 0.5):.3f}" for _ in range(6)) for _ in range(8)]
    yolo(data, rows[:2])
    assert "may be keypoints" in kinds(data)[0]
    yolo(data, rows)
    with pytest.raises(BoxpaintError, match=r"a\.txt, line 1: .*kpt_shape"):
        data.read()
    yolo(data, rows, "task: segment")
    assert [len(item.polygon) for item in data.read()[0].layout.objects] == [5] * 8


def test_oriented_boxes_in_the_middle_are_not_keypoints(data):
    yolo(data, [f"0 .4 .4 .6{end} .4 .6{end} .6 .4 .6" for end in range(8)])
    assert (len(data.read()[0].layout.objects[0].polygon), kinds(data)) == (4, [])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["0 .1 .2 .5 .2 .3 .6", "0 .1 .2 .5 .2 .5 .6 .1"], "line 2: .*neither a box nor a polygon"),
        ([f"{YOLO_CAT} 1.57"], "may be an angle"),
    ],
)
def test_yolo_rows_with_a_value_too_many(data, rows, message):
    yolo(data, rows)
    with pytest.raises(BoxpaintError, match=message):
        data.read()
