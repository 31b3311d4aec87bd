"""An edit draws with the settings that its picture carries."""

import json

import numpy as np
import pytest

import boxpaint
from boxpaint import BoxpaintError, Layout
from boxpaint.editing.plan import plan_edit
from boxpaint.sampling.record import KEY

WHITE, RED = {"label": "WBC", "box": (0.1, 0.1, 0.5, 0.5)}, {"label": "RBC", "box": (0.6, 0.6, 0.85, 0.85)}
SOURCE, TARGET = Layout(objects=[WHITE]), Layout(objects=[WHITE, RED])


def record_of(result):
    return json.loads(result.images[0].info[KEY])


@pytest.mark.parametrize("preset", ["paper", None])
def test_an_edit_keeps_every_setting(cells, preset):
    first = cells(SOURCE, preset=preset, steps=3, seed=5)
    before, after = record_of(first)["settings"], record_of(cells.edit(first.images[0], target=TARGET))
    assert (before["guided_range"] is None) == (preset == "paper")
    assert after["settings"] == before | {"margin": 0.2}


def test_another_preset_keeps_the_seed(cells):
    picture = cells(SOURCE, steps=1, seed=5).images[0]
    plan = plan_edit(picture, None, TARGET, {"preset": "paper"}, cells.name, cells.config).generation
    assert (plan.options["seed"], plan.sampling.steps, plan.sampling.guided_range) == (5, 25, None)


def test_an_edit_keeps_the_negative_prompt():
    pipe, layout = boxpaint.load("shapes", device="cpu"), {"objects": [WHITE | {"label": "red circle"}]}
    picture = pipe(layout, steps=1, negative="blue square").images[0]
    assert record_of(pipe.edit(picture, target=layout))["layout"]["negative_prompt"] == "blue square"


@pytest.mark.parametrize("target", [TARGET, Layout(objects=[WHITE | {"box": (0.5, 0.5, 0.9, 0.9)}])])
def test_progress_reaches_the_end(cells, target):
    picture, shares = cells(SOURCE, sampler="dpm-solver", steps=4).images[0], []
    edit = plan_edit(picture, None, target, {}, cells.name, cells.config)
    list(cells.draw_edit(edit, "target", on_step=lambda share, _: shares.append(share)))
    assert shares == sorted(shares) and shares[-1] == 1


def test_an_array_is_edited_as_its_image_is(cells):
    picture = cells(SOURCE, steps=1).images[0]
    options = {"source": SOURCE, "target": TARGET, "steps": 1}
    first, second = (cells.edit(given, **options).images[0] for given in (picture, np.asarray(picture)))
    assert first.tobytes() == second.tobytes() != picture.tobytes()
    with pytest.raises(BoxpaintError, match="array of uint8"):
        cells.edit(np.asarray(picture) / 255, **options)
