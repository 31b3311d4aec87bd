"""The codec of a new model."""

from pathlib import Path

import numpy as np
import torch

from boxpaint.datasets import Dataset
from boxpaint.models.codecs import Codec, load_autoencoder
from boxpaint.models.config import CodecConfig
from boxpaint.models.files import AUTOENCODER_FOLDER
from boxpaint.training.survey import spread_over


def fit_codec(
    autoencoder: str | None, data: Dataset, size: int, device: torch.device, standardise: bool
) -> tuple[CodecConfig, int]:
    """The codec, and the channels of its samples. `standardise` takes mean and spread from the data."""
    codec, channels = CodecConfig(), 3
    if autoencoder:
        stated = load_autoencoder(autoencoder).config
        codec = CodecConfig(
            autoencoder=autoencoder,
            factor=2 ** (len(stated.block_out_channels) - 1),
            mean=(stated.shift_factor or 0,),
            spread=1 / stated.scaling_factor,
        )
        channels = stated.latent_channels
    if standardise:
        shape = (max(min(size, 256), 2 * codec.factor),) * 2
        photos = (sample.open_image(shape) for sample in spread_over(data, 16 if autoencoder else 256))
        raw = Codec(codec.changed(mean=(0,), spread=1), device)
        values = raw.encode(np.stack([np.asarray(photo.resize(shape)) for photo in photos]))
        variance, mean = torch.var_mean(values, dim=(0, 2, 3))
        spread = max(0.01, round(variance.mean().sqrt().item(), 3))
        codec = codec.changed(mean=[round(value, 3) for value in mean.tolist()], spread=spread)
    if autoencoder and Path(autoencoder).is_dir():
        codec = codec.changed(autoencoder=AUTOENCODER_FOLDER)
    return codec, channels
