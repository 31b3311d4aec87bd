"""A loaded diffusers pipeline as a denoiser and a codec. It is wrapped, and left as it was."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel
from boxpaint.diffusion.schedules import Schedule
from boxpaint.models.codecs import Codec
from boxpaint.models.config import CodecConfig
from boxpaint.models.text.adapters import ADAPTERS, Text
from boxpaint.models.text.attention import attention_to, phrase_tokens
from boxpaint.models.text.config import FLUX, TextConfig
from boxpaint.models.text.schedules import BetaSchedule, ShiftedFlow

HASHED_VALUES = 4096
# At once: a decoder takes gigabytes for each large picture.
DECODED_PIXELS = 256**2


class TextModel:
    def __init__(self, config: TextConfig, pipeline: Any) -> None:
        self.config, self.pipeline, self.adapter = config, pipeline, ADAPTERS[config.family]
        self.network = getattr(pipeline, config.family.network)
        # With offloading, this is where the parts run, not where they rest.
        self.device: torch.device = pipeline._execution_device
        self.dtype: torch.dtype = self.network.dtype
        self.codec = _PipelineCodec(pipeline, config.factor, self.device)
        self.schedules: dict[tuple[Any, str], Schedule] = {}

    def digest(self) -> str:
        """Of evenly spread values of every weight: all of a large model's would take a minute."""
        digest = hashlib.sha256()
        for _, part in sorted(self.pipeline.components.items()):
            for weight in part.parameters() if isinstance(part, nn.Module) else ():
                if not weight.is_meta:
                    values = weight.detach().flatten()[:: 1 + weight.numel() // HASHED_VALUES]
                    digest.update(values.float().cpu().numpy().tobytes())
        return digest.hexdigest()

    def schedule(self, sampler: str, grid: tuple[int, int]) -> Schedule:
        if self.config.family.network == "unet":
            # The caller may give its own pipeline another scheduler at any time.
            if (key := (self.pipeline.scheduler, sampler)) not in self.schedules:
                self.schedules = {key: BetaSchedule(*key)}
            return self.schedules[key]
        return ShiftedFlow(self.pipeline.scheduler, grid[0] * grid[1] // 4, self.config.family == FLUX)

    def overflow(self, caption: str) -> str | None:
        """Why the text encoder cannot read all of the caption, if it cannot."""
        for tokenizer, limit in self.adapter.readers(self.pipeline):
            if (count := len(tokenizer(caption, verbose=False).input_ids)) > limit:
                return f"is {count} tokens long, and this model's text encoder takes {limit}"
        return None

    def encode(self, caption: str | None) -> Text:
        return self.adapter.encode(self.pipeline, caption, self.device)

    def denoiser(self, texts: Sequence[Text], guidance: float) -> Denoiser:
        """For a batch with one sample a caption. `guidance` counts only where the network embeds it."""
        prediction = self.pipeline.scheduler.config.get("prediction_type", "epsilon")

        def denoise(x: Tensor, level: NoiseLevel) -> Estimate:
            text = tuple(torch.cat(part).to(self.dtype) for part in zip(*texts, strict=True))
            time = x.new_full((len(x),), level.time)
            output = self.adapter.run(self.pipeline, x.to(self.dtype), time, text, guidance).float()
            if self.config.family.network == "transformer":
                return Estimate(x - level.sigma * output)
            if prediction == "v_prediction":
                return Estimate(level.alpha * x - level.sigma * output)
            return Estimate(output if prediction == "sample" else (x - level.sigma * output) / level.alpha)

        return denoise

    def attention(self, x: Tensor, level: NoiseLevel, caption: str, phrase: str, denoise: Denoiser) -> Tensor:
        """Where a UNet puts the phrase, as it denoises one sample with the caption."""
        tokenizer = self.adapter.readers(self.pipeline)[0][0]
        tokens = phrase_tokens(tokenizer, caption, phrase)
        return attention_to(self.network, tokens, (x.shape[2], x.shape[1]), lambda: denoise(x[None], level))

    @torch.no_grad()
    def screen(self, pixels: np.ndarray) -> tuple[np.ndarray, list[bool]]:
        """The pictures after the pipeline's watermark and safety checker, and which ones that blacked out."""
        pipeline, blocked = self.pipeline, [False] * len(pixels)
        if getattr(pipeline, "watermark", None) is not None:
            marked = pipeline.watermark.apply_watermark(
                torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1
            )
            pixels = ((marked + 1) * 127.5).round().byte().permute(0, 2, 3, 1).numpy()
        if getattr(pipeline, "safety_checker", None) is not None:
            blocked = [
                bool(flag) for flag in pipeline.run_safety_checker(pixels / 255, self.device, self.dtype)[1]
            ]
            pixels[blocked] = 0
        pipeline.maybe_free_model_hooks()
        return pixels, blocked


class _PipelineCodec(Codec):
    def __init__(self, pipeline: Any, factor: int, device: torch.device) -> None:
        stated = pipeline.vae.config
        shift, scale = stated.get("shift_factor") or 0, stated.scaling_factor
        super().__init__(CodecConfig(mean=(shift,), spread=1 / scale, factor=factor), device)
        self.pipeline = pipeline

    def to_latents(self, values: Tensor) -> Tensor:
        with self._autoencoder() as vae:
            return vae.encode(values.to(vae.dtype)).latent_dist.mode().float()

    def from_latents(self, values: Tensor) -> Tensor:
        count = max(1, DECODED_PIXELS // (values[0, 0].numel() * self.config.factor**2))
        with self._autoencoder() as vae:
            return torch.cat([vae.decode(some.to(vae.dtype)).sample.float() for some in values.split(count)])

    @contextmanager
    def _autoencoder(self) -> Iterator[Any]:
        """Some overflow in float16, and say so."""
        vae = self.pipeline.vae
        upcast = vae.dtype == torch.float16 and vae.config.get("force_upcast")
        try:
            yield vae.float() if upcast else vae
        finally:
            if upcast:
                vae.half()
