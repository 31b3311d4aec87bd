"""A loaded diffusers pipeline as a denoiser and a codec. It is wrapped, and left as it was."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel
from boxpaint.diffusion.schedules import Schedule
from boxpaint.layered.stack import Condition, Content
from boxpaint.models.codecs import Codec
from boxpaint.models.config import CodecConfig
from boxpaint.models.interface import Grid, Model
from boxpaint.models.text.family import Text, TextSpec

HASHED_VALUES = 4096
# The most pixels that are decoded at once. A decoder takes gigabytes for each large picture.
DECODED_PIXELS = 256**2


class TextModel(Model):
    gpu_batch_pixels = 8 * 512**2

    def __init__(self, spec: TextSpec, pipeline: Any) -> None:
        self.spec, self.pipeline, self.family = spec, pipeline, spec.family
        self.network = getattr(pipeline, spec.family.component)
        self.dtype = self.network.dtype
        self.codec = _PipelineCodec(pipeline, spec)
        # The current batch's encoded captions.
        self._texts: dict[Content, Text] = {}

    def digest(self) -> str:
        """The hash of evenly spaced values of every weight. Hashing all of them would take a minute."""
        digest = hashlib.sha256()
        for _, part in sorted(self.pipeline.components.items()):
            for weight in part.parameters() if isinstance(part, nn.Module) else ():
                if not weight.is_meta:
                    values = weight.detach().flatten()[:: 1 + weight.numel() // HASHED_VALUES]
                    digest.update(values.float().cpu().numpy().tobytes())
        return digest.hexdigest()

    def schedule(self, sampler: str, grid: Grid) -> Schedule:
        return self.family.schedule(self.pipeline, sampler, grid)

    def overflow(self, caption: str) -> str | None:
        for tokenizer, limit in self.family.tokenizers(self.pipeline):
            if (count := len(tokenizer(caption, verbose=False).input_ids)) > limit:
                return f"is {count} tokens long, and this model's text encoder takes {limit}"
        return None

    def prepare(self, contents: Iterable[Content]) -> None:
        """An offloaded text encoder then moves to the GPU only once a batch."""
        self._texts = {}
        self._texts = {caption: self._encode(caption) for caption in dict.fromkeys(contents)}

    def _encode(self, caption: Content) -> Text:
        assert isinstance(caption, str | None)
        return self._texts.get(caption) or self.family.encode(self.pipeline, caption, self.device)

    def denoiser(self, conditions: Sequence[Condition], grid: Grid, guidance: float = 1) -> Denoiser:
        texts = [self._encode(condition.content) for condition in conditions]

        def denoise(x: Tensor, level: NoiseLevel) -> Estimate:
            text = tuple(torch.cat(part).to(self.dtype) for part in zip(*texts, strict=True))
            time = x.new_full((len(x),), level.time)
            output = self.family.run(self.pipeline, x.to(self.dtype), time, text, guidance).float()
            return Estimate(self.family.x0(self.pipeline, x, output, level))

        return denoise

    def attention(self, x: Tensor, level: NoiseLevel, content: Content, phrase: str) -> Tensor:
        tokens = phrase_tokens(self.family.tokenizers(self.pipeline)[0][0], str(content), phrase)
        denoise = self.denoiser([Condition(content)], grid := (x.shape[2], x.shape[1]))
        return attention_to(self.network, tokens, grid, lambda: denoise(x[None], level))

    @torch.no_grad()
    def postprocess(self, pixels: np.ndarray) -> tuple[np.ndarray, list[bool]]:
        """Runs the pipeline's own watermark and safety checker."""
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
    def __init__(self, pipeline: Any, spec: TextSpec) -> None:
        mean, std = spec.family.latent_scaling(pipeline.vae)
        # With offloading, the execution device is where the parts run, not where they rest.
        super().__init__(CodecConfig(mean=mean, spread=std, factor=spec.factor), pipeline._execution_device)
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
        """An autoencoder whose config says that it overflows in float16 runs in float32."""
        vae = self.pipeline.vae
        upcast = vae.dtype == torch.float16 and vae.config.get("force_upcast")
        try:
            yield vae.float() if upcast else vae
        finally:
            if upcast:
                vae.half()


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
