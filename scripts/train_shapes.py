"""Trains the bundled `shapes`: a small Stable Diffusion pipeline that sees captions and no positions.

python scripts/train_shapes.py runs/shapes

The same command again resumes. The pipeline is written to the run's `model` folder.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from tokenizers.pre_tokenizers import ByteLevel
from torch import Tensor, nn
from torch.nn import functional
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from boxpaint import Layout
from boxpaint.cli.console import ProgressBar
from boxpaint.datasets import shapes
from boxpaint.files import replacing, write_whole
from boxpaint.layered.settings import LAYERING
from boxpaint.models.config import Sampling
from boxpaint.models.files import DEFAULTS_FILE, Defaults
from boxpaint.training.loop import Task, Trainer
from boxpaint.training.machine import set_up_machine
from boxpaint.training.optimisation import Budget, Optimisation

WORDS = [*shapes.COLORS, *shapes.OUTLINES, *shapes.GROUNDS, "and", "on", "in", "plain", "background"]
TOKENS, TEXT_WIDTH = 32, 64
FACTOR, CROP = 4, 32
SCENES = 20_000
# The shares of scenes with 0 to 4 objects.
COUNT_SHARES = 0.08, 0.42, 0.22, 0.15, 0.13
SAVE_STEPS = 200
# Chosen on the validation scenes. Few cells settle late, so the layers last longer than for a large model.
DEFAULTS = Defaults(
    sampling=Sampling(sampler="multistep", steps=12, guidance=2.5), layering=LAYERING.changed(layered=0.9)
)


def new_tokenizer() -> CLIPTokenizer:
    """CLIP's byte pairs, with one token for each word of the captions."""
    letters = sorted(ByteLevel.alphabet())
    # Each word grows from its last letter, so no merge can fire inside another word.
    merges = [(word[i - 1], f"{word[i:]}</w>") for word in WORDS for i in range(len(word) - 1, 0, -1)]
    merges = list(dict.fromkeys(merges))
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), *map("".join, merges)]
    vocab = {token: index for index, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    return CLIPTokenizer(vocab=vocab, merges=merges, model_max_length=TOKENS)


def new_pipeline() -> StableDiffusionPipeline:
    torch.manual_seed(0)
    tokenizer = new_tokenizer()
    text = CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=TEXT_WIDTH,
        intermediate_size=2 * TEXT_WIDTH,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=TOKENS,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    autoencoder = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 3,
        up_block_types=("UpDecoderBlock2D",) * 3,
        block_out_channels=(16, 16, 32),
        norm_num_groups=1,
        mid_block_add_attention=False,
        sample_size=shapes.SIDE,
        scaling_factor=1.5,
    )
    unet = UNet2DConditionModel(
        sample_size=shapes.SIDE // FACTOR,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        block_out_channels=(32, 64, 96),
        layers_per_block=1,
        cross_attention_dim=TEXT_WIDTH,
        attention_head_dim=2,
        norm_num_groups=4,
        use_linear_projection=True,
    )
    # Stable Diffusion 2's schedule and prediction.
    scheduler = DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        prediction_type="v_prediction",
        clip_sample=False,
        set_alpha_to_one=False,
        steps_offset=1,
    )
    return StableDiffusionPipeline(
        autoencoder,
        CLIPTextModel(text),
        tokenizer,
        unet,
        scheduler,
        None,
        None,
        requires_safety_checker=False,
    )


def scene(random: np.random.Generator) -> tuple[Tensor, Layout]:
    image, layout = shapes.random_scene(random, int(random.choice(5, p=COUNT_SHARES)))
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 127.5 - 1, layout


def caption(layout: Layout, random: np.random.Generator) -> str:
    """Varied as people vary it: any order, commas for words, the ground unnamed. A tenth are empty."""
    if random.random() < 0.1:
        return ""
    ground = str(random.choice([layout.background, f"a {layout.background} background"], p=[0.85, 0.15]))
    ground = str(random.choice([ground, "a plain background", ""], p=[0.75, 0.1, 0.15]))
    if not layout.objects:
        return ground or "a plain background"
    names = random.permutation([f"a {item.label}" for item in layout.objects])
    objects = str(random.choice([" and ", ", "], p=[0.8, 0.2])).join(names)
    return (
        f"{objects}{random.choice([' on ', ', ', ' in '], p=[0.6, 0.3, 0.1])}{ground}" if ground else objects
    )


