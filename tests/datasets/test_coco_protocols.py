import pytest

from boxpaint import BoxpaintError
from boxpaint.datasets import read_dataset
from boxpaint.datasets.coco_names import COCO_STUFF_NAMES
from boxpaint.datasets.protocols.lrdiff import CATEGORIES, DEFAULT_BACKGROUND

CAT, GRASS, OTHER, TIE, DOG = ({"category_id": key} for key in (17, 124, 183, 32, 18))
CROWD = {**CAT, "iscrowd": 1}
# Exactly 2% of a 100x50 image.
SMALL = {**CAT, "bbox": [0, 0, 10, 10]}


def write(data, things, stuff=None, captions=None, split="train2017"):
    path = data.coco(f"annotations/instances_{split}.json", {"a.jpg": things}, COCO_STUFF_NAMES)
    if stuff is not None:
        data.coco(f"annotations/stuff_{split}.json", {"a.jpg": stuff}, COCO_STUFF_NAMES)
    if captions is not None:
        annotations = [{"category_id": None, "caption": caption} for caption in captions]
        data.coco(f"annotations/captions_{split}.json", {"a.jpg": annotations}, {})
    return path


def count(path, protocol):
    """The objects of the one image, or None if it is dropped."""
    try:
        return len(read_dataset(path, protocol=protocol)[0].layout.objects)
    except BoxpaintError as error:
        assert "no usable images under the protocol" in str(error)
        return None


@pytest.mark.parametrize(
    ("things", "stuff", "without_crowds", "with_crowds"),
    [
        ([CAT] * 2, [GRASS], 3, 3),
        ([CAT], [GRASS], None, None),
        ([CAT] * 7, [GRASS], 8, 8),
        ([CAT] * 8, [GRASS], None, None),
        ([CAT, CAT, SMALL], [GRASS], 3, 3),
        ([CAT] * 3, [OTHER], 3, 3),
        ([CAT, CROWD], [GRASS], None, 3),
        ([CAT] * 7 + [CROWD], [GRASS], 8, None),
    ],
)
def test_coco_stuff_rules(data, things, stuff, without_crowds, with_crowds):
    path = write(data, things, stuff)
    assert (count(data.path, "coco-stuff"), count(path, "coco-stuff-crowds")) == (without_crowds, with_crowds)


def test_coco_stuff_needs_stuff(data):
    write(data, [CAT] * 3, [])
    with pytest.raises(BoxpaintError, match="no stuff annotations"):
        data.read(protocol="coco-stuff")
    write(data, [CAT] * 3, [GRASS], split="val2017")
    assert data.read(protocol="coco-stuff").splits == {"val": 1}


def test_the_challenge_s_list_holds_unless_the_full_set_is_asked_for(data):
    path = write(data, [CAT] * 3, [GRASS])
    data.text("annotations/deprecated-challenge2017/train-ids.txt", "2\n")
    protocols = ["coco-stuff", "coco-stuff-crowds", "coco-stuff-full", "coco-stuff-full-crowds"]
    assert [count(path, protocol) for protocol in protocols] == [None, None, 4, 4]
    data.text("annotations/deprecated-challenge2017/train-ids.txt", "2\n1\n")
    assert count(data.path, "coco-stuff") == 4


def test_lrdiff_has_55_coco_categories():
    assert len(CATEGORIES & set(COCO_STUFF_NAMES.values())) == len(CATEGORIES) == 55


@pytest.mark.parametrize(
    ("things", "expected"),
    [([CAT], 1), ([CAT] * 8, 8), ([CAT] * 9, None), ([TIE], None), ([CAT, TIE, SMALL, CROWD, GRASS], 1)],
)
def test_lrdiff_rules(data, things, expected):
    assert count(write(data, things, captions=["A cat."]), "lrdiff") == expected


def test_lrdiff_captions(data):
    write(data, [CAT, DOG], captions=["A caterpillar and a dog.", "Cats and a dog.", "A dog and a cat."])
    dataset = data.read(protocol="lrdiff")
    layout = dataset[0].layout
    assert (layout.prompt, layout.background, len(dataset.classes)) == (
        "Cats and a dog.",
        DEFAULT_BACKGROUND,
        55,
    )
    assert [item.prompt for item in layout.objects] == ["a cat", "a dog"]


def test_lrdiff_needs_captions(data):
    write(data, [CAT], captions=[])
    with pytest.raises(BoxpaintError, match="no captions"):
        data.read(protocol="lrdiff")
    write(data, [CAT], captions=["A cat."], split="val2017")
    assert data.read(protocol="lrdiff").splits == {"val": 1}
