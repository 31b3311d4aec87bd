"""A LayoutDiffusion network as a denoiser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.datasets import Sample
from boxpaint.devices import autocast
from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel
from boxpaint.diffusion.schedules import FixedLevels, Schedule, schedule_for
from boxpaint.models.codecs import Codec
from boxpaint.models.config import ModelConfig
from boxpaint.networks.styles import style_of
from boxpaint.networks.tokens import Frame, Scene, tokenize
from boxpaint.networks.unet import LayoutEmbedding, LayoutUNet


@dataclass
class TrainedModel:
    config: ModelConfig
    network: LayoutUNet
    codec: Codec
    dtype: torch.dtype = torch.float32

    @property
    def device(self) -> torch.device:
        return self.codec.device

    @cached_property
    def schedule(self) -> Schedule:
        schedule, levels = (
            schedule_for(self.config.prediction, self.config.last_log_snr),
            self.config.student_levels,
        )
        return FixedLevels(schedule, levels) if levels else schedule

    def condition(
        self, scenes: Sequence[Scene | None], frames: Sequence[Frame], height: int, width: int
    ) -> LayoutEmbedding:
        tokens = tokenize(scenes, self.config.network, frames)
        with autocast(self.device, self.dtype):
            return self.network.condition(tokens.to(self.device), height, width)

    def output(self, x: Tensor, time: float, condition: LayoutEmbedding) -> Tensor:
        with autocast(self.device, self.dtype):
            return self.network(x, x.new_full((len(x),), time), condition)

    def denoiser(
        self, scenes: Sequence[Scene | None], frames: Sequence[Frame], height: int, width: int
    ) -> Denoiser:
        """For a batch with one sample a scene. The layout is encoded here, once."""
        condition = self.condition(scenes, frames, height, width)

        def denoise(x: Tensor, level: NoiseLevel) -> Estimate:
            predicted, *variance = self.output(x, level.time, condition).split(x.shape[1], dim=1)
            if self.config.prediction == "noise":
                predicted = (x - level.sigma * predicted) / level.alpha
            return Estimate(predicted, (variance[0] + 1) / 2 if variance else None)

        return denoise

    def views_of(self, photos: Sequence[Sample]) -> list[int | None]:
        """The fixed camera's view in each photo. None without a photo, or if there are not several views."""
        if not self.config.network.scenery or self.config.network.views == 1:
            return [None] * len(photos)
        return [
            self.nearest_view(photo.open_image(self.config.size)) if photo.image_path else None
            for photo in photos
        ]

    def nearest_view(self, picture: Image.Image) -> int:
        """The style or the camera view that is most like the picture."""
        if styles := self.network.styles:
            return style_of(picture, styles.splits.cpu().numpy())
        if not (scenery := self.network.scenery):
            return 0
        height, width = (side * self.config.factor for side in scenery.pictures.shape[2:])
        seen = self.codec.encode(np.array(picture.resize((width, height)))[None])
        return int((scenery.pictures - seen).abs().mean((1, 2, 3)).argmin())
