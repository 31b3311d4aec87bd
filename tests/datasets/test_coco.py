import codecs
import json
import pickle

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from boxpaint import BoxpaintError
from boxpaint.datasets import read_dataset

CAT = ("cat", 10, 20, 50, 60)


@pytest.mark.parametrize(
    ("annotations", "written", "photo", "splits"),
    [
        ("annotations/instances_val2017.json", "a.jpg", "val2017/a.jpg", {"val": 1}),
        ("annotations/instances_train2017.json", "a.jpg", "images/train2017/a.jpg", {"train": 1}),
        ("valid/_annotations.coco.json", "a.jpg", "valid/a.jpg", {"val": 1}),
        ("annotations/instances_default.json", "a.jpg", "images/default/a.jpg", {}),
        ("annotations/instances_Validation.json", "day/a.jpg", "images/Validation/day/a.jpg", {"val": 1}),
        ("result.json", "images\\1/a.jpg", "images/a.jpg", {}),
        ("result.json", "C:\\Users\\me\\upload\\a%20b.jpg", "images/a b.jpg", {}),
        ("train.json", "a.jpg", "train/images/a.JPG", {"train": 1}),
        ("latest.json", "a.jpg", "a.webp", {}),
        ("labels.json", "a.jpg", "some/other/folder/a.jpg", {}),
    ],
)
def test_finds_photos_and_splits(data, annotations, written, photo, splits):
    data.coco(annotations, {written: [{}]})
    path = data.photo(photo)
    dataset = data.read()
    assert (dataset.format, dataset.splits, dataset[0].image_path, dataset.problems) == (
        "coco",
        splits,
        path,
        [],
    )
    assert data.boxes() == [CAT]


def test_a_missing_photo_is_not_taken_from_another_split(data):
    data.coco("train/_annotations.coco.json", {"a.jpg": [{}], "b.jpg": [{}]})
    data.photo("train/a.jpg"), data.photo("valid/b.jpg")
    assert data.read().problems == ["Images whose photo is missing, skipped: 1 ('b.jpg')"]


def test_category_0_is_a_parent_in_one_file_and_a_class_in_the_next(data):
    parent = {0: {"name": "pets", "supercategory": "none"}, 1: {"name": "cat", "supercategory": "pets"}}
    data.coco("train/_annotations.coco.json", {"a.jpg": [{}]}, parent)
    data.coco("valid/_annotations.coco.json", {"b.jpg": [{"category_id": 0}, {}]}, {0: "cat", 1: "dog"})
    assert [box[0] for box in data.boxes()] == ["cat", "cat", "dog"]
    assert data.read("train").classes == data.read("valid").classes == {"cat": 1, "dog": 2}


def test_a_parent_that_shares_its_class_name(data):
    names = {0: {"name": "cat", "supercategory": "none"}, 1: {"name": "cat", "supercategory": "cat"}}
    data.coco("a.json", {"a.jpg": [{}]}, names)
    assert data.read().classes == {"cat": 1}


def test_one_name_under_two_ids_and_huge_ids(data):
    huge = 10**25
    data.coco("a.json", {"a.jpg": [{"category_id": huge}, {"category_id": 7}]}, {huge: "cat", 7: " Cat"})
    assert data.read().classes == {"cat": huge}
    assert data.boxes() == [CAT, CAT]


def test_as_other_tools_save_it(data):
    content = {
        "images": [{"id": "12", "file_name": "a.jpg", "width": None, "height": None}],
        "annotations": [
            {"image_id": 12.0, "category_id": "1", "bbox": ["10", 10.0, 40, 20], "area": float("nan")}
        ],
        "categories": [{"id": 1, "name": "cat"}],
    }
    data.text("a.json", codecs.BOM_UTF8 + json.dumps(content, indent=1).replace("\n", "\r\n").encode())
    data.photo("a.jpg")
    assert (data.boxes(), data.read()[0].image_id) == ([CAT], 12)


def test_faulty_annotations_are_counted_by_kind(data):
    faulty = [
        *({"bbox": box} for box in ([5, 5, 0, 9], [5, 5, 9, 0], [900, 0, 9, 9], [-5, -5, 55, 30], [1, 2])),
        *({"iscrowd": 1}, {"category_id": 9}, {"image_id": 9}),
    ]
    data.coco("a.json", {"a.jpg": faulty}), data.photo("a.jpg")
    assert data.boxes() == [("cat", 0, 0, 50, 50)]
    problems = data.read().problems
    assert len(problems) == 7
    assert "Boxes of zero size, skipped: 2 (first: 'a.jpg')" in problems


