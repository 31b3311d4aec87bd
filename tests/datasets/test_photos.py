import numpy as np
import pytest
from PIL import Image, ImageOps

from boxpaint import BoxpaintError
from boxpaint.datasets import read_for_training


def read_one(data, name, image, **options):
    data.coco("a.json", {name: [{}]}), data.photo(name, image, **options)
    return data.read()[0]


@pytest.mark.parametrize(
    ("name", "image", "colour"),
    [
        ("a.png", Image.new("L", (100, 50), 90), (90, 90, 90)),
        ("a.jpg", Image.new("CMYK", (100, 50), (0, 255, 255, 0)), (255, 0, 0)),
        ("a.png", Image.new("I;16", (100, 50), 257 * 90), (90, 90, 90)),
        ("a.tif", Image.new("I;16B", (100, 50), 257 * 90), (90, 90, 90)),
        ("a.tif", Image.new("F", (100, 50), 0.2), (51, 51, 51)),
        ("a.png", Image.new("RGBA", (100, 50), (0, 0, 0, 0)), (255, 255, 255)),
        ("a.webp", Image.new("RGB", (100, 50), "blue").quantize(), (0, 0, 255)),
    ],
)
def test_every_mode_becomes_rgb(data, name, image, colour):
    photo = read_one(data, name, image).open_image()
    assert photo.mode == "RGB"
    assert photo.getpixel((5, 5)) == pytest.approx(colour, abs=2)


def marked(data, orientation, name):
    """A photo that is white in the stored pixels of the usual box, and Pillow's upright view of it."""
    image, exif = Image.new("L", (100, 50)), Image.Exif()
    image.paste(255, (10, 10, 50, 30))
    exif[0x0112] = orientation
    data.photo(name, image, exif=exif)
    image.getexif()[0x0112] = orientation
    return ImageOps.exif_transpose(image)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_drawn_on_the_upright_photo(data, orientation, name):
    expected = marked(data, orientation, name)
    x0, y0, x1, y1 = expected.getbbox()
    data.coco("a.json", {name: [{"bbox": [x0, y0, x1 - x0, y1 - y0]}]}, size=expected.size)
    [sample] = data.read()
    assert np.array_equal(sample.open_image().convert("L"), expected)
    assert np.multiply(sample.layout.objects[0].box, sample.layout.size * 2) == pytest.approx(
        (x0, y0, x1, y1)
    )


@pytest.mark.parametrize("orientation", range(5, 9))
def test_boxes_drawn_on_the_stored_pixels_turn_with_the_photo(data, orientation):
    expected = marked(data, orientation, "a.png")
    corners = [10, 10, 50, 10, 50, 30, 10, 30]
    data.coco("a.json", {"a.png": [{"segmentation": [corners]}, {"segmentation": [corners, corners]}]})
    layout = data.read()[0].layout
    for item in layout.objects:
        assert np.multiply(item.box, layout.size * 2) == pytest.approx(expected.getbbox())
        assert item.outline(layout.size).getbbox() == pytest.approx(expected.getbbox(), abs=1)


def test_a_resized_photo_keeps_its_boxes_and_decodes_small(data):
    sample = read_one(data, "a.jpg", Image.new("RGB", (800, 400)))
    assert (sample.layout.size, sample.layout.objects[0].box) == ((800, 400), (0.1, 0.2, 0.5, 0.6))
    assert sample.open_image(at_least=(150, 64)).size == (200, 100)
    assert "another size" in data.read(decode_photos=True).problems[0]


def test_missing_and_corrupt_photos_are_skipped_and_counted_once(data):
    names = [
        "good.jpg",
        "trailer.jpg",
        "cut.jpg",
        "empty.jpg",
        "page.jpg",
        "gone.jpg",
        "gone2.jpg",
        "inside.png",
    ]
    data.coco("train.json", {name: [{}] for name in names})
    whole = data.photo("good.jpg", Image.effect_mandelbrot((100, 50), (-2, -1, 1, 1), 50)).read_bytes()
    data.text("trailer.jpg", whole + b"camera"), data.text("cut.jpg", whole[:-200])
    data.text("empty.jpg", ""), data.text("page.jpg", "<html>")
    png = data.photo("inside.png").read_bytes()
    data.text("inside.png", png[:45] + bytes(20) + png[65:])

    dataset = data.read()
    assert [sample.image_path.name for sample in dataset] == ["good.jpg", "trailer.jpg", "inside.png"]
    with pytest.raises(BoxpaintError, match=r"inside\.png is not a whole"):
        dataset[-1].open_image()
    train, _ = read_for_training(data.path)
    assert len(train) == 2
    assert [line.partition(" (")[0] for line in train.problems] == [
        "Corrupt or oversized photos, skipped: 4",
        "Images whose photo is missing, skipped: 2",
    ]
