"""The example in docs/adding-a-model.md."""

import re
from pathlib import Path

import diffusers
import numpy as np
import pipelines
import pytest
import torch
import transformers

import boxpaint
from boxpaint.models.families import FAMILIES

PAGE = Path(__file__).parents[2] / "docs/adding-a-model.md"
SCENE = {"objects": [{"label": "dog", "box": [0.1, 0.1, 0.6, 0.6]}], "background": "a lawn"}


@pytest.fixture
def auraflow():
    torch.manual_seed(0)
    _, tokenizer = pipelines.t5()
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    encoder = transformers.UMT5EncoderModel(transformers.UMT5Config(vocab_size=len(tokenizer), **sizes))
    network = diffusers.AuraFlowTransformer2DModel(
        sample_size=8,
        num_mmdit_layers=1,
        num_single_dit_layers=1,
        attention_head_dim=8,
        num_attention_heads=2,
        joint_attention_dim=16,
        caption_projection_dim=16,
        pos_embed_max_size=64,
    )
    # With the usual small weights, the caption would hardly change the picture.
    for weight in network.parameters():
        weight.data *= 3
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=1.73)
    return diffusers.AuraFlowPipeline(tokenizer, encoder.eval(), pipelines.vae(), network.eval(), scheduler)


@pytest.fixture
def added_family():
    new_file, table_line = re.findall(r"```python\n(.*?)```.*?\n\+(.*?)\n", PAGE.read_text(), re.DOTALL)[0]
    exec(new_file, names := {})
    FAMILIES.extend(eval(f"[{table_line}]", names))
    yield
    FAMILIES.pop()


def test_the_family_is_unknown_without_the_example(auraflow):
    with pytest.raises(boxpaint.BoxpaintError, match="cannot run"):
        boxpaint.load(auraflow)


def test_it_draws_diffusers_own_picture(auraflow, added_family):
    noise = torch.randn(1, 4, 8, 8)
    theirs = auraflow("a dog", num_inference_steps=4, latents=noise, height=16, width=16).images[0]
    pipe = boxpaint.load(auraflow)
    ours, other = (
        np.asarray(pipe({"objects": [], "prompt": prompt}, steps=4, noise=noise).images[0], int)
        for prompt in ("a dog", "the quick brown fox jumps")
    )
    assert np.abs(ours - theirs).max() <= 1 < np.abs(other - theirs).max()


def test_the_commands_take_its_folder(auraflow, added_family, run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    auraflow.save_pretrained("model")
    boxpaint.Layout(**SCENE).write("dog.json")
    boxpaint.Layout(objects=[]).write("empty.json")
    assert "AuraFlow family" in run_cli("inspect", "model")[1]
    assert run_cli("generate", "dog.json", "-m", "model", "-o", "dog.png", "--steps", 2)[0] == 0
    status, _, errors = run_cli("edit", "dog.png", "--to", "empty.json", "-o", "empty.png")
    assert status == 0 and "1 removed" in errors
