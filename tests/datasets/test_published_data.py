from collections import Counter

import numpy as np
import pytest
from pycocotools.coco import COCO

from boxpaint import BoxpaintError
from boxpaint.datasets import read_dataset
from boxpaint.datasets.coco_names import COCO_STUFF_NAMES
from boxpaint.datasets.summary import summarise

EXPORTS = (
    "coco_format_v1 coco_format_v2 cvat_format imagenet_format labelme_format pascalvoc_format yolo_format"
)


@pytest.mark.parametrize("export", EXPORTS.split())
def test_every_export_gives_the_boxes_that_pycocotools_reads(real, export):
    folder = real / "five_formats"
    coco = COCO(folder / "gts/coco_format_v1/instances_default.json")
    ids = {image["file_name"]: image_id for image_id, image in coco.imgs.items()}
    dataset = read_dataset(folder / "gts" / export, images=folder / "images")
    assert (len(dataset), sum(len(sample.layout.objects) for sample in dataset)) == (100, 273)
    assert dataset.problems == []
    for sample in dataset:
        expected = coco.imgToAnns[ids[sample.image_path.name]]
        assert len(expected) == len(sample.layout.objects)
        for annotation in expected:
            x, y, w, h = annotation["bbox"]
            label = coco.cats[annotation["category_id"]]["name"]
            boxes = [
                np.multiply(item.box, sample.layout.size * 2)
                for item in sample.layout.objects
                if item.label == label
            ]
            assert min(abs(box - (x, y, x + w, y + h)).max() for box in boxes) < 0.01
    assert len(read_dataset(folder / "gts" / export)) == 100


@pytest.mark.parametrize(
    ("folder", "protocol", "expected"),
    [
        # 38 of its rows repeat another row of their file.
        ("txl_pbc", None, {"classes": {"WBC": 1515 - 5, "RBC": 24271 - 33, "Platelets": 851}}),
        ("txl_pbc", None, {"splits": {"train": 1008, "val": 288, "test": 144}}),
        # One box is there twice.
        ("chess_voc", None, {"photos": 260, "objects": 2494 - 1, "splits": {"train": 202, "val": 58}}),
        ("chess_coco", None, {"photos": 29, "objects": 376, "images_without_objects": 1}),
        # 11 and 5 of the instances are crowds.
        ("coco_stuff", None, {"photos": 100, "objects": 742 + 667 - 11}),
        ("coco_captions", None, {"objects": 382 - 5, "captions": 250, "images_without_objects": 2}),
        # The counts of the authors' code.
        ("coco_stuff", "coco-stuff", {"images": 65, "objects": 363}),
        ("coco_stuff", "coco-stuff-crowds", {"images": 64, "objects": 358}),
    ],
)
def test_counts(real, folder, protocol, expected):
    summary = summarise(read_dataset(real / folder, protocol=protocol))
    assert {key: summary[key] for key in expected} == expected


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["instances", "stuff"])
def test_masks_and_names_equal_those_of_pycocotools(real, name):
    path = real / f"coco_stuff/annotations/{name}_val2017.json"
    coco, compared = COCO(path), Counter()
    assert all(COCO_STUFF_NAMES[key] == category["name"] for key, category in coco.cats.items())
    for sample in read_dataset(path)[:25]:
        annotations = [item for item in coco.imgToAnns[sample.image_id] if not item["iscrowd"]]
        for item, annotation in zip(sample.layout.objects, annotations, strict=True):
            if item.mask:
                assert ((np.asarray(item.mask.decode()) > 0) != coco.annToMask(annotation)).sum() <= 20 * (
                    name == "instances"
                )
                compared["mask"] += 1
    assert compared["mask"] > 5


def test_a_folder_of_several_exports_names_them(real):
    with pytest.raises(BoxpaintError, match=r"(?s)several formats.*instances_v2\.json.*yolo_format"):
        read_dataset(real / "five_formats")
