"""Text-to-image models from folders and single files, with their extras, and their safety checkers."""

import json

import numpy as np
import pytest
import torch
import transformers
from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker
from peft import LoraConfig, get_peft_model_state_dict
from PIL import Image
from pipelines import tiny, vae
from safetensors.torch import save_file
from single_files import save_single_file

import boxpaint
from boxpaint import BoxpaintError, Layout
from boxpaint.models import folder as model_folder

SCENE = {"objects": [{"label": "red circle", "box": [0.1, 0.2, 0.6, 0.7]}], "size": (16, 16)}


def picture(model, **loading):
    return np.asarray(boxpaint.load(model, **loading)(SCENE, steps=2).images[0], int)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    tiny("sd").save_pretrained(path := tmp_path_factory.mktemp("models") / "sd")
    return path


@pytest.mark.parametrize("family", ["sd", "sdxl", "sd3", "flux"])
def test_a_folder_is_the_loaded_pipeline_also_when_offloaded(family, tmp_path):
    pipeline = tiny(family)
    pipeline.save_pretrained(tmp_path, variant="fp16" if family == "sdxl" else None)
    noise = torch.randn(1, 4, 8, 8, generator=torch.Generator().manual_seed(0))
    saved, loaded = boxpaint.load(tmp_path, offload=True), boxpaint.load(pipeline)
    assert saved.digest == loaded.digest
    assert hasattr(saved.model.network, "_hf_hook")
    first, second = (np.asarray(pipe(SCENE, steps=2, noise=noise).images[0], int) for pipe in (saved, loaded))
    assert np.abs(first - second).max() <= 1


def test_a_hugging_face_id(folder, monkeypatch):
    asked = []
    monkeypatch.setattr(model_folder, "_download", lambda repository: folder)
    monkeypatch.setattr(
        "diffusers.DiffusionPipeline.download", lambda name, **options: asked.append(name) or str(folder)
    )
    assert (picture("someone/model") == picture(folder)).all()
    assert asked == ["someone/model"]


def test_a_lora_is_diffusers_own_at_its_scale(folder, tmp_path):
    pipeline = tiny("sd")
    pipeline.unet.add_adapter(LoraConfig(r=2, lora_alpha=2, target_modules=["to_v"], init_lora_weights=False))
    pipeline.save_lora_weights(tmp_path, get_peft_model_state_dict(pipeline.unet))
    file, plain = tmp_path / "pytorch_lora_weights.safetensors", picture(folder)
    assert np.abs(picture(folder, lora=file) - picture(pipeline)).max() <= 1
    assert np.abs(picture(folder, lora=file) - plain).max() > 5
    assert (picture(folder, lora=[f"{file}:0"]) == plain).all()
    assert np.abs(picture(folder, lora=[f"{file}:0.5", f"{tmp_path}:0.5"]) - picture(pipeline)).max() <= 1

    save_file({"transformer.x.lora_A.weight": torch.zeros(2, 2)}, other := tmp_path / "other.safetensors")
    with pytest.raises(BoxpaintError, match="has no weights for this model"):
        boxpaint.load(folder, lora=other)
    with pytest.raises(BoxpaintError, match="does not exist"):
        boxpaint.load(folder, lora="mistyped.safetensors")
    with pytest.raises(BoxpaintError, match="If it is a LoRA, give it to --lora"):
        boxpaint.load(file)


def test_another_autoencoder(folder, tmp_path):
    pipeline = tiny("sd")
    pipeline.vae = vae()
    pipeline.vae.save_pretrained(tmp_path / "fits")
    vae(latent_channels=8).save_pretrained(tmp_path / "wider")
    assert np.abs(picture(folder, vae=tmp_path / "fits") - picture(pipeline)).max() <= 1
    with pytest.raises(BoxpaintError, match="another shape"):
        boxpaint.load(folder, vae=tmp_path / "wider")
    with pytest.raises(BoxpaintError, match="--vae is for text-to-image models"):
        boxpaint.load("cells", vae=tmp_path / "fits")


def test_a_single_file(folder, tmp_path):
    pipeline = tiny("sd")
    for part in (pipeline.unet, pipeline.vae, pipeline.text_encoder):
        for weight in part.parameters():
            weight.data += 0.05 * torch.randn_like(weight)
    save_single_file(pipeline, file := tmp_path / "tuned.safetensors")
    assert np.abs(picture(file, base=folder) - picture(pipeline)).max() <= 1
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(BoxpaintError, match="cut short"):
        boxpaint.load(file)


@pytest.mark.parametrize("family", ["sd3", "flux"])
def test_a_transformer_in_a_single_file(family, tmp_path):
    pipeline = tiny(family)
    pipeline.save_pretrained(tmp_path / "base")
    pipeline.transformer.proj_out.weight.data *= 2
    save_file(pipeline.transformer.state_dict(), file := tmp_path / "tuned.safetensors")
    loaded = boxpaint.load(file, base=tmp_path / "base", dtype="bfloat16")
    assert loaded.digest == boxpaint.load(pipeline.to(torch.bfloat16)).digest
    with pytest.raises(BoxpaintError, match="--base"):
        boxpaint.load(file)


def test_blocked_pictures_are_black_counted_and_unlabelled(run_cli, tmp_path):
    pipeline = tiny("sd")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    vision = sizes | {"image_size": 16, "patch_size": 8}
    checker = StableDiffusionSafetyChecker(transformers.CLIPConfig(text_config=sizes, vision_config=vision))
    # No similarity is below this threshold.
    checker.concept_embeds_weights.fill_(-2)
    extractor = transformers.CLIPImageProcessor(size=16, crop_size=16)
    pipeline.register_modules(safety_checker=checker, feature_extractor=extractor)
    result = boxpaint.load(pipeline)(SCENE, steps=1, save_layers=True)
    assert (result.blocked, result.layers, result.layouts[0].objects) == ([True], [None], ())

    pipeline.save_pretrained(tmp_path / "model")
    Layout(**SCENE).write(tmp_path / "scene.json")
    out = tmp_path / "out"
    _, _, said = run_cli(
        "generate", tmp_path / "scene.json", "-m", tmp_path / "model", "-n", 2, "--steps", 1, "-o", out
    )
    assert "blocked 2 of the pictures" in said
    assert Image.open(out / "images" / "000001.png").getbbox() is None
    labels = json.loads((out / "annotations.json").read_text())
    assert labels["images"] == labels["annotations"] == []

    checker.concept_embeds_weights.fill_(2)
    passed = boxpaint.load(pipeline)(SCENE, steps=1)
    assert passed.blocked == [False] and passed.images[0].getbbox()
