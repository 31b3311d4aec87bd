"""SDXL: Stable Diffusion with a pooled text embedding, and the picture's size as an input."""

from typing import TYPE_CHECKING, Any

from boxpaint.models.config import Sampling
from boxpaint.models.families.stable_diffusion import StableDiffusion
from boxpaint.models.text.family import Text

if TYPE_CHECKING:
    import torch
    from torch import Tensor


class SDXL(StableDiffusion):
    name, pipeline_class = "SDXL", "StableDiffusionXLPipeline"
    sampling = Sampling(sampler="multistep", steps=25, guidance=5)
    single_file_keys = ("label_emb.0.0.weight",)

    def encode(self, pipeline: Any, caption: str | None, device: "torch.device") -> Text:
        text = pipeline.encode_prompt(caption or "", device=device, do_classifier_free_guidance=False)[::2]
        zeros = caption is None and pipeline.config.force_zeros_for_empty_prompt
        return tuple(part.new_zeros(part.shape) if zeros else part for part in text)

    def run(self, pipeline: Any, x: "Tensor", time: "Tensor", text: Text, guidance: float) -> "Tensor":
        size = [side * pipeline.vae_scale_factor for side in x.shape[2:]]
        uncropped = x.new_tensor([*size, 0, 0, *size]).expand(len(x), -1)
        more = {"text_embeds": text[1], "time_ids": uncropped}
        return pipeline.unet(x, time, text[0], added_cond_kwargs=more).sample
