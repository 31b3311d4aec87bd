"""FLUX.1: a flow transformer with no unconditional pass. dev takes guidance as an input; schnell has none."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from boxpaint.models.config import Sampling
from boxpaint.models.interface import Grid
from boxpaint.models.text.family import Family, Text

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from boxpaint.diffusion.schedules import Schedule

SCHNELL = Sampling(sampler="ddim", steps=4, guidance=1)


class Flux(Family):
    name, pipeline_class = "FLUX.1", "FluxPipeline"
    sampling = Sampling(sampler="ddim", steps=28, guidance=3.5)
    single_file_keys = "double_blocks.0.img_attn.qkv.weight", "single_transformer_blocks.0.proj_mlp.weight"
    packing = 2

    def tokenizers(self, pipeline: Any) -> list[tuple[Any, int]]:
        return [(pipeline.tokenizer_2, 512)]

    def encode(self, pipeline: Any, caption: str | None, device: "torch.device") -> Text:
        return tuple(pipeline.encode_prompt(caption or "", device=device)[:2])

    def run(self, pipeline: Any, x: "Tensor", time: "Tensor", text: Text, guidance: float) -> "Tensor":
        import torch

        patches = torch.pixel_unshuffle(x, 2)  # (batch, 4 * channels, height / 2, width / 2)
        rows, columns = (torch.arange(side, device=x.device) for side in patches.shape[2:])
        velocity = pipeline.transformer(
            hidden_states=patches.flatten(2).mT,  # (batch, tokens, 4 * channels)
            timestep=time.to(x.dtype) / 1000,
            guidance=torch.full_like(time, guidance) if pipeline.transformer.config.guidance_embeds else None,
            encoder_hidden_states=text[0],
            pooled_projections=text[1],
            txt_ids=x.new_zeros(text[0].shape[1], 3),
            img_ids=torch.cartesian_prod(rows[:1], rows, columns).to(x.dtype),
        ).sample
        return torch.pixel_shuffle(velocity.mT.reshape(patches.shape), 2)

    def schedule(self, pipeline: Any, sampler: str, grid: Grid) -> "Schedule":
        from boxpaint.models.text.schedules import ShiftedFlow

        return ShiftedFlow(pipeline.scheduler, grid, evenly=True)

    def guidance(self, network: Mapping[str, Any]) -> Literal["embedded", "none"]:
        return "embedded" if network.get("guidance_embeds") else "none"

    def default_sampling(self, network: Mapping[str, Any]) -> Sampling:
        return self.sampling if network.get("guidance_embeds") else SCHNELL
