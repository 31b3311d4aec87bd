"""From the layer stacks of a batch to one denoiser, with vision guidance and classifier-free guidance."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import Denoiser, NoiseLevel
from boxpaint.diffusion.guidance import Guided
from boxpaint.diffusion.layers import Backdrop, DenoiserFor, Layer, Layered, Switched
from boxpaint.layered.settings import Layering
from boxpaint.layered.stack import Condition, LayerMasks, LayerSpec, LayerStack
from boxpaint.layered.strategies import strategy_for
from boxpaint.layered.vision_guidance import VisionGuidance

# Is called at each layered step with a picture's place in the batch, one of its layers, and that layer's x0.
OnLayer = Callable[[int, LayerSpec, Tensor], None]


@dataclass(frozen=True)
class LayeredBatch:
    denoiser_for: DenoiserFor[Condition]
    # A stack and a row of starting noise for each picture.
    stacks: Sequence[LayerStack]
    noise: Tensor
    levels: Sequence[NoiseLevel]
    # The most samples in one pass of the network.
    batch_size: int
    # The scale of classifier-free guidance and the log-SNRs at which it applies. None turns it off.
    cfg: tuple[float, tuple[float, float] | None] | None
    on_layer: OnLayer | None = None

    def denoiser(self, layering: Layering, vision: VisionGuidance) -> tuple[Denoiser, Tensor]:
        """Also gives the sample to start from.

        The denoiser has three phases: layers with vision guidance, layers without it, and the whole picture.
        """
        specs = [(picture, spec) for picture, stack in enumerate(self.stacks) for spec in stack.layers]
        free = self._blended([self._layer(picture, spec, spec.late) for picture, spec in specs])
        if all(stack.is_flat for stack in self.stacks):
            return free, self.noise

        start, steered = self.noise.clone(), []
        shifts = vision.shifts(specs, layering, self.batch_size)
        for (picture, spec), shift in zip(specs, shifts, strict=True):
            steered.append(
                replace(self._layer(picture, spec, spec.early), shift=shift.input if shift else None)
            )
            if shift and shift.start is not None:
                start[picture] += shift.start
        whole = [
            replace(self._layer(picture, spec, spec.late), watch=None)
            for picture, stack in enumerate(self.stacks)
            for spec in ([stack.whole] if stack.whole else stack.layers)
        ]
        steered_share = strategy_for(layering).steered_share * layering.layered
        layered = Switched(self._blended(steered), free, self._log_snr_after(steered_share))
        return Switched(layered, self._blended(whole), self._log_snr_after(layering.layered)), start

    def _layer(self, picture: int, spec: LayerSpec, masks: LayerMasks) -> Layer[Condition]:
        weight, visible = (None if mask is None else torch.from_numpy(mask).to(self.noise) for mask in masks)
        watch = self.on_layer and partial(self.on_layer, picture, spec)
        return Layer(picture, self.stacks[picture].condition(spec.content), weight, visible, watch=watch)

    def _blended(self, layers: Sequence[Layer[Condition]]) -> Denoiser:
        conditional = Layered(self.denoiser_for, layers, self.batch_size, self._backdrop)
        if self.cfg is None:
            return conditional
        # Guidance doubles the batch. The negative passes are its second half.
        negatives = []
        for picture, stack in enumerate(self.stacks):
            own = [one for one in layers if one.picture == picture] if stack.guides_each_layer else []
            for masks in [(one.weight, one.visible) for one in own] or [(None, None)]:
                negatives.append(Layer(picture + len(self.stacks), stack.condition(stack.negative), *masks))
        paired = Layered(self.denoiser_for, [*layers, *negatives], self.batch_size, self._backdrop)
        return Guided(conditional, paired, *self.cfg)

    @cached_property
    def _backdrop(self) -> Backdrop | None:
        """The model's first estimate of each picture's empty scene."""
        empty = [Layer(at, one.condition(one.backdrop)) for at, one in enumerate(self.stacks) if one.backdrop]
        denoise = Layered(self.denoiser_for, empty, self.batch_size)
        return Backdrop(denoise(self.noise, self.levels[0]).x0, self.noise) if empty else None

    def _log_snr_after(self, share: float) -> float:
        steps = math.ceil(round(share * len(self.levels), 6))
        return self.levels[steps].log_snr if steps < len(self.levels) else math.inf
