import pytest

from boxpaint import BoxpaintError
from boxpaint.datasets import is_layout_file, read_dataset, read_for_training


def names(dataset):
    return [sample.image_path.name for sample in dataset]


def add(data, folder, files):
    data.coco(f"{folder}/_annotations.coco.json", {file: [{}] for file in files})
    for file in files:
        data.photo(f"{folder}/{file}")


def test_training_takes_train_and_holds_out_val_but_never_test(data):
    add(data, "train", ["a.jpg"]), add(data, "test", ["c.jpg"])
    assert [*map(names, read_for_training(data.path))] == [["a.jpg"], []]
    add(data, "valid", ["b.jpg"])
    assert [*map(names, read_for_training(data.path))] == [["a.jpg"], ["b.jpg"]]
    assert [*map(names, read_for_training(data.path, "valid"))] == [["b.jpg"], []]
    assert [*map(names, read_for_training(data.path / "test"))] == [["c.jpg"], []]
    assert names(data.read("val")) == names(data.read("Valid")) == ["b.jpg"]
    assert list(data.read().splits) == ["train", "val", "test"]


def test_a_split_that_is_not_there(data):
    add(data, "test", ["a.jpg"])
    with pytest.raises(BoxpaintError, match=r"no split 'train'\. Give --split 'test'"):
        read_for_training(data.path)


def test_the_source_s_own_name_picks_one_year(data):
    for year in (2014, 2017):
        data.coco(f"instances_val{year}.json", {f"{year}.jpg": [{}]})
    assert (len(data.read("val")), len(data.read("val2017"))) == (2, 1)


def test_data_without_splits_holds_out_a_tenth_with_its_copies(data):
    files = [f"{photo}_jpg.rf.{copy}.jpg" for photo in range(30) for copy in "abc"]
    add(data, "export", files)
    train, held_out = map(names, read_for_training(data.path))
    assert (len(train), len(held_out), len({name.split("_")[0] for name in held_out})) == (81, 9, 3)
    assert (names(data.read("train")), names(data.read("val")), data.read().splits) == (train, held_out, {})
    add(data, "export", files[::-1])
    assert sorted(names(data.read("val"))) == sorted(held_out)


def test_a_split_used_twice_is_counted_once_and_not_held_out(data):
    data.text("data.yaml", "train: images\nval: images\nnames: [cat]")
    data.photo("images/a.jpg"), data.text("labels/a.txt", "0 .5 .5 .2 .2")
    assert (data.read().splits, data.read().problems, len(data.read("val"))) == ({"train": 1}, [], 1)
    assert len(read_for_training(data.path)[1]) == 0


def test_training_without_photos_names_the_option(data):
    data.coco("a.json", {"a.jpg": [{}]})
    with pytest.raises(BoxpaintError, match="--images"):
        read_for_training(data.path)


@pytest.mark.parametrize(
    "listed", ["1\n3\n", "\ufeff0003\r\n1\r\n\r\n", "[1, 3]", "a.jpg\nimages\\c.jpg", "a\nc\nz"]
)
def test_ids(data, listed):
    add(data, "all", ["a.jpg", "b.jpg", "c.jpg"])
    assert names(data.read(ids=data.text("../ids.txt", listed))) == ["a.jpg", "c.jpg"]


def test_a_link_that_leads_back_is_not_followed(data):
    add(data, "train", ["a.jpg"])
    (data.path / "train/loop").symlink_to(data.path)
    assert len(data.read()) == 1


def test_errors(data):
    with pytest.raises(BoxpaintError, match="no annotations in a known format"):
        data.read()
    with pytest.raises(BoxpaintError, match="does not exist"):
        read_dataset(data.path / "gone")
    add(data, "all", ["a.jpg"])
    with pytest.raises(BoxpaintError, match="names none of the images"):
        data.read(ids=data.text("../ids.txt", "99"))
    with pytest.raises(BoxpaintError, match="Did you mean 'coco-stuff'"):
        data.read(protocol="cocostuff")
    with pytest.raises(BoxpaintError, match="is coco data"):
        data.read(protocol="vg")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.json", '{"objects": []}', True),
        ("a.json", '{"objetcs": [], "images": 4}', True),
        ("a.json", '{"objects": [', True),
        ("a.json", '[{"objects": []}]', True),
        ("a.jsonl", "", True),
        ("a.yml", "objetcs: []", True),
        ("a.json", '{"info": {}, "images": [], "annotations": []}', False),
        ("a.json", '{"images": [{', False),
        ("a.json", '{"shapes": [], "imagePath": "a.jpg"}', False),
        ("objects.json", '[{"image_id": 1, "objects": [{"object_id": 1}]}]', False),
        ("data.yaml", "names: [cat]", False),
        ("data.yaml", "names: [cat", False),
        ("a.xml", "<annotations/>", False),
    ],
)
def test_layout_files_are_told_from_data(data, name, content, expected):
    assert is_layout_file(data.text(name, content)) is expected
