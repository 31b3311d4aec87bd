"""Converting between pictures and the tensors that a network denoises."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import ImageColor
from torch import Tensor

from boxpaint.errors import BoxpaintError, fetching
from boxpaint.models.config import CodecConfig


class Codec:
    """Pixels are (batch, height, width, 3) bytes."""

    def __init__(self, config: CodecConfig, device: torch.device, folder: Path = Path()) -> None:
        self.config, self.device = config, device
        self.mean = torch.tensor(config.mean, device=device)[:, None, None]
        self.autoencoder = None
        if name := config.autoencoder:
            source = folder / name if (folder / name).is_dir() else name
            self.autoencoder = load_autoencoder(source).to(device)

    @torch.no_grad()
    def encode(self, pixels: np.ndarray) -> Tensor:
        values = torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2) / 127.5 - 1
        return (self.to_latents(values) - self.mean) / self.config.spread

    @torch.no_grad()
    def decode(self, sample: Tensor) -> np.ndarray:
        values = self.from_latents(self.unscaled(sample))
        if not values.isfinite().all():
            raise BoxpaintError(
                "The model gave a picture that is not finite. Try float32 or a lower guidance."
            )
        return ((values + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1).cpu().numpy()

    def encode_color(self, color: str) -> Tensor:
        """(channels,): the mean sample of a patch in this colour, 8 cells wide."""
        side = 8 * self.config.factor
        return self.encode(np.full((1, side, side, 3), ImageColor.getrgb(color)[:3], np.uint8))[0].mean(
            (1, 2)
        )

    def unscaled(self, sample: Tensor) -> Tensor:
        """Undoes the normalisation. Gives pixels from -1 to 1, or the autoencoder's own latents."""
        return sample * self.config.spread + self.mean

    def to_latents(self, values: Tensor) -> Tensor:
        return values if self.autoencoder is None else self.autoencoder.encode(values).latent_dist.mode()

    def from_latents(self, values: Tensor) -> Tensor:
        return values if self.autoencoder is None else self.autoencoder.decode(values).sample


def load_autoencoder(name: str | Path) -> Any:
    from diffusers import AutoencoderKL

    with fetching(name, "It is not a diffusers AutoencoderKL."):
        autoencoder, report = AutoencoderKL.from_pretrained(str(name), output_loading_info=True)
    if report["missing_keys"]:
        raise BoxpaintError(f"{name} is not a diffusers AutoencoderKL: it lacks {report['missing_keys'][0]}.")
    autoencoder.enable_slicing()
    autoencoder.enable_tiling()
    # The default tile is the autoencoder's training size, and would cut seams into ordinary pictures.
    factor = 2 ** (len(autoencoder.config.block_out_channels) - 1)
    autoencoder.tile_sample_min_size, autoencoder.tile_latent_min_size = 1024, 1024 // factor
    return autoencoder.eval().requires_grad_(False)
