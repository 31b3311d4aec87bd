"""What the network learns from: a view of a photo, its scene, noise and a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.datasets import Dataset
from boxpaint.diffusion.schedules import StraightFlow
from boxpaint.models.trained import Scenes, TrainedModel
from boxpaint.networks.styles import colour_statistics, fit_splits, style_of
from boxpaint.networks.tokens import Frame, Scene
from boxpaint.seeding import Purpose, stream
from boxpaint.training.augmentation import (
    Photos,
    centred_in,
    crop_shapes,
    moved_onto_object,
    paper_crop,
    scaled_crop,
)
from boxpaint.training.dataset_stats import spread_over
from boxpaint.training.objectives import CleanPrediction, HybridLoss, Objective
from boxpaint.training.scenery import CameraViews
from boxpaint.training.settings import RunSettings

# The paper's crops take as little as 30% of a side.
PAPER_ZOOM = 1 / 0.3
# The share of examples in which some objects show their outlines and others their boxes.
MIXED_SHARE = 0.25
# Styles are fitted on at most this many photos.
STYLE_PHOTOS = 1000


class Example(NamedTuple):
    pixels: np.ndarray
    # Names the view among the cached ones; None for a pixel model.
    view: str | None
    scene: Scene | None
    frame: Frame
    noise_seed: int
    time: float
    step: int
    # For a rollout, the sampler's steps that make the network's input. 0 for a noised photo.
    rollout_steps: int
    feature_losses: bool


def noise_of(examples: Sequence[Example], model: TrainedModel) -> Tensor:
    """Drawn on the device, since sending it there takes longer."""
    height, width = (side // model.config.factor for side in examples[0].pixels.shape[:2])
    noise = torch.empty(len(examples), model.spec.channels, height, width, device=model.device)
    generator = torch.Generator(model.device)
    for row, example in zip(noise, examples, strict=True):
        row.normal_(generator=generator.manual_seed(example.noise_seed))
    return noise


def objective_of(settings: RunSettings) -> Objective:
    return CleanPrediction() if settings.model.prediction == "clean" else HybridLoss()


class Examples:
    def __init__(self, dataset: Dataset, settings: RunSettings) -> None:
        self.settings, self.objective = settings, objective_of(settings)
        model = settings.model
        self.shapes = crop_shapes(model.window, model.stride) if model.window else [model.size]
        self.views = CameraViews(dataset) if model.network.scenery else None
        self.style_splits = None
        if model.network.styles > 1:
            photos = (sample.open_image((64, 64)) for sample in spread_over(dataset, STYLE_PHOTOS))
            self.style_splits = fit_splits(
                np.array(list(map(colour_statistics, photos))), model.network.styles
            )
        self.view_of: dict[int, int] = {}
        self.photos = Photos(
            dataset, settings.size * (settings.augmentation.max_zoom if model.window else PAPER_ZOOM)
        )

    def __call__(self, photo: int, position: int, random: np.random.Generator) -> Example:
        step, slot = divmod(position, self.settings.optimisation.batch_size)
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
            zoom, turning = (augmentation.min_zoom, augmentation.max_zoom), augmentation.any_orientation
            region = scaled_crop(image.size, self.settings.size, shape, zoom, turning, crop_random)
            if augmentation.on_objects and layout.objects and crop_random.random() < augmentation.on_objects:
                region = moved_onto_object(region, scenes.boxes, scenes.class_ids, crop_random)
        else:
            region = paper_crop(image.size, crop_random)
            kept = random.permutation(centred_in(region, scenes.boxes))[: model.network.max_objects]
        scene = None
        if random.random() >= augmentation.unconditional:
            scene = scenes.of(
                region, shape, kept, _outlined(len(layout.objects), augmentation.outlines, random)
            )
        time, rollout_steps, feature_losses = self._role(step, slot, random)
        return Example(
            region.pixels(image, shape, Image.Resampling.LANCZOS),
            view,
            scene,
            Frame(region.frame(), self._view(photo)),
            int(random.integers(2**63)),
            time,
            step,
            rollout_steps,
            feature_losses,
        )

    def _role(self, step: int, slot: int, random: np.random.Generator) -> tuple[float, int, bool]:
        """The last fields of the example in this slot of a batch: rollouts, then ever noisier photos."""
        settings, rollouts = self.settings, self.settings.rollouts_at(step)
        if settings.recipe == "paper":
            return self.objective.time_at(random.random()), 0, False
        if slot < rollouts:
            levels = StraightFlow(settings.model.last_log_snr).levels(settings.model.sampling.steps)
            done = 1 + step % (len(levels) - 1)
            return levels[done].time, done, True
        rank, photos = slot - rollouts, settings.optimisation.batch_size - rollouts
        feature_losses = settings.losses.apply_at(step) and rank < settings.losses.share * photos
        return self.objective.time_at((rank + random.random()) / photos), 0, feature_losses

    def _view(self, photo: int) -> int:
        if photo not in self.view_of:
            if self.views:
                # A fine-tuned network keeps its number of views.
                self.view_of[photo] = self.views.of(*self.photos[photo]) % self.settings.model.network.views
            elif self.style_splits is not None:
                self.view_of[photo] = style_of(self.photos[photo][0], self.style_splits)
        return self.view_of.get(photo, 0)


def _outlined(objects: int, share: float, random: np.random.Generator) -> np.ndarray:
    """Which objects show their outlines: mostly all or none, and at times a mix, as in users' layouts."""
    return random.random(objects if random.random() < MIXED_SHARE else 1) < share
