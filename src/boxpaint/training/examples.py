"""What the network learns from: a view of a photo, its scene, noise and a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.datasets import Dataset
from boxpaint.files import replacing
from boxpaint.models.codecs import Codec
from boxpaint.models.scenes import Scenes
from boxpaint.networks.tokens import Frame, Scene, tokenize
from boxpaint.networks.unet import LayoutUNet
from boxpaint.seeding import Purpose, stream
from boxpaint.training.augmentation import centred_in, crop_shapes, moved_onto_object, paper_crop, scaled_crop
from boxpaint.training.objectives import CleanPrediction, HybridLoss, Objective
from boxpaint.training.photos import Photos
from boxpaint.training.scenery import CameraViews
from boxpaint.training.settings import RunSettings

# The paper's crops take as little as 30% of a side.
PAPER_ZOOM = 1 / 0.3


class Example(NamedTuple):
    pixels: np.ndarray
    # Names the view among the cached ones; None for a pixel model.
    view: str | None
    scene: Scene | None
    frame: Frame
    noise: np.ndarray
    time: float


def objective_of(settings: RunSettings) -> Objective:
    return CleanPrediction() if settings.model.prediction == "clean" else HybridLoss()


class Examples:
    def __init__(self, dataset: Dataset, settings: RunSettings) -> None:
        self.settings, self.objective = settings, objective_of(settings)
        model = settings.model
        self.shapes = crop_shapes(model.window, model.stride) if model.window else [model.size]
        self.views = CameraViews(dataset) if model.network.scenery else None
        self.view_of: dict[int, int] = {}
        self.photos = Photos(
            dataset, settings.size * (settings.augmentation.max_zoom if model.window else PAPER_ZOOM)
        )

    def __call__(self, photo: int, step: int, random: np.random.Generator) -> Example:
        model, augmentation = self.settings.model, self.settings.augmentation
        image, layout = self.photos[photo]
        scenes = Scenes(layout, model)
        shape = self.shapes[step % len(self.shapes)]
        view, crop_random = None, random
        if model.codec.autoencoder:
            key = photo, *shape, int(random.integers(augmentation.cached_views))
            view, crop_random = (
                "-".join(map(str, key)),
                stream(self.settings.optimisation.seed, Purpose.VIEW, *key),
            )
        kept = None
        if model.window:
            zoom, turning = augmentation.max_zoom, augmentation.any_orientation
            region = scaled_crop(image.size, self.settings.size, shape, zoom, turning, crop_random)
            if augmentation.on_objects and layout.objects and crop_random.random() < augmentation.on_objects:
                region = moved_onto_object(region, scenes.boxes, scenes.rows, crop_random)
        else:
            region = paper_crop(image.size, crop_random)
            kept = random.permutation(centred_in(region, scenes.boxes))[: model.network.max_objects]
        scene = None
        if random.random() >= augmentation.unconditional:
            scene = scenes.of(region, shape, kept, outlines=random.random() < augmentation.outlines)
        noise_shape = model.network.channels, shape[1] // model.codec.factor, shape[0] // model.codec.factor
        return Example(
            region.pixels(image, shape, Image.Resampling.LANCZOS),
            view,
            scene,
            Frame(region.frame(), self._view(photo)),
            random.standard_normal(noise_shape, np.float32),
            self.objective.draw_time(random),
        )

    def _view(self, photo: int) -> int:
        if self.views and photo not in self.view_of:
            # A fine-tuned network keeps its number of views.
            self.view_of[photo] = self.views.of(*self.photos[photo]) % self.settings.model.network.views
        return self.view_of.get(photo, 0)


class DenoisingLoss:
    def __init__(self, network: LayoutUNet, codec: Codec, objective: Objective, cache: Path) -> None:
        self.network, self.codec, self.objective, self.cache = network, codec, objective, cache

    def __call__(self, examples: Sequence[Example]) -> Tensor:
        device = self.codec.device
        with torch.autocast(device.type, enabled=False):
            if self.codec.autoencoder is None:
                clean = self.codec.encode(np.stack([example.pixels for example in examples]))
            else:
                clean = torch.stack([self._cached_latent(example) for example in examples]).to(device)
        noise = torch.from_numpy(np.stack([example.noise for example in examples])).to(device)
        time = torch.tensor([example.time for example in examples], device=device)
        scenes, frames = [example.scene for example in examples], [example.frame for example in examples]
        tokens = tokenize(scenes, self.network.config, frames).to(device)
        condition = self.network.condition(tokens, *clean.shape[2:])
        return self.objective.loss(lambda x, at: self.network(x, at, condition), clean, noise, time).mean()

    def _cached_latent(self, example: Example) -> Tensor:
        path = self.cache / f"{example.view}.npy"
        if not path.exists():
            latent = self.codec.encode(example.pixels[None])[0].cpu().numpy()
            with replacing(path) as file:
                np.save(file, latent)
        return torch.from_numpy(np.load(path))
