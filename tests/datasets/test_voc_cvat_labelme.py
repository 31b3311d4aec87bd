import numpy as np
import pytest
from PIL import Image

from boxpaint import BoxpaintError
from boxpaint.layout import Mask

CAT = ("cat", 10, 20, 50, 60)
BOX = "<bndbox><xmin>10</xmin><ymin>10.0</ymin><xmax> 50 </xmax><ymax>30</ymax></bndbox>"


def voc(filename="a.jpg", inside=BOX, size="<size><width>100</width><height>50</height></size>"):
    item = f"<object><name>cat</name>{inside}</object>"
    return f"<annotation><filename>{filename}</filename>{size}{item}</annotation>"


def cvat(inside, meta=""):
    labels = "<labels><label><name>dog</name></label><label><name>cat</name></label></labels>"
    return (
        f"<annotations><version>1.1</version><meta><task>{labels}{meta}</task></meta>{inside}</annotations>"
    )


def test_voc_prefers_the_file_s_own_name_to_a_stale_one(data):
    data.text("Annotations/a.xml", voc("b.jpg")), data.text("Annotations/b.xml", voc("gone.jpg"))
    data.text("Annotations/c.xml", voc("D:\\old\\d.jpg")), data.text("Annotations/e.xml", voc("a.jpg"))
    photos = [data.photo(f"JPEGImages/{name}") for name in ("a.JPG", "b.png", "d.jpg")]
    assert [sample.image_path for sample in data.read()] == photos


def test_voc_lists(data):
    for stem in "abc":
        data.text(f"VOC2012/Annotations/{stem}.xml", voc(f"{stem}.jpg"))
    for name, content in {"train": "a\r\n", "val": "b.jpg", "trainval": "a\nb", "cat_train": "c -1"}.items():
        data.text(f"VOC2012/ImageSets/Main/{name}.txt", content)
    assert (data.read().splits, len(data.read().problems)) == ({"train": 1, "val": 1, "unlisted": 1}, 1)
    assert len(data.read("trainval")) == 2


def test_voc_ignores_parts_and_takes_a_zero_size_from_the_photo(data):
    part = f"<part><name>head</name>{BOX.replace('50', '20')}</part>"
    data.text("a.xml", "\ufeff" + voc(inside=part + BOX, size="<size><width>0</width><height/></size>"))
    data.photo("a.jpg")
    assert data.boxes() == [CAT]


@pytest.mark.parametrize("point", ["<x{2}>{0}</x{2}><y{2}>{1}</y{2}>", "<pt><x>{0}</x><y>{1}</y></pt>"])
def test_voc_polygons(data, point):
    points = "".join(point.format(*values) for values in [(10, 10, 1), (50, 10, 2), (30, 30, 3)])
    data.text("a.xml", voc(inside=f"<polygon>{points}</polygon>"))
    assert data.read()[0].layout.objects[0].polygon == ((0.1, 0.2), (0.5, 0.2), (0.3, 0.6))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (voc(inside=BOX.replace("10.0", "ten")), r"a\.xml, object 1: <ymin> is 'ten'"),
        (voc()[:-20], r"a\.xml is not valid XML.*line 1"),
        ('<!DOCTYPE a [<!ENTITY b "c">]>' + voc("&b;"), "entities"),
        (
            cvat('<image name="a.jpg"><box label="cat" xtl="1"/></image>'),
            "image 'a.jpg': ytl of <box> is missing",
        ),
    ],
    ids=range(4),
)
def test_xml_errors(data, content, message):
    data.text("a.xml", content)
    with pytest.raises(BoxpaintError, match=message):
        data.read()


def test_cvat_shapes(data):
    shapes = """
        <box label="cat" xtl="10" ytl="10" xbr="50" ybr="30"/>
        <box label="cat" xtl="20" ytl="0" xbr="40" ybr="40" rotation="90.00"/>
        <polygon label="cat" points="10,10;50,10;30,30"/>
        <ellipse label="cat" cx="30" cy="20" rx="20" ry="10"/>
        <mask label="cat" rle="1, 39, 760" left="10" top="10" width="40" height="20"/>
        <polyline label="cat" points="1,1;2,2"/><tag label="dog"/>"""
    data.text(
        "annotations.xml",
        cvat(f'<image id="7" name="a.jpg" subset="Train" width="100" height="50">{shapes}</image>'),
    )
    photo = data.photo("images/Train/a.jpg")
    dataset = data.read()
    [sample] = dataset
    assert (dataset.classes, sample.image_id, sample.split, sample.image_path) == (
        {"dog": 1, "cat": 2},
        7,
        "train",
        photo,
    )
    assert (data.boxes(), len(dataset.problems)) == ([CAT] * 5, 1)
    assert sample.layout.objects[4].mask.decode().getbbox() == (11, 10, 50, 11)


def test_cvat_video(data):
    box = '<box frame="{}" outside="{}" xtl="10" ytl="10" xbr="50" ybr="30"/>'
    track = f'<track id="0" label="cat">{box.format(3, 0)}{box.format(4, 1)}</track>'
    data.text(
        "annotations.xml", cvat(track, "<original_size><width>100</width><height>50</height></original_size>")
    )
    photo = data.photo("images/frame_000003.PNG")
    assert ([sample.image_path for sample in data.read()], data.boxes()) == ([photo], [CAT])


def test_labelme_shapes(data):
    patch = Mask.from_image(Image.new("L", (40, 20), 255)).data_url().partition(",")[2]
    shapes = [
        {"shape_type": "rectangle", "points": [[50, 30], [10, 10]]},
        {"points": [[10, 10], [50, 10], [30, 30]]},
        {"shape_type": "polygon", "group_id": 0, "points": [[10, 10], [20, 10], [20, 20], [10, 20]]},
        {"shape_type": "polygon", "group_id": 0, "points": [[40, 20], [50, 20], [50, 30], [40, 30]]},
        {"shape_type": "mask", "points": [[10, 10], [50, 30]], "mask": patch},
        {"shape_type": "circle", "points": [[30, 20], [36, 28]]},
        {"shape_type": "point", "points": [[1, 1]]},
    ]
    content = {"imagePath": "..\\img\\a.jpg", "imageWidth": 100, "imageHeight": 50, "imageData": None}
    data.json("json/a.json", {"shapes": [{"label": "cat", **shape} for shape in shapes], **content})
    photo = data.photo("img/a.jpg")
    [sample] = data.read()
    assert (sample.image_path, data.boxes()) == (photo, [CAT] * 4 + [("cat", 20, 20, 40, 60)])
    assert [np.count_nonzero(item.mask.decode()) for item in sample.layout.objects[2:4]] == [200, 800]