@pytest.mark.parametrize("seed", range(5))
def test_both_kinds_of_runs_decode_to_the_mask_that_was_encoded(data, seed):
    rng = np.random.default_rng(seed)
    mask = np.kron(rng.random((5, 4)) < 0.5, np.ones((10, 25), bool)) ^ (rng.random((50, 100)) < 0.01)
    compressed = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    runs = np.diff([0, *edges, mask.size]).tolist()
    data.coco(
        "a.json", {"a.jpg": [{"segmentation": {"size": [50, 100], "counts": c}} for c in (compressed, runs)]}
    )
    objects = pickle.loads(pickle.dumps(data.read()))[0].layout.objects
    assert [np.array_equal(np.asarray(item.mask.decode()), mask * 255) for item in objects] == [True, True]


def test_polygons(data):
    left, right = [0, 0, 10, 0, 10, 10, 0, 10], [50, 0, 70, 0, 70, 10, 50, 10]
    outlines = [[left], left, [left, right], [[1, 2]]]
    data.coco(
        "a.json", {"a.jpg": [*({"segmentation": s} for s in outlines), {"segmentation": [right], "bbox": []}]}
    )
    one, flat, two, broken, boxless = data.read()[0].layout.objects
    assert one.polygon == flat.polygon == ((0, 0), (0.1, 0), (0.1, 0.2), (0, 0.2))
    assert np.count_nonzero(two.mask.decode()) == 300
    assert broken.polygon is broken.mask is None
    assert boxless.box == (0.5, 0, 0.7, 0.2)


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ({"size": [50, 100], "counts": "11"}, "do not add up"),
        ({"size": [10**6] * 2, "counts": [10**12]}, "range"),
    ],
)
def test_a_mask_is_decoded_only_on_use(data, runs, message):
    data.coco("a.json", {"a.jpg": [{"segmentation": runs}]})
    mask = data.read()[0].layout.objects[0].mask
    with pytest.raises(BoxpaintError, match=message):
        mask.decode()


def test_official_files_merge_and_keypoints_do_not_repeat_people(data):
    for name in ("instances", "person_keypoints"):
        data.coco(f"annotations/{name}_val2017.json", {"a.jpg": [{}]})
    data.coco("annotations/stuff_val2017.json", {"a.jpg": [{"category_id": 124}]}, {124: "grass"})
    data.coco(
        "annotations/captions_val2017.json", {"a.jpg": [{"category_id": None, "caption": "A cat. \n"}]}, {}
    )
    data.coco("annotations/image_info_test2017.json", {"b.jpg": []})
    [sample] = data.read()
    assert ([item.label for item in sample.layout.objects], sample.layout.prompt) == (
        ["cat", "grass"],
        "A cat.",
    )


def test_captions_join_the_file_of_their_split(data):
    data.coco("train.json", {"a.jpg": [{"iscrowd": 0.0}]})
    data.coco("text/captions_train.json", {"a.jpg": [{"category_id": None, "caption": "A cat."}]}, {})
    assert ([sample.layout.prompt for sample in data.read()], data.boxes()) == (["A cat."], [CAT])


def test_an_empty_file_is_reported(data):
    data.text("train.json", "")
    with pytest.raises(BoxpaintError, match=r"train\.json, line 1"):
        data.read()
    data.coco("val.json", {"a.jpg": [{}]})
    assert "train.json" in data.read().problems[0]


def test_batches_are_joined_under_distinct_ids(data):
    data.coco("monday/labels.json", {"a.jpg": [{}]}), data.coco("tuesday/labels.json", {"a.jpg": [{}]})
    assert [sample.image_id for sample in data.read()] == [1, 2]


def test_two_files_for_one_photo_are_ambiguous(data):
    first = data.coco("old.json", {"a.jpg": [{}]})
    data.coco("new.json", {"a.jpg": [{}]})
    with pytest.raises(BoxpaintError, match=r"new\.json and .*old\.json both label 'a\.jpg'"):
        data.read()
    assert len(read_dataset(first)) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"images": [\n{"id": 1,', r"a\.json, line 2"),
        ('{"images": [{"file_name": "a"}]}', r"`id` - at `\$\.images\[0\]`"),
        ('{"images": [{"id": 1, "file_name": "a"}, {"id": 1, "file_name": "b"}]}', "share the image id 1"),
        (
            '{"images": [], "categories": [{"id": 1, "name": "a"}, {"id": 1, "name": "b"}]}',
            "both 'a' and 'b'",
        ),
        ('{"images": [], "info": ' + "[" * 100_000, "nested deeper"),
        ('{"images": [{"id": 1, "width": 99999, "height": 99999}]}', "beyond the limit"),
        ('{"images": [{"id": 1, "width": "inf", "height": 5}]}', "unknown size"),
        ('{"images": []}', "no usable images"),
    ],
    ids=range(8),
)
def test_errors(data, content, message):
    data.text("a.json", content)
    with pytest.raises(BoxpaintError, match=message):
        data.read()
