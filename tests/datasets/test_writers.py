import pickle
import random
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

from boxpaint import BoxpaintError, Layout
from boxpaint.datasets import Sample, read_dataset
from boxpaint.datasets.writers import write_coco, write_voc, write_yolo

NAMES = [
    "cat",
    "no",
    "1e3",
    "007",
    "null",
    "a: b # c",
    "<b>&amp;</b>",
    "[red]x[/]",
    "猫 🐈",
    'it\'s "so"',
    "../x",
]


def write_coco_in(folder, samples, classes):
    write_coco(folder / "annotations.json", samples, classes)


def random_sample(data, rng, index):
    size = rng.randint(8, 200), rng.randint(8, 200)
    objects = []
    for _ in range(rng.randint(0, 6)):
        (x0, x1), (y0, y1) = (sorted(rng.sample([0, 1, *(rng.random() for _ in range(6))], 2)) for _ in "xy")
        objects.append({"label": rng.choice([str.upper, str])(rng.choice(NAMES)), "box": [x0, y0, x1, y1]})
    photo = data.photo(f"images/{index:03}.v2.png", Image.new("1", size))
    return Sample(image_path=photo, layout=Layout(size=size, objects=objects), image_id=index)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("write", "pixels"), [(write_coco_in, 0.002), (write_yolo, 0.002), (write_voc, 1)])
def test_reading_back_keeps_labels_and_boxes(data, write, pixels, seed):
    rng = random.Random(seed)
    samples = [random_sample(data, rng, index) for index in range(8)]
    write(data.path, iter(samples), dict(zip(NAMES, rng.sample(range(10**12), len(NAMES)), strict=True)))
    data.photo("preview.png"), data.json("job.json", {"images": 8})
    dataset = data.read()
    assert dataset.problems == []
    for written, read in zip(samples, dataset, strict=True):
        assert (read.image_path, read.layout.size) == (written.image_path, written.layout.size)
        for before, after in zip(written.layout.objects, read.layout.objects, strict=True):
            assert after.label == before.label.lower()
            assert abs(np.subtract(after.box, before.box) * (read.layout.size * 2)).max() <= pixels


@pytest.mark.parametrize("write", [write_yolo, write_voc])
def test_splits_are_kept(data, write):
    layout = Layout(size=(100, 50), objects=[{"label": "cat", "box": [0, 0, 1, 1]}])
    photos = {split: data.photo(f"images/{split}/a.png") for split in ("train", "val")}
    write(
        data.path,
        [Sample(image_path=photos[key], layout=layout, image_id=0, split=key) for key in photos],
        {"cat": 1},
    )
    assert {sample.split: sample.image_path for sample in data.read()} == photos
    assert data.read().problems == []


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_reads_outlines_ids_and_fields(data):
    mask = Image.new("L", (100, 50))
    mask.paste(255, (10, 5, 30, 10))
    objects = [
        {"label": "cat", "mask": mask, "prompt": "a cat"},
        {"label": "cat", "polygon": [[0, 0], [1, 0], [0, 1]]},
    ]
    layout = Layout(size=(100, 50), prompt="two cats", background="a lawn", objects=objects)
    sample = Sample(image_path=data.photo("images/a.png"), layout=layout, image_id=77)
    write_coco(data.path / "a.json", [sample], {"cat": 17}, lambda position: {"sample": position})
    coco = COCO(data.path / "a.json")
    assert (coco.imgs[77]["file_name"], coco.imgs[77]["sample"]) == ("images/a.png", 0)
    assert [(key, item["category_id"], item["area"]) for key, item in coco.anns.items()] == [
        (1, 17, 100),
        (2, 17, 2500),
    ]
    assert np.array_equal(coco.annToMask(coco.anns[1]) * 255, mask)
    assert data.read()[0] == sample


def test_a_failure_leaves_the_old_file(data):
    path = data.text("a.json", "old")
    layout = Layout(size=(8, 8), objects=[{"label": "cta", "box": [0, 0, 1, 1]}])
    with pytest.raises(BoxpaintError, match="Did you mean 'cat'"):
        write_coco(path, [Sample(image_path=None, layout=layout, image_id=0)], {"cat": 1})
    assert [(file.name, file.read_text()) for file in data.path.iterdir()] == [("a.json", "old")]


def test_memory_does_not_grow_with_the_file(data):
    layout = Layout(size=(8, 8), objects=[{"label": "cat", "box": [0, 0, 1, 1]}] * 10)
    tracemalloc.start()
    write_coco_in(
        data.path, (Sample(image_path=None, layout=layout, image_id=i) for i in range(700)), {"cat": 1}
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (data.path / "annotations.json").stat().st_size / 2


@pytest.mark.parametrize(
    ("names", "used", "written"),
    [
        ("[unused, unused, cat, dog, cat]", [4, 3, 2], ["unused", "unused", "cat", "dog", "cat"]),
        ("{2: c, 1: b, 0: a}", [0, 2], ["a", "b", "c"]),
        ("{1: b, 3: d}", [3, 1], ["0", "b", "2", "d"]),
    ],
)
def test_class_ids_stay_those_of_the_source(data, tmp_path, names, used, written):
    data.text("data.yaml", f"names: {names}"), data.photo("images/a.png")
    data.text("labels/a.txt", "\n".join(f"{index} .{index + 1} .5 .1 .1" for index in used))
    dataset = pickle.loads(pickle.dumps(data.read()))
    write_yolo(tmp_path / "out", dataset, dataset.classes)
    assert np.loadtxt(tmp_path / "out/labels/a.txt")[:, 0].tolist() == used
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["names"] == written
    write_coco(tmp_path / "a.json", dataset, dataset.classes)
    coco = COCO(tmp_path / "a.json")
    assert [item["category_id"] for item in coco.anns.values()] == used
    assert [coco.cats[index]["name"] for index in used] == [written[index] for index in used]


def flags_in(file):
    tags = ("difficult", "truncated")
    return [[item.findtext(tag) for tag in tags] for item in ElementTree.parse(file).findall("object")]


def test_crowds_stay_crowds(data, tmp_path):
    runs = {"size": [50, 100], "counts": [2500, 2500]}
    data.coco("a.json", {"a.png": [{}, {"iscrowd": 1, "bbox": [50, 0, 50, 50], "segmentation": runs}]})
    dataset = data.read()
    assert len(dataset[0].layout.objects) == 1
    write_coco(tmp_path / "a.json", dataset, dataset.classes)
    assert [
        (item["iscrowd"], item["bbox"], item["area"]) for item in COCO(tmp_path / "a.json").anns.values()
    ] == [
        (0, [10, 10, 40, 20], 800),
        (1, [50, 0, 50, 50], 2500),
    ]
    write_voc(tmp_path, dataset, dataset.classes)
    assert flags_in(tmp_path / "Annotations/1.xml") == [["0", "0"], ["1", "0"]]


def test_difficult_and_truncated_survive_voc_and_coco(data, tmp_path):
    item = (
        "<object><name>cat</name><difficult>{}</difficult><truncated>{}</truncated>"
        "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>{}</xmax><ymax>9</ymax></bndbox></object>"
    )
    items = item.format(1, 0, 10) + item.format(0, 1, 20) + item.format(0, 0, 30)
    data.text("a.xml", f"<annotation>{items}</annotation>"), data.photo("a.png")
    write_coco(tmp_path / "a.json", data.read(), {"cat": 1})
    write_voc(tmp_path, read_dataset(tmp_path / "a.json"), {"cat": 1})
    assert flags_in(tmp_path / "Annotations/a.xml") == [["1", "0"], ["0", "1"], ["0", "0"]]
