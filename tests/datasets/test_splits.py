import pytest
from PIL import Image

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


def distinct_photos(data, folder, numbers):
    for number in numbers:
        data.photo(f"{folder}/p{number}.png", Image.new("L", (100, 50), number))


def listed_in(data, form, lists):
    """Forty photos, of which each split lists some by number."""
    distinct_photos(data, "images", range(40))
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    for number in range(40):
        if form == "voc":
            item = f"<object><name>cat</name>{box}</object>"
            data.text(f"Annotations/p{number}.xml", f"<annotation>{item}</annotation>")
        elif form == "yolo":
            data.text(f"labels/p{number}.txt", "0 .5 .5 .2 .2")
    for split, numbers in lists.items():
        if form == "coco":
            data.coco(f"{split}.json", {f"p{number}.png": [{}] for number in numbers})
        else:
            folder = "ImageSets/Main/" if form == "voc" else ""
            data.text(f"{folder}{split}.txt", "\n".join(f"images/p{number}.png" for number in numbers))


def numbers(dataset):
    return sorted(int(sample.image_path.stem[1:]) for sample in dataset)


@pytest.mark.parametrize("form", ["voc", "yolo", "coco"])
@pytest.mark.parametrize("train", ["train", "trainval"])
def test_a_photo_of_val_or_test_is_never_trained_on(data, form, train):
    listed_in(data, form, {train: range(30), "val": range(25, 35), "test": [0, *range(35, 40)]})
    training, held_out = read_for_training(data.path)
    assert numbers(training) == numbers(data.read("train")) == list(range(1, 25))
    assert numbers(held_out) == numbers(data.read("val")) == list(range(25, 35))
    assert numbers(training.as_listed()) == list(range(30))
    assert data.read().splits == {"train": 24, "val": 10, "test": 6}
    # `trainval` is meant to hold `val`, so only its test photo is a fault.
    leaks = f"Training photos that are in val or test too, not trained on: {6 if train == 'train' else 1} "
    assert any(line.startswith(leaks) for line in training.problems)


@pytest.mark.parametrize("form", ["voc", "yolo", "coco"])
@pytest.mark.parametrize("val", [{}, {"val": range(30)}])
def test_without_a_real_val_a_tenth_of_train_is_held_out(data, form, val):
    listed_in(data, form, {"train": range(30), "test": range(30, 40), **val})
    training, held_out = read_for_training(data.path)
    assert (len(held_out), sorted(numbers(training) + numbers(held_out))) == (3, list(range(30)))
    assert (list(data.read("train")), list(data.read("val"))) == (list(training), list(held_out))
    assert {sample.split for sample in held_out} == {"val"}
    assert numbers(training.as_listed()) == list(range(30))
    assert data.read().splits == {"train": 30, "test": 10}


def test_training_on_trainval_by_name_still_leaves_out_test(data):
    listed_in(data, "voc", {"train": [0, 1], "val": [2], "trainval": [0, 1, 2], "test": [0, 3]})
    assert numbers(read_for_training(data.path, "trainval")[0]) == [1, 2]


def test_a_renamed_copy_of_a_test_photo_is_not_trained_on(data):
    for folder, chosen in {"train": [1, 2, 3], "val": [4], "test": [5]}.items():
        data.coco(f"{folder}/a.json", {f"p{number}.png": [{}] for number in chosen})
        distinct_photos(data, folder, chosen)
    data.text("test/p5.png", (data.path / "train/p2.png").read_bytes())
    assert numbers(read_for_training(data.path)[0]) == [1, 3]
    assert "not trained on: 1 ('p2.png')" in data.read().problems[0]
