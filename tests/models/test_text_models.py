"""diffusers' own pipelines are the reference."""

import diffusers
import numpy as np
import pytest
import torch
from pipelines import FAMILIES, tiny

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.models.text.model import phrase_tokens

PROMPT = "a red circle on grass"
EMPTY = {"size": (24, 16), "prompt": PROMPT, "objects": []}
SCENE = EMPTY | {"objects": [{"label": "red circle", "box": [0.1, 0.2, 0.6, 0.7]}]}
NOISE = torch.randn(1, 4, 8, 12, generator=torch.Generator().manual_seed(1))


def stock(pipeline, steps=4, guidance=3.0, **options):
    flux = isinstance(pipeline, diffusers.FluxPipeline)
    latents = pipeline._pack_latents(NOISE, *NOISE.shape) if flux else NOISE
    return pipeline(
        PROMPT,
        width=24,
        height=16,
        latents=latents,
        num_inference_steps=steps,
        guidance_scale=guidance,
        **options,
    ).images[0]


def ours(pipeline, layout=EMPTY, **options):
    settings = {"noise": NOISE, "sampler": "ddim", "steps": 4, "guidance": 3} | options
    return boxpaint.load(pipeline)(layout, **settings).images[0]


def distance(image, other):
    return np.abs(np.asarray(image, int) - np.asarray(other, int)).max()


@pytest.mark.parametrize("family", FAMILIES)
def test_no_objects_gives_the_stock_picture_and_an_object_changes_it(family):
    pipeline, guidance = tiny(family), 0 if family == "schnell" else 3
    expected = stock(pipeline)
    assert distance(ours(pipeline, guidance=guidance), expected) <= 1
    assert distance(ours(pipeline, SCENE, guidance=guidance), expected) > 10
    assert distance(ours(pipeline, EMPTY | {"prompt": "sand"}, guidance=guidance), expected) > 1
    assert distance(stock(pipeline), expected) == 0


@pytest.mark.parametrize("family", ["sd", "sd2", "sdxl"])
def test_multistep_is_diffusers_dpm_solver_multistep(family):
    pipeline = tiny(family)
    drawn = ours(pipeline, sampler="multistep", steps=6)
    pipeline.scheduler = diffusers.DPMSolverMultistepScheduler.from_config(pipeline.scheduler.config)
    assert distance(drawn, stock(pipeline, 6)) <= 1


@pytest.mark.parametrize("family", ["sd", "sdxl", "sd3"])
def test_negative_prompt_and_no_guidance(family):
    pipeline = tiny(family)
    assert distance(ours(pipeline, negative="night"), stock(pipeline, negative_prompt="night")) <= 1
    assert distance(ours(pipeline, guidance=0), stock(pipeline, guidance=0)) <= 1


@pytest.mark.parametrize("family", ["sd", "sd3"])
def test_the_other_solvers_run(family):
    pipeline = tiny(family)
    pictures = [ours(pipeline, SCENE, sampler=name) for name in ("dpm-solver", "ancestral", "multistep")]
    assert len({picture.tobytes() for picture in pictures}) == 3


@pytest.mark.parametrize("family", ["sd", "sdxl"])
def test_paper_preset_reads_attention_and_leaves_no_hook(family):
    pipeline = tiny(family)
    dynamic, plain = (ours(pipeline, SCENE, preset="paper", strength=strength) for strength in (1, 0))
    assert distance(dynamic, plain) > 1
    assert not any(layer._forward_pre_hooks for layer in pipeline.unet.modules())


def test_attention_is_the_unets_own():
    pipeline = tiny("sd")
    model, seen = boxpaint.load(pipeline).model, []
    pipeline.unet.set_default_attn_processor()
    layer_names = [f"down_blocks.{block}.attentions.0.transformer_blocks.0.attn2" for block in range(2)]
    for layer in map(pipeline.unet.get_submodule, layer_names):
        layer.get_attention_scores = lambda *given, real=layer.get_attention_scores: (
            seen.append(real(*given)) or seen[-1]
        )
    level = model.schedule("ddim", (12, 8)).levels(4)[0]
    with torch.no_grad():
        found = model.attention(NOISE[0], level, PROMPT, "Red Circle")
    fine, coarse = (scores[..., 2:4].mean((0, 2)) for scores in seen)
    enlarged = torch.nn.functional.interpolate(coarse.view(1, 1, 4, 6), (8, 12), mode="bilinear")[0, 0]
    torch.testing.assert_close(found, (fine.view(8, 12) + enlarged) / 2)
    assert phrase_tokens(pipeline.tokenizer, "a red circle", "ball") == [1, 2, 3]


@pytest.mark.parametrize(
    ("family", "layout", "options", "message"),
    [
        ("sd3", SCENE, {"preset": "paper"}, "dynamic vector.*Give --vector"),
        ("flux", SCENE, {"negative": "blur"}, "FLUX.1 takes no negative prompt"),
        ("sd", EMPTY | {"prompt": "red " * 40}, {}, "prompt is 42 tokens long.*takes 32"),
        ("sd3", EMPTY | {"prompt": "a " * 200}, {}, "takes 256"),
        ("sd", SCENE, {"negative": "red " * 40}, "the negative prompt is 42"),
        ("sd", {"objects": [{"label": "red " * 40, "box": [0, 0, 1, 1]}]}, {}, r"objects\[0\].*43 tokens"),
        ("sd", SCENE, {"vector": "constant"}, r"objects\[0\].*color"),
        ("sd", {"objects": [{"label": "ant", "box": [0, 0, 0.1, 0.1]}]}, {}, r"'ant'.*one latent cell"),
        ("sd", SCENE, {"vector": "contrst"}, "vector.*contrast"),
        ("sd", SCENE, {"layered": 30}, "layered.*less than or equal to 1"),
    ],
)
def test_what_would_go_unheeded_is_refused(family, layout, options, message):
    with pytest.raises(BoxpaintError, match=message):
        ours(tiny(family), layout, **options)


def test_other_families_are_named():
    other = diffusers.DDPMPipeline(tiny("sd").unet, diffusers.DDPMScheduler())
    with pytest.raises(BoxpaintError, match="is a DDPMPipeline, which boxpaint cannot run"):
        boxpaint.load(other)
    with pytest.raises(BoxpaintError, match="inpainting"):
        boxpaint.load(tiny("sd", in_channels=9))


def test_half_precision_decodes_in_float32_and_leaves_the_pipeline_as_it_was():
    full, pipeline, seen = ours(tiny("sd2")), tiny("sd2").to(torch.float16), []
    pipeline.vae.decoder.register_forward_hook(lambda layer, given, output: seen.append(output.dtype))
    assert distance(ours(pipeline), full) <= 8
    assert seen == [torch.float32] and pipeline.vae.dtype == torch.float16


def test_the_batch_size_bounds_each_pass_and_changes_nothing():
    pipeline, sizes = tiny("sd"), []
    pipeline.unet.register_forward_pre_hook(lambda layer, given: sizes.append(len(given[0])))
    objects = [{"label": "red circle", "box": [x / 7, 0.2, (x + 1) / 7, 0.8]} for x in range(7)]
    layouts, pipe = (
        [{"objects": objects}, EMPTY | {"size": None}, {"objects": objects[:1]}],
        boxpaint.load(pipeline),
    )
    small = pipe(layouts, steps=3, batch_size=2).images
    assert max(sizes) == 2
    assert max(map(distance, small, pipe(layouts, steps=3, batch_size=16).images)) <= 1
