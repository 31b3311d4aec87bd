import pytest

from boxpaint import BoxpaintError
from boxpaint.datasets import read_dataset

LINE, CAT = "0 0.3 0.4 0.4 0.4\n", ("cat", 10, 20, 50, 60)


def pair(data, folder, stem="a", line=LINE):
    data.text(f"{folder.replace('images', 'labels')}/{stem}.txt", line)
    return data.photo(f"{folder}/{stem}.jpg")


@pytest.mark.parametrize(
    ("settings", "train", "val"),
    [
        ("train: images/train\nval: images/val", "images/train", "images/val"),
        ("train: ../train/images\nval: ../valid/images", "train/images", "valid/images"),
        ("path: ../datasets/pets\ntrain: images/train\nval: images/val", "images/train", "images/val"),
        ("path: /content/pets\ntrain: images/a\nval: images/b", "pets/images/a", "pets/images/b"),
        ("train: /home/me/x/images/train\nval: /home/me/x/images/val/", "images/train", "images/val"),
        ("train: D:\\x\\train\\images\nval: .\\valid\\images", "train/images", "valid/images"),
        ("train: train\nval: valid", "train/images", "valid/images"),
        ("train: [one]\nval: two", "one", "two"),
        ("", "images/train", "images/validation"),
    ],
)
def test_paths_in_data_yaml(data, settings, train, val):
    data.text("data.yaml", f"\ufeff{settings}\nnames: [cat]\n".replace("\n", "\r\n"))
    photos = [pair(data, train), pair(data, val)]
    dataset = data.read()
    assert [(sample.split, sample.image_path) for sample in dataset] == [
        *zip(["train", "val"], photos, strict=True)
    ]
    assert (data.boxes(), dataset.problems) == ([CAT, CAT], [])


def test_neighbouring_exports_are_not_mistaken_for_this_one(data):
    data.text("data.yaml", "path: /content/pets\ntrain: ../train/images\nnames: [cat]")
    photo = pair(data, "train/images")
    pair(data, "../train/images"), pair(data, "../pets/train/images")
    assert [sample.image_path for sample in data.read()] == [photo]


def test_settings_in_a_folder_of_their_own(data):
    path = data.text("configs/pets.yaml", "train: ../images/train\nnames: [cat]")
    photo = pair(data, "images/train")
    assert read_dataset(path)[0].image_path == data.read()[0].image_path == photo


def test_a_missing_split_does_not_borrow_other_photos(data):
    data.text("data.yaml", "train: images\ntest: ../test/images\nnames: [cat]")
    pair(data, "images")
    assert data.read().splits == {"train": 1}
    assert "test: ../test/images" in data.read().problems[0]


def test_download_is_never_run(data):
    data.text("data.yaml", f"train: gone\nnames: [cat]\ndownload: |\n  open(r'{data.path}/ran', 'w')")
    with pytest.raises(BoxpaintError, match="train: gone"):
        data.read()
    assert not (data.path / "ran").exists()


def test_names_stay_text_and_keep_their_numbers(data):
    data.text("data.yaml", "names:\n  0: no\n  1: 010\n  5: 7")
    pair(data, "images", line="5 .3 .4 .4 .4")
    assert data.read().classes == {"no": 0, "010": 1, "7": 5}


def test_darknet(data):
    data.text(
        "obj.data", "classes = 1\ntrain = data/train.txt\nvalid = data\\test.txt\nnames = data/obj.names"
    )
    data.text("obj.names", "cat\r\n\r\n")
    data.text("train.txt", "data/obj/a.jpg\n"), data.text("test.txt", "C:\\darknet\\data\\obj\\b.jpg\n")
    pair(data, "obj"), pair(data, "obj", "b"), pair(data, "obj", "unlisted")
    assert [(sample.split, sample.image_path.name) for sample in data.read()] == [
        ("train", "a.jpg"),
        ("val", "b.jpg"),
    ]
    assert data.boxes("val") == [CAT]


def test_without_settings(data):
    pair(data, "images")
    data.text("README.txt", "1 2 3 4 5 photos")
    assert data.read().classes == {"0": 0}
    data.text("labels/classes.txt", "cat\n")
    assert (data.boxes(), data.read().problems) == ([CAT], [])


def test_one_split_s_folder_finds_the_names_above_it(data):
    data.text("data.yaml", "train: images/train\nval: images/val\nnames: [cat]")
    photo = pair(data, "images/val")
    for folder in ("images/val", "labels/val", "labels/val/a.txt"):
        [sample] = read_dataset(data.path / folder)
        assert (sample.image_path, sample.layout.objects[0].label) == (photo, "cat")


def test_labels_without_photos_or_with_photos_apart(data, tmp_path):
    data.text("data.yaml", "train: images/train\nnames: [cat]"), data.text("labels/train/a.b.txt", LINE)
    assert (data.boxes(), data.read()[0].image_path) == ([CAT], None)
    photo = data.photo("../photos/train/a.b.PNG")
    [sample] = data.read(images=tmp_path / "photos")
    assert (sample.image_path, sample.layout.size) == (photo.resolve(), (100, 50))


def test_empty_missing_and_orphaned_labels(data):
    data.text("data.yaml", "train: images\nnames: [cat]")
    pair(data, "images"), pair(data, "images", "b", ""), data.photo("images/c.jpg")
    data.text("labels/d.txt", LINE), data.text("labels/._a.txt", b"\x00\xff")
    dataset = data.read()
    assert [len(sample.layout.objects) for sample in dataset] == [1, 0, 0]
    assert [line.split(",")[0] for line in dataset.problems] == [
        "Photos without a label file",
        "Images whose photo is missing",
    ]


def test_polygons_oriented_boxes_confidences_and_keypoints(data):
    data.text("data.yaml", "names: [cat]")
    lines = ["0 .1 .2 .5 .2 .3 .6", "0 .3 .2 .5 .4 .3 .6 .1 .4", "0.0\t.3  .4 .4 4e-1 0.93"]
    pair(data, "images", line="\ufeff" + "\r\n\r\n".join(lines))
    assert data.boxes() == [CAT] * 3
    assert [len(item.polygon or ()) for item in data.read()[0].layout.objects] == [3, 4, 0]
    data.text("data.yaml", "names: [cat]\nkpt_shape: [2, 2]")
    pair(data, "images", line="0 .3 .4 .4 .4 .9 .9 .8 .8")
    assert data.boxes() == [CAT]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("\n3 .3 .4 .4 .4", r"a\.txt, line 2: class 3 is not in .*data\.yaml"),
        ("0 .3 .4 .4", "neither a box nor a polygon"),
        ("0 0,3 0,4 0,4 0,4", "value 2 is '0,3'"),
        ("0 nan .4 .4 .4", "value 2 is 'nan'"),
        ("0 30 20 40 20", "fractions, not pixels"),
    ],
)
def test_errors(data, line, message):
    data.text("data.yaml", "names: [cat]"), pair(data, "images", line=line)
    with pytest.raises(BoxpaintError, match=message):
        data.read()


def test_lists_of_names_that_disagree(data):
    pair(data, "train"), data.text("train/classes.txt", "cat\ndog"), data.text("val/classes.txt", "dog\ncat")
    with pytest.raises(BoxpaintError, match="list different classes"):
        data.read()
