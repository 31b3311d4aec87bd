"""Stable Diffusion 1.x and 2.x: a UNet on DDPM's noise schedule."""

from typing import TYPE_CHECKING, Any

from boxpaint.models.config import Sampling
from boxpaint.models.interface import Grid
from boxpaint.models.text.family import Family, Text, clip_tokenizers

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from boxpaint.diffusion.denoiser import NoiseLevel
    from boxpaint.diffusion.schedules import Schedule


class StableDiffusion(Family):
    name, pipeline_class = "Stable Diffusion", "StableDiffusionPipeline"
    sampling = Sampling(sampler="multistep", steps=25, guidance=7.5)
    component, half_dtype = "unet", "float16"
    single_file_keys = ("input_blocks.1.1.transformer_blocks.0.attn2.to_k.weight",)
    single_file_is_whole = has_cross_attention = True

    def tokenizers(self, pipeline: Any) -> list[tuple[Any, int]]:
        return clip_tokenizers(pipeline)

    def encode(self, pipeline: Any, caption: str | None, device: "torch.device") -> Text:
        return tuple(pipeline.encode_prompt(caption or "", device, 1, do_classifier_free_guidance=False)[:1])

    def run(self, pipeline: Any, x: "Tensor", time: "Tensor", text: Text, guidance: float) -> "Tensor":
        return pipeline.unet(x, time, text[0]).sample

    def x0(self, pipeline: Any, x: "Tensor", output: "Tensor", level: "NoiseLevel") -> "Tensor":
        prediction = pipeline.scheduler.config.get("prediction_type", "epsilon")
        if prediction == "v_prediction":
            return level.alpha * x - level.sigma * output
        return output if prediction == "sample" else level.x0(x, output)

    def schedule(self, pipeline: Any, sampler: str, grid: Grid) -> "Schedule":
        from boxpaint.models.text.schedules import beta_schedule

        return beta_schedule(pipeline.scheduler, sampler)

    def tune_for_cpu(self, pipeline: Any) -> None:
        import torch

        for part in (pipeline.vae, pipeline.unet):
            part.to(memory_format=torch.channels_last)
