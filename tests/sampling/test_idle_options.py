"""An option either changes the picture or is refused by name."""

import json

import pipelines
import pytest
from toy import write_toy_data

import boxpaint
from boxpaint import BoxpaintError

BOX = {"label": "WBC", "box": [0.2, 0.2, 0.7, 0.7]}
OUTLINE = {"label": "WBC", "polygon": [[0.2, 0.2], [0.8, 0.2], [0.2, 0.8]]}
LEFT = {"label": "red square", "box": [0, 0, 0.3, 0.3]}
NEAR, FAR = ({"label": "blue circle", "box": [at, at, at + 0.35, at + 0.35]} for at in (0.1, 0.6))


@pytest.fixture(scope="module")
def models(cells):
    return {"cells": cells, "shapes": boxpaint.load("shapes", device="cpu")}


@pytest.fixture
def smears(tmp_path):
    data = write_toy_data(tmp_path / "data", photos=2)
    (data / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [WBC, RBC]\n")
    return data


# The model, the objects, the other options, the option in question, and whether it can act.
CASES = [
    ("cells", [BOX], {"steps": 2}, {"guidance": 20}, False),
    ("cells", [BOX], {"steps": 3}, {"guidance": 20}, True),
    ("cells", [BOX], {"steps": 3, "sampler": "dpm-solver"}, {"guidance": 20}, True),
    ("cells", [BOX], {"steps": 2, "preset": "paper"}, {"guidance": 20}, True),
    ("cells", [BOX], {}, {"vector": "contrast"}, False),
    ("cells", [BOX], {}, {"layered": 0.5}, False),
    ("cells", [BOX], {}, {"overlap": "average"}, False),
    ("cells", [OUTLINE], {}, {"vector": "contrast"}, True),
    ("cells", [OUTLINE], {}, {"layered": 0.5}, True),
    ("cells", [OUTLINE], {}, {"strength": 50}, False),
    ("cells", [OUTLINE], {"vector": "contrast"}, {"strength": 2}, True),
    ("shapes", [LEFT], {"guidance": 1}, {"negative": "sand"}, False),
    ("shapes", [LEFT], {}, {"negative": "sand"}, True),
    ("shapes", [LEFT], {"layered": 0}, {"strength": 2}, False),
    ("shapes", [LEFT], {"vector": "none"}, {"strength": 2}, False),
    ("shapes", [LEFT | {"strength": 1}], {}, {"strength": 2}, False),
    ("shapes", [LEFT | {"color": "red", "strength": 1}], {}, {"vector": "dynamic"}, False),
    ("shapes", [], {}, {"layered": 0.2}, False),
    ("shapes", [LEFT, FAR], {}, {"overlap": "average"}, False),
    ("shapes", [LEFT, NEAR], {}, {"overlap": "average"}, True),
    ("shapes", [LEFT, NEAR | {"z": 1}], {}, {"overlap": "average"}, False),
]


@pytest.mark.parametrize(("model", "objects", "others", "option", "acts"), CASES)
def test_an_option_is_refused_if_and_only_if_it_changes_nothing(
    models, model, objects, others, option, acts, monkeypatch
):
    def draw(**more):
        return models[model]({"objects": objects}, **{"steps": 3} | others | more).images[0].tobytes()

    if not acts:
        with pytest.raises(BoxpaintError, match=f"--{next(iter(option))} would change nothing"):
            draw(**option)
        monkeypatch.setattr("boxpaint.pipeline.refuse_idle_options", lambda *_: None)
    assert (draw(**option) != draw()) == acts


def test_defaults_and_switching_off_pass_and_one_layout_is_enough(cells):
    settings = cells.config.layering.model_dump(exclude={"as_published"})
    assert cells({"objects": [BOX]}, steps=2, guidance=cells.config.sampling.guidance, **settings).images
    assert cells({"objects": [BOX]}, steps=2, guidance=1, layered=0).images
    assert len(cells([{"objects": [BOX]}, {"objects": [OUTLINE]}], steps=2, vector="contrast").images) == 2


def test_flux_schnell_takes_no_guidance():
    with pytest.raises(BoxpaintError, match="--guidance would change nothing"):
        boxpaint.load(pipelines.tiny("schnell"))({"objects": []}, guidance=3)


@pytest.mark.parametrize("key", [{"color": "red"}, {"strength": 2}])
def test_an_objects_vision_guidance_needs_a_vector(cells, key):
    with pytest.raises(BoxpaintError, match=f'"{next(iter(key))}" is for vision guidance'):
        cells({"objects": [BOX | key]})


def test_an_edit_refuses_a_given_option_but_not_one_from_the_picture(cells):
    (picture,) = cells({"objects": [OUTLINE]}, steps=3, vector="contrast").images
    assert cells.edit(picture, target={"objects": [BOX]}).images
    with pytest.raises(BoxpaintError, match="--layered would change nothing"):
        cells.edit(picture, target={"objects": [BOX]}, layered=0.5)


@pytest.mark.parametrize(
    ("command", "options", "named"),
    [
        ("generate", ("--steps", 2, "--guidance", 20), "--guidance"),
        ("generate", ("--vector", "contrast", "--strength", 50), "--vector"),
        ("generate", ("--vocab", "vocab.json"), "--vocab"),
        ("synth", ("--steps", 2, "--guidance", 20), "--guidance"),
        ("synth", ("--detector-steps", 5), "--detector-steps"),
        ("synth", ("--detector", "shapes", "--detector-steps", 5), "--detector-steps"),
    ],
)
def test_commands_refuse_before_they_write(run_cli, smears, tmp_path, command, options, named):
    source = smears
    if command == "generate":
        (source := tmp_path / "a.json").write_text(json.dumps({"objects": [BOX]}))
    status, _, errors = run_cli(command, source, "-m", "cells", "-n", 1, "-o", tmp_path / "out", *options)
    assert status == 2 and f"Error: {named} " in errors and not (tmp_path / "out").exists()


@pytest.mark.parametrize("option", [{"only": 0}, {"save_layers": True}, {"vector": "contrast"}])
def test_synthesize_refuses_options_of_generate_that_it_cannot_use(smears, tmp_path, option):
    with pytest.raises(BoxpaintError, match=next(iter(option))):
        boxpaint.synthesize(smears, tmp_path / "out", model="cells", n=1, **option)
