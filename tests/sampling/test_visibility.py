"""Depth acts on every model, and only the objects that show are labelled."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO

import boxpaint
from boxpaint import BoxpaintError, Layout
from boxpaint.metrics.pictures import read_job
from boxpaint.models.folder import find_model
from boxpaint.sampling.plan import GenerationPlan
from boxpaint.sampling.record import read_record

WHITE, RED = {"label": "WBC", "box": [0.2, 0.2, 0.7, 0.7]}, {"label": "RBC", "box": [0.35, 0.35, 0.55, 0.55]}
REDS = [{"label": "RBC", "box": [x, 0.05, x + 0.23, 0.28]} for x in (0.05, 0.4, 0.7)]
SPECK = {"label": "Platelets", "box": [0.5, 0.8, 0.505, 0.805]}
WALL = {"label": "wall", "box": [0.1, 0.1, 0.9, 0.9]}
WINDOW = {"label": "window", "box": [0.4, 0.4, 0.6, 0.6]}
FRAME = [[0.1, 0.1], [0.9, 0.1], [0.9, 0.3], [0.3, 0.3], [0.3, 0.9], [0.1, 0.9]]


def labels(layout):
    return [item.label for item in layout.objects]


def shown(model, objects, **options):
    return labels(GenerationPlan([Layout(objects=objects)], options, find_model(model).spec).labels(0))


def green(result):
    return np.asarray(result.images[0], float)[..., 1]


@pytest.mark.parametrize(
    ("objects", "options", "expected"),
    [
        ([WALL, WINDOW], {}, ["wall", "window"]),
        ([WALL, WINDOW | {"z": -1}], {}, ["wall"]),
        ([WALL, WINDOW | {"z": -1}], {"preset": "paper"}, ["wall"]),
        ([WALL | {"z": 1, "polygon": FRAME}, WINDOW], {}, ["wall", "window"]),
        ([WALL | {"z": 1, "box": [0, 0, 0.55, 1]}, WINDOW], {}, ["wall", "window"]),
        ([WALL | {"z": 1, "box": [x, 0, x + 0.5, 1]} for x in (0, 0.5)] + [WINDOW], {}, ["wall", "wall"]),
        ([WALL, WALL | {"label": "door"}], {}, ["door"]),
        ([WALL, WALL | {"label": "door"}], {"overlap": "average"}, ["wall", "door"]),
    ],
)
def test_what_hides_an_object_from_a_text_model(objects, options, expected):
    assert shown("shapes", objects, **options) == expected


def test_a_wall_shows_between_the_windows_that_tile_it():
    tiles = [WINDOW | {"box": [x, y, x + 0.4, y + 0.4], "z": 1} for x in (0.1, 0.5) for y in (0.1, 0.5)]
    assert "wall" in shown("shapes", [WALL, *tiles])


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([WHITE, RED], ["WBC", "RBC"]),
        ([WHITE, WHITE | {"label": "RBC"}], ["WBC", "RBC"]),
        ([WHITE | {"z": 1}, RED], ["WBC"]),
        ([WHITE | {"z": 1}, RED | {"box": [0.2, 0.2, 0.35, 0.35]}], ["WBC", "RBC"]),
        ([*REDS, SPECK], ["RBC"] * 3),
        ([*REDS, SPECK | {"box": [0.5, 0.8, 0.58, 0.88]}], ["RBC"] * 3 + ["Platelets"]),
        ([*REDS, RED | {"box": [0, 0.5, 0.02, 0.62]}], ["RBC"] * 4),
    ],
)
def test_what_a_trained_model_shows(objects, expected):
    assert shown("cells", objects) == expected


@pytest.mark.filterwarnings("ignore:Too small")
def test_a_platelet_is_labelled_at_a_size_that_cells_draws_and_not_at_one_that_it_does_not(cells):
    for side, drawn in ((6, False), (12, True)):
        result = cells(
            {"objects": [*REDS, SPECK | {"box": [0.5, 0.75, 0.5 + side / 128, 0.75 + side / 128]}]}
        )
        contrast = np.ptp(green(result)[90:114, 58:82])
        assert (contrast > 40) == ("Platelets" in labels(result.layouts[0])) == drawn


@pytest.mark.filterwarnings("ignore:Hidden")
@pytest.mark.parametrize("left", [0.35, 0.5])
def test_z_decides_which_of_two_boxes_a_trained_model_shows(cells, left):
    red, x = RED | {"box": [left, 0.33, left + 0.26, 0.59]}, round(128 * left)
    white_alone, red_alone, in_front, behind = (
        green(cells({"objects": objects}))[52:66, x + 6 : x + 17].mean()
        for objects in ([WHITE], [red], [WHITE, red | {"z": 1}], [WHITE | {"z": 1}, red])
    )
    assert abs(in_front - red_alone) < abs(in_front - white_alone)
    assert abs(behind - white_alone) < abs(behind - red_alone)


def test_a_z_that_orders_no_overlap_leaves_the_picture_as_it_is(cells):
    raised = [item | {"z": z} for z, item in enumerate(REDS)]
    assert np.array_equal(green(cells({"objects": raised})), green(cells({"objects": REDS})))


def test_z_without_layers_is_refused(cells):
    with pytest.raises(BoxpaintError, match=r"""objects\[1\] \('RBC'\): its "z" acts through layers"""):
        cells({"objects": [WHITE, RED | {"z": 1}]}, layered=0)


def test_a_hidden_object_is_not_drawn_anywhere_else():
    shapes = boxpaint.load("shapes", device="cpu")
    square = {"label": "red square", "box": [0.1, 0.1, 0.8, 0.8], "z": 5}
    with pytest.warns(UserWarning, match="Hidden behind other objects, and so not labelled: blue circle 1"):
        result = shapes({"objects": [square, WINDOW | {"label": "blue circle"}]}, steps=4)
    assert labels(result.layouts[0]) == ["red square"] and result.unlabelled[0][0].reason == "hidden"
    assert np.array_equal(green(result), green(shapes({"objects": [square]}, steps=4)))


def test_generate_says_what_it_does_not_label_and_eval_still_asks_for_it(run_cli, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"objects": [WHITE | {"z": 1}, RED, *REDS, SPECK]}))
    status, _, errors = run_cli(
        "generate", tmp_path / "a.json", "-n", 2, "--steps", 2, "-o", tmp_path / "out"
    )
    assert status == 0 and "not labelled: RBC 2." in errors and "not labelled: Platelets 2." in errors
    assert len(COCO(tmp_path / "out/annotations.json").imgToAnns[1]) == 4
    assert len(read_record(tmp_path / "out/images/000001.png")["layout"]["objects"]) == 4
    assert read_job(tmp_path / "out").pictures.objects == 12


def test_an_edit_unlabels_what_it_hides_or_cannot_draw_and_nothing_else(cells, run_cli, tmp_path):
    cells({"objects": [RED, *REDS]}, steps=2).save(picture := tmp_path / "a.png")
    old_speck = SPECK | {"box": [0.9, 0.9, 0.905, 0.905]}
    source, target = [RED, *REDS, old_speck], [RED, *REDS, old_speck, SPECK, WHITE | {"z": 1}]
    for name, objects in {"from": source, "to": target}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"objects": objects}))
    files = "--from", tmp_path / "from.json", "--to", tmp_path / "to.json", "-o", tmp_path / "b.png"
    status, _, errors = run_cli("edit", picture, *files)
    assert status == 0 and "not labelled: RBC 1." in errors and "not labelled: Platelets 1." in errors
    boxes = [item["box"] for item in read_record(tmp_path / "b.png")["layout"]["objects"]]
    assert boxes == [item["box"] for item in (*REDS, old_speck, WHITE)]


@pytest.mark.parametrize("into_photos", [False, True])
def test_synth_labels_no_new_object_that_is_too_small(cells, tmp_path, into_photos):
    (data := tmp_path / "data").mkdir()
    rows = [f"0 {x} 0.2 0.23 0.23" for x in (0.15, 0.5, 0.85)] + [
        f"1 0.{x} 0.8 0.005 0.005" for x in (3, 5, 7)
    ]
    (data / "classes.txt").write_text("RBC\nPlatelets\n")
    for index, image in enumerate(cells({"objects": REDS}, n=3, steps=2).images):
        image.save(data / f"{index}.png")
        (data / f"{index}.txt").write_text("\n".join(rows))
    summary = boxpaint.synthesize(
        data, tmp_path / "out", model="cells", n=3, steps=2, into_photos=into_photos
    )
    assert summary.objects.get("Platelets", 0) == (9 if into_photos else 0)
    assert any("Too small for the model to draw" in note for note in summary.notes)
