# ruff: noqa: E501 (each table is easier to read on one line)
import json

import pytest

from boxpaint import BoxpaintError
from boxpaint.datasets import is_layout_file, read_dataset

CAT, DOG = ("cat", 10, 20, 50, 60), ("dog, big", 12.5, 0, 100, 100)


@pytest.mark.parametrize(
    "table",
    [
        'filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,100,50,cat,10,10,50,30\na.jpg,100,50,"dog, big",12.5,0,100,50',
        "\ufeffsep=;\r\nLabel;X Min;X Max;Y Min;Y Max;Image\r\ncat;10;50;10;30;a.jpg\r\n;;;;;\r\ndog, big;12,5;100;0;50;a.jpg",
        "image_path\tx0\ty0\tx1\ty1\tlabel\nC:\\x\\a.jpg\t10\t10\t50\t30\tcat\nC:\\x\\a.jpg\t12.5\t0\t100\t50\tdog, big\n",
        'images/a.jpg,10,10,50,30,cat\nimages/a.jpg,12.5,0,100,50,"dog, big"',
        'ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,.1,.5,.2,.6\na,"dog, big",.125,1,0,1',
        'file,class,x1,y1,x2,y2,width,height\na.jpg,cat,10,10,50,30,40,20\na.jpg,"dog, big",12.5,0,100,50,87.5,50',
    ],
    ids=["tensorflow", "spreadsheet", "tabs", "retinanet", "fractions", "sizes of boxes"],
)  # fmt: skip
def test_csv(data, table):
    data.text("labels.csv", table), data.photo("images/a.jpg")
    assert (data.read().format, data.boxes(), data.read(decode_photos=True).problems) == (
        "csv",
        [CAT, DOG],
        [],
    )


def test_csv_splits_and_photos_without_objects(data):
    header = "filename,class,xmin,ymin,xmax,ymax\n"
    data.text("train_labels.csv", header + "a.jpg,cat,10,10,50,30\nb.jpg,,,,,")
    data.text("test_labels.csv", header + "c.jpg,cat,10,10,50,30")
    for name in "abc":
        data.photo(f"{name}.jpg")
    assert [(sample.split, len(sample.layout.objects)) for sample in data.read()] == [
        ("train", 1),
        ("train", 0),
        ("test", 1),
    ]


def test_a_csv_beside_the_files_that_it_was_made_from(data):
    data.coco("a.json", {"a.jpg": [{}]}), data.photo("a.jpg")
    table = data.text("a.csv", "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,10,10,50,30")
    assert (data.read().format, read_dataset(table).format) == ("coco", "csv")
    assert "another format, not read" in data.read().problems[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,x,y,w,h,class\na.jpg,1,1,5,5,cat", "no header that names a file and a box's corners"),
        ("file,class,xmin,ymin,xmax,ymax\n\na.jpg,cat,1,1,5", "line 3: ymax is missing"),
        ("file,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,5,1,5,5", "line 2: there are more than 6 values"),
        ("file,class,xmin,ymin,xmax,ymax,angle\na.jpg,cat,1,1,5,5,30", "rotated"),
        ("file,class,xmin,ymin,xmax,ymax\na.jpg,é,1,1,5,5".encode("cp1252"), "not UTF-8"),
    ],
)
def test_csv_errors(data, table, message):
    data.text("a.csv", table), data.photo("a.jpg")
    with pytest.raises(BoxpaintError, match=message):
        data.read()


def metadata(data, objects, **more):
    data.photo("train/a.jpg")
    return data.text("train/metadata.jsonl", json.dumps({"file_name": "a.jpg", "objects": objects, **more}))


@pytest.mark.parametrize(
    ("objects", "classes"),
    [
        ({"bbox": [[10, 10, 40, 20]], "categories": [3]}, {"3": 3}),
        ({"bbox": [[10, 10, 40, 20]], "category": ["cat"], "id": [9]}, {"cat": 1}),
        ([{"bbox": [10, 10, 40, 20], "label": 0.0}], {"0": 0}),
    ],
)
def test_huggingface(data, objects, classes):
    file = metadata(data, objects, text="A cat.")
    dataset = data.read()
    assert (dataset.classes, dataset.splits, dataset.problems) == (classes, {"train": 1}, [])
    assert (data.boxes(), dataset[0].layout.prompt) == ([(*classes, *CAT[1:])], "A cat.")
    assert not is_layout_file(file)


def test_huggingface_names_come_from_the_card(data):
    file = metadata(data, {"bbox": [[10, 10, 40, 20]], "category": [1]})
    feature = "{name: category, dtype: {class_label: {names: {'0': dog, '1': cat}}}}"
    data.text(
        "README.md",
        f"---\ndataset_info:\n  features:\n  - name: objects\n    sequence: [{feature}]\n---\n# Pets",
    )
    assert (data.boxes(), read_dataset(file).classes) == ([CAT], {"dog": 0, "cat": 1})


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        (
            {"bbox": [[1, 1, 5, 5]], "category": [0, 1]},
            "line 1: the lists bbox and category differ in length",
        ),
        ({"boxes": [[1, 1, 5, 5]], "category": [0]}, "no 'bbox'"),
        ({"bbox": [[1, 1, 5, 5]]}, "has no class"),
        ({"bbox": [[1, 1, 5]], "category": [0]}, "length 4"),
        ({"bbox": [[0.1, 0.1, 0.5, 0.5]], "category": [0]}, r"metadata\.jsonl: .*fractions"),
    ],
)
def test_huggingface_errors(data, objects, message):
    metadata(data, objects)
    with pytest.raises(BoxpaintError, match=message):
        data.read()
