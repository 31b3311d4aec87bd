"""Time and memory at the size of Stable Diffusion 1.5: random weights, and the real autoencoder.

python benchmarks/full_size.py
"""

import argparse
import resource
import time

import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

import boxpaint
from boxpaint.models.folder import BUNDLED

OBJECTS = [{"label": "dog", "box": [0.1, 0.3, 0.6, 0.9]}, {"label": "ball", "box": [0.65, 0.7, 0.85, 0.9]}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2)
    arguments = parser.parse_args()

    text = CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12)
    pipeline = StableDiffusionPipeline(
        AutoencoderKL.from_pretrained("stabilityai/sd-vae-ft-ema"),
        CLIPTextModel(text).eval(),
        CLIPTokenizer.from_pretrained(BUNDLED / "shapes" / "tokenizer", model_max_length=77),
        UNet2DConditionModel(sample_size=64, cross_attention_dim=768).eval(),
        DDIMScheduler.from_pretrained(BUNDLED / "shapes" / "scheduler"),
        None,
        None,
        requires_safety_checker=False,
    )
    passes, on_gpu = [], torch.cuda.is_available()
    pipeline.unet.register_forward_pre_hook(lambda unet, given: passes.append(len(given[0])))
    pipe = boxpaint.load(pipeline, **({"device": "cuda", "dtype": "float16"} if on_gpu else {}))
    started = time.perf_counter()
    (image,) = pipe({"objects": OBJECTS}, steps=arguments.steps).images
    seconds = time.perf_counter() - started
    peak = (
        torch.cuda.max_memory_allocated()
        if on_gpu
        else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    )
    print(f"UNet of {pipeline.unet.num_parameters():,} parameters, {image.width}x{image.height} px")
    print(f"{arguments.steps} steps, {sum(passes)} passes: {seconds:.0f} s, {peak / 2**30:.1f} GiB at most")


if __name__ == "__main__":
    main()
