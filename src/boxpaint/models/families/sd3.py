"""Stable Diffusion 3: a flow transformer, with two CLIP text encoders and an optional T5."""

from typing import TYPE_CHECKING, Any

from boxpaint.models.config import Sampling
from boxpaint.models.text.family import Family, Text, clip_tokenizers

if TYPE_CHECKING:
    import torch
    from torch import Tensor


class SD3(Family):
    name, pipeline_class = "SD3", "StableDiffusion3Pipeline"
    sampling = Sampling(sampler="ddim", steps=28, guidance=7)
    single_file_keys = "pos_embed.proj.weight", "joint_blocks.0.x_block.attn.qkv.weight"

    def tokenizers(self, pipeline: Any) -> list[tuple[Any, int]]:
        return clip_tokenizers(pipeline) if pipeline.text_encoder_3 is None else [(pipeline.tokenizer_3, 256)]

    def encode(self, pipeline: Any, caption: str | None, device: "torch.device") -> Text:
        text = pipeline.encode_prompt(caption or "", None, None, device, do_classifier_free_guidance=False)
        return tuple(text[::2])

    def run(self, pipeline: Any, x: "Tensor", time: "Tensor", text: Text, guidance: float) -> "Tensor":
        return pipeline.transformer(
            hidden_states=x, timestep=time, encoder_hidden_states=text[0], pooled_projections=text[1]
        ).sample
