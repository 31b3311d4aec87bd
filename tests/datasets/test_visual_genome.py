from itertools import count

import h5py
import numpy as np
import pytest

from boxpaint import BoxpaintError
from boxpaint.datasets import read_dataset

VOCABULARY = {"object_idx_to_name": ["__image__", "tree", "man"], "pred_idx_to_name": ["__in_image__", "on"]}


def image(objects=("man",) * 3, links=(("on", 0, 1),), size=(400, 200), split="val"):
    """An object is its names, joined by commas, or a record. A link is a predicate and two positions."""
    return objects, links, size, split


def write(data, images):
    """Image ids count from 1, and an object's x is its position."""
    sizes, objects, relationships, splits, object_ids = [], [], [], {}, count()
    for image_id, (items, links, size, split) in enumerate(images, 1):
        url = f"https://example.org/VG_100K_2/{image_id}.jpg"
        sizes.append({"image_id": image_id, "width": size[0], "height": size[1], "url": url, "coco_id": None})
        records = [
            {"object_id": next(object_ids), "x": x % 100, "y": 0, "w": 32, "h": 32, "synsets": []}
            | ({"names": item.split(",")} if isinstance(item, str) else item)
            for x, item in enumerate(items)
        ]
        objects.append({"image_id": image_id, "objects": records})
        ends = [{"predicate": name, "subject": records[a], "object": records[b]} for name, a, b in links]
        relationships.append({"relationships": ends, "image_id": image_id})
        if split:
            splits.setdefault(split, []).append(image_id)
    for name, content in {
        "image_data": sizes,
        "objects": objects,
        "relationships": relationships,
        "vg_splits": splits,
    }.items():
        data.json(f"{name}.json", content)
    (
        data.text("object_alias.txt", "tree,trees\nman, men\n"),
        data.text("relationship_alias.txt", "on,on top of\n"),
    )


def described(sample):
    return [(item.label, round(item.box[0] * 400)) for item in sample.layout.objects]


def test_every_rule(data):
    # Each name and predicate is at its threshold, or one short of it.
    train = image(
        ["man"] * 1999 + ["men,man"] + ["trees"] * 2001 + ["rock"] * 1999 + ["bush,bush"] * 1000,
        [("ON ", 0, 1)] * 499 + [("on top of", 0, 1)] + [("near", 0, 1)] * 499 + [("near", 0, 4001)],
        split="train",
    )
    men = [("man", x) for x in range(30)]
    cases = [
        (image(), men[:3]),
        (image(size=(400, 199)), None),
        (image(split=None), None),
        (image(["rock,trees,man", "men", {"name": "man"}, "rock", "bush"]), [("tree", 0), *men[1:3]]),
        (image(["man", "man", {"names": ["man"], "w": 31}]), None),
        (image(["man"] * 30), men[:10]),
        (image(["man"] * 31), None),
        (image(links=[]), None),
        (image(links=[("near", 0, 1)]), None),
        (image(["man"] * 3 + ["rock"], [("on", 0, 3)]), None),
        (image(links=[("on top of", 0, 1)] * 30), men[:3]),
        (image(links=[("on", 0, 1)] * 31), None),
        (image(["man"] * 12, [("on", 11, 4)]), [men[x] for x in (4, 11, 0, 1, 2, 3, 5, 6, 7, 8)]),
    ]
    # Neither a small training image nor another split adds to the counts.
    uncounted = [image(["rock"] * 3, size=(199, 400), split="train"), image(["rock"] * 3, split="test")]
    write(data, [*(case for case, _ in cases), train, *uncounted])
    dataset = data.read("val", protocol="vg")
    assert dataset.classes == {"tree": 1, "man": 2}
    assert {sample.image_id: described(sample) for sample in dataset} == {
        image_id: objects for image_id, (_, objects) in enumerate(cases, 1) if objects
    }


def test_without_the_protocol_every_object_is_kept(data):
    write(data, [image(["trees,tree", {"name": "rock", "w": 4}])])
    photo = data.photo("images/VG_100K_2/1.jpg")
    dataset = read_dataset(data.path / "objects.json")
    assert (dataset.format, dataset.splits, dataset[0].image_path) == ("vg", {"val": 1}, photo)
    assert described(dataset[0]) == [("trees", 0), ("rock", 1)]


def test_a_part_of_the_set_needs_the_vocabulary(data):
    write(data, [image(split="train")])
    with pytest.raises(BoxpaintError, match=r"vocab\.json"):
        data.read(protocol="vg")
    data.json("vocab.json", VOCABULARY)
    assert data.read(protocol="vg").classes == {"tree": 1, "man": 2}


@pytest.mark.parametrize("name", ["image_data.json", "vg_splits.json", "relationships.json"])
def test_a_missing_file_is_named(data, name):
    write(data, [image()])
    (data.path / name).unlink()
    with pytest.raises(BoxpaintError, match=name):
        data.read(protocol="vg")


def write_sg2im(data, split, image_id):
    data.json("vocab.json", VOCABULARY)
    with h5py.File(data.path / f"{split}.h5", "w") as file:
        file.create_dataset("image_paths", data=[f"VG_100K/{image_id}.jpg"], dtype=h5py.string_dtype())
        tables = {
            "objects_per_image": [12],
            "object_names": [[2] * 11 + [1] + [-1] * 18],
            "object_boxes": [[[x, 0, 32, 32] for x in range(12)] + [[-1] * 4] * 18],
            "relationships_per_image": [1],
            "relationship_subjects": [[11] + [-1] * 29],
            "relationship_objects": [[4] + [-1] * 29],
        }
        for name, values in tables.items():
            file.create_dataset(name, data=np.array(values, np.int32))


def test_sg2im_files_take_sizes_from_image_data(data):
    write(data, [image(), image()])
    write_sg2im(data, "train", 2), write_sg2im(data, "test", 1)
    dataset = data.read()
    assert (dataset.format, dataset.splits, dataset.classes) == (
        "sg2im",
        {"train": 1, "test": 1},
        {"tree": 1, "man": 2},
    )
    assert (dataset[0].image_id, len(dataset[0].layout.objects)) == (2, 12)
    sampled = described(data.read("test", protocol="vg")[0])
    assert sampled == [("man", 4), ("tree", 11), *(("man", x) for x in (0, 1, 2, 3, 5, 6, 7, 8))]


def test_sg2im_files_take_sizes_from_photos(data):
    write_sg2im(data, "val", 5)
    with pytest.raises(BoxpaintError, match="sizes"):
        data.read()
    data.photo("images/VG_100K/5.jpg")
    assert data.boxes()[0] == ("man", 0, 0, 32, 64)
    data.text("val.h5", "cut short")
    with pytest.raises(BoxpaintError, match=r"val\.h5 is not a whole"):
        data.read()
