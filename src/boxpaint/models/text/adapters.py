"""How each family encodes a caption and calls its network."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from boxpaint.models.text.config import FLUX, SD, SD3, SDXL

# One caption's token embeddings and, but for Stable Diffusion, its pooled one. Each has a batch axis.
Text = tuple[Tensor, ...]


class Adapter(NamedTuple):
    # None is "no caption".
    encode: Callable[[Any, str | None, torch.device], Text]
    # The network's raw output for a batch, its times, its captions and the guidance.
    run: Callable[[Any, Tensor, Tensor, Text, float], Tensor]
    # The tokenizers that read a whole caption, each with its limit.
    readers: Callable[[Any], list[tuple[Any, int]]]


def _encode_sd(pipeline: Any, caption: str | None, device: torch.device) -> Text:
    return tuple(pipeline.encode_prompt(caption or "", device, 1, do_classifier_free_guidance=False)[:1])


def _run_sd(pipeline: Any, x: Tensor, time: Tensor, text: Text, guidance: float) -> Tensor:
    return pipeline.unet(x, time, text[0]).sample


def _encode_sdxl(pipeline: Any, caption: str | None, device: torch.device) -> Text:
    text = pipeline.encode_prompt(caption or "", device=device, do_classifier_free_guidance=False)[::2]
    zeros = caption is None and pipeline.config.force_zeros_for_empty_prompt
    return tuple(map(torch.zeros_like, text) if zeros else text)


def _run_sdxl(pipeline: Any, x: Tensor, time: Tensor, text: Text, guidance: float) -> Tensor:
    size = [side * pipeline.vae_scale_factor for side in x.shape[2:]]
    uncropped = x.new_tensor([*size, 0, 0, *size]).expand(len(x), -1)
    more = {"text_embeds": text[1], "time_ids": uncropped}
    return pipeline.unet(x, time, text[0], added_cond_kwargs=more).sample


def _encode_sd3(pipeline: Any, caption: str | None, device: torch.device) -> Text:
    return tuple(
        pipeline.encode_prompt(caption or "", None, None, device, do_classifier_free_guidance=False)[::2]
    )


def _run_sd3(pipeline: Any, x: Tensor, time: Tensor, text: Text, guidance: float) -> Tensor:
    return pipeline.transformer(
        hidden_states=x, timestep=time, encoder_hidden_states=text[0], pooled_projections=text[1]
    ).sample


def _encode_flux(pipeline: Any, caption: str | None, device: torch.device) -> Text:
    return tuple(pipeline.encode_prompt(caption or "", device=device)[:2])


def _run_flux(pipeline: Any, x: Tensor, time: Tensor, text: Text, guidance: float) -> Tensor:
    patches = torch.pixel_unshuffle(x, 2)
    rows, columns = (torch.arange(side, device=x.device) for side in patches.shape[2:])
    velocity = pipeline.transformer(
        hidden_states=patches.flatten(2).mT,
        timestep=time.to(x.dtype) / 1000,
        guidance=torch.full_like(time, guidance) if pipeline.transformer.config.guidance_embeds else None,
        encoder_hidden_states=text[0],
        pooled_projections=text[1],
        txt_ids=x.new_zeros(text[0].shape[1], 3),
        img_ids=torch.cartesian_prod(rows[:1], rows, columns).to(x.dtype),
    ).sample
    return torch.pixel_shuffle(velocity.mT.reshape(patches.shape), 2)


def _clip_readers(pipeline: Any) -> list[tuple[Any, int]]:
    tokenizers = pipeline.tokenizer, getattr(pipeline, "tokenizer_2", None)
    return [(tokenizer, tokenizer.model_max_length) for tokenizer in tokenizers if tokenizer is not None]


def _sd3_readers(pipeline: Any) -> list[tuple[Any, int]]:
    return _clip_readers(pipeline) if pipeline.text_encoder_3 is None else [(pipeline.tokenizer_3, 256)]


ADAPTERS = {
    SD: Adapter(_encode_sd, _run_sd, _clip_readers),
    SDXL: Adapter(_encode_sdxl, _run_sdxl, _clip_readers),
    SD3: Adapter(_encode_sd3, _run_sd3, _sd3_readers),
    FLUX: Adapter(_encode_flux, _run_flux, lambda pipeline: [(pipeline.tokenizer_2, 512)]),
}
