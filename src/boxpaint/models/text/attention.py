"""Where a UNet's cross-attention puts a phrase."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def phrase_tokens(tokenizer: Any, caption: str, phrase: str) -> list[int]:
    """The phrase's tokens in the caption, or all of the caption's if it does not hold the phrase."""
    start = caption.lower().find(phrase.lower())
    first, last = (0, len(caption)) if start < 0 else (start, start + len(phrase))
    spans = tokenizer(caption, return_offsets_mapping=True).offset_mapping
    return [index for index, (left, right) in enumerate(spans) if left < last and right > max(first, left)]


def attention_to(unet: Any, tokens: list[int], grid: tuple[int, int], run: Callable[[], object]) -> Tensor:
    """(height, width): the down path's mean attention to these tokens, while `run` passes one sample."""
    maps = []

    def read(layer: Any, args: tuple[Tensor, ...], keywords: dict[str, Any]) -> None:
        query = layer.head_to_batch_dim(layer.to_q(args[0])).float()
        key = layer.head_to_batch_dim(layer.to_k(keywords["encoder_hidden_states"])).float()
        share = (layer.scale * query @ key.mT).softmax(-1)[..., tokens].mean((0, 2))
        width, height = grid
        while width * height > len(share):
            width, height = math.ceil(width / 2), math.ceil(height / 2)
        maps.append(F.interpolate(share.view(1, 1, height, width), grid[::-1], mode="bilinear")[0, 0])

    with ExitStack() as hooks:
        for name, layer in unet.down_blocks.named_modules():
            if name.endswith("attn2"):
                hooks.enter_context(layer.register_forward_pre_hook(read, with_kwargs=True))
        run()
    return torch.stack(maps).mean(0)