def autoencoder_task(autoencoder: AutoencoderKL) -> Task[Tensor]:
    def crop(index: int, position: int, random: np.random.Generator) -> Tensor:
        x, y = random.integers(shapes.SIDE - CROP + 1, size=2)
        return scene(random)[0][:, y : y + CROP, x : x + CROP]

    def loss(crops: Sequence[Tensor]) -> Tensor:
        pixels = torch.stack(list(crops)).to(autoencoder.device)
        posterior = autoencoder.encode(pixels).latent_dist
        error = autoencoder.decode(posterior.mean + 0.04 * torch.randn_like(posterior.mean)).sample - pixels
        # Three channels stay near the cell's colour, and all stay small: such latents are quick to model.
        colors = functional.pad(functional.avg_pool2d(pixels, FACTOR), (0, 0, 0, 0, 0, 1))
        drift = (posterior.mean - colors).square().mean()
        spread = (posterior.logvar + 7).square().mean()
        return error.abs().mean() + 4 * error.square().mean() + 0.5 * drift + 1e-3 * spread

    return Task(autoencoder.to(memory_format=torch.channels_last), SCENES, crop, loss)


class Example(NamedTuple):
    latent: Tensor
    caption: str
    time: int


def denoiser_task(pipeline: StableDiffusionPipeline) -> Task[Example]:
    encoded: dict[int, tuple[Tensor, Layout]] = {}

    def example(index: int, position: int, random: np.random.Generator) -> Example:
        if index not in encoded:
            pixels, layout = scene(np.random.default_rng([1, index]))
            with torch.no_grad():
                latent = pipeline.vae.encode(pixels[None].to(pipeline.vae.device)).latent_dist.mode()[0]
            encoded[index] = latent * pipeline.vae.config.scaling_factor, layout
        latent, layout = encoded[index]
        # Shapes and places are decided at high noise, so it gets more of the examples.
        return Example(latent, caption(layout, random), int(1000 * random.random() ** 0.7))

    def loss(examples: Sequence[Example]) -> Tensor:
        latents, captions, times = zip(*examples, strict=True)
        clean = torch.stack(latents)
        noise, time = torch.randn_like(clean), torch.tensor(times, device=clean.device)
        ids = pipeline.tokenizer(list(captions), padding="max_length", return_tensors="pt").input_ids
        text = pipeline.text_encoder(ids.to(clean.device))[0]
        velocity = pipeline.unet(pipeline.scheduler.add_noise(clean, noise, time), time, text).sample
        return functional.mse_loss(velocity, pipeline.scheduler.get_velocity(clean, noise, time))

    unet = pipeline.unet.to(memory_format=torch.channels_last)
    return Task(nn.ModuleList([pipeline.text_encoder, unet]), SCENES, example, loss)


def fit(task: Task, batch_size: int, steps: int, checkpoint: Path) -> None:
    """Leaves the average of the weights in the task's network."""
    trainer = Trainer(task, Optimisation(batch_size=batch_size), set_up_machine({"workers": 0})[0])
    if checkpoint.exists():
        trainer.load_state_dict(torch.load(checkpoint, weights_only=True))
    with ProgressBar() as bar:
        for share in trainer.run(Budget(steps=steps)):
            bar.update(
                share, f"{checkpoint.stem} step {trainer.step}, loss {np.mean(trainer.losses[-50:]):.4f}"
            )
            if trainer.finished or trainer.step % SAVE_STEPS == 0:
                with replacing(checkpoint) as file:
                    torch.save(trainer.state_dict(), file)
    task.network.eval().load_state_dict(trainer.ema.state_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--autoencoder-steps", type=int, default=2500)
    parser.add_argument("--steps", type=int, default=8500)
    arguments = parser.parse_args()

    pipeline = new_pipeline()
    fit(autoencoder_task(pipeline.vae), 16, arguments.autoencoder_steps, arguments.run / "autoencoder.pt")
    fit(denoiser_task(pipeline), 32, arguments.steps, arguments.run / "denoiser.pt")
    for network in (pipeline.vae, pipeline.text_encoder, pipeline.unet):
        for weight in network.parameters():
            weight.data = weight.data.half().contiguous()
    pipeline.save_pretrained(arguments.run / "model")
    write_whole(arguments.run / "model" / DEFAULTS_FILE, DEFAULTS.model_dump_json(indent=2) + "\n")


if __name__ == "__main__":
    main()
