"""A CUDA GPU gives the CPU's results. Run with `make gpu`."""

from pathlib import Path

import numpy as np
import pytest
import seeded
import torch
from pipelines import FAMILIES, tiny
from torch.testing import assert_close
from toy import TINY, checkpoint, write_feature_network

import boxpaint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
EXAMPLES = Path(__file__).parents[1] / "examples"


def difference(first, second):
    """The mean over the pixels, in grey levels."""
    return np.abs(np.array(first.images, int) - np.array(second.images, int)).mean()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 0.5), ("float16", 1), ("bfloat16", 4)])
@pytest.mark.parametrize("model", ["cells", "cells-fast", "shapes"])
def test_bundled_models_draw_the_cpus_picture(model, dtype, tolerance):
    layout = boxpaint.Layout.read(EXAMPLES / f"{model.removesuffix('-fast')}.json")
    on_cpu, on_gpu = boxpaint.load(model, device="cpu"), boxpaint.load(model, device="cuda", dtype=dtype)
    assert difference(on_gpu(layout, n=2), on_cpu(layout, n=2)) < tolerance


def test_an_edit_is_the_cpus(cells):
    picture = cells(boxpaint.Layout.read(EXAMPLES / "cells.json")).images[0]
    target, on_gpu = (
        boxpaint.Layout.read(EXAMPLES / "cells-edited.json"),
        boxpaint.load("cells", device="cuda"),
    )
    assert difference(on_gpu.edit(picture, target=target), cells.edit(picture, target=target)) < 0.5


def test_the_authors_network_gives_the_reference_output(tiny_folder):
    pipe = boxpaint.load(tiny_folder, device="cuda")
    output = pipe.predict(
        seeded.normal("x", (1, 3, 16, 16)), seeded.TIME, seeded.layout_for(pipe.config.classes)
    )
    # Convolutions on a GPU round to TF32.
    assert_close(output.cpu(), seeded.outputs("tiny")["output"], atol=1e-2, rtol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_text_family_draws_the_cpus_layers(family):
    layout = {"objects": [{"label": "red circle", "box": [0.1, 0.1, 0.6, 0.6]}]}
    on_cpu, on_gpu = (boxpaint.load(tiny(family), device=name, dtype="float32") for name in ("cpu", "cuda"))
    assert difference(on_gpu(layout, steps=3), on_cpu(layout, steps=3)) < 1


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_training_learns_resumes_and_distils(toy_data, tmp_path, dtype):
    losses = {"feature_networks": [write_feature_network(tmp_path / "features")], "start_step": 50}
    config = TINY | {"losses": losses, "optimisation": {"batch_size": 16, "learning_rate": 5e-3}}
    options = {"device": "cuda", "dtype": dtype, "workers": 2}
    for steps in (60, 120):
        boxpaint.train(toy_data, tmp_path / "run", steps=steps, config=config, **options)
    boxpaint.distill(tmp_path / "run", toy_data, tmp_path / "student", steps=3, **options)
    assert all(weight.isfinite().all() for weight in checkpoint(tmp_path / "run")["network"].values())
    for name in ("run", "student"):
        pipe = boxpaint.load(tmp_path / name, device="cpu")
        red, _, blue = (
            pipe({"objects": [{"label": "red", "box": [0.5, 0, 1, 0.5]}]}).images[0].getpixel((12, 4))
        )
        assert red > blue + 100
