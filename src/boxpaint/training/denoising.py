"""The loss of a network that learns to draw: its denoising error, and the feature losses."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from boxpaint.diffusion.solvers import ddim
from boxpaint.files import replacing
from boxpaint.models.trained import TrainedModel
from boxpaint.networks.tokens import Tokens, tokenize
from boxpaint.seeding import Purpose, stream
from boxpaint.training.examples import Example, noise_of, objective_of
from boxpaint.training.feature_losses import MAX_SHIFT, FeatureLosses
from boxpaint.training.settings import RunSettings

# The adversarial loss fades in over this many steps, while the discriminator learns.
FADE_IN_STEPS = 100


class DenoisingLoss:
    def __init__(
        self, model: TrainedModel, settings: RunSettings, features: FeatureLosses | None, cache: Path
    ) -> None:
        self.model, self.settings, self.features, self.cache = model, settings, features, cache
        self.objective = objective_of(settings)

    def __call__(self, examples: Sequence[Example]) -> Tensor:
        """The value is the denoising error alone, for a readable curve. The gradient has all terms."""
        model, network = self.model, self.model.network
        # Rollouts come first in a batch, and then the other examples that the feature losses see.
        rollouts = sum(example.rollout_steps > 0 for example in examples)
        judged = sum(example.feature_losses for example in examples)
        clean, noise = self._clean(examples), noise_of(examples, model)
        time = torch.tensor([example.time for example in examples]).to(model.device)
        scenes, frames = [example.scene for example in examples], [example.frame for example in examples]
        tokens = tokenize(scenes, network.config, frames).to(model.device)

        x = self.objective.noisy(clean, noise, time)
        if rollouts:
            x[:rollouts] = self._rolled_out(examples[:rollouts], noise[:rollouts])
        output = network(x, time, network.condition(tokens, *x.shape[2:]))
        error = self.objective.error(output, clean, noise, time)[rollouts:].sum()
        if judged:
            extra = self._feature_losses(output[:judged], clean[:judged], tokens, rollouts, examples[0].step)
            error = error + (extra - extra.detach())
        paired_share = 1 - self.settings.rollouts_at(examples[0].step) / self.settings.optimisation.batch_size
        return error / len(examples) / paired_share

    @torch.no_grad()
    def _rolled_out(self, examples: Sequence[Example], noise: Tensor) -> Tensor:
        """What the sampler's first steps make of the noise. The network learns to finish such samples."""
        model, sampling = self.model, self.model.config.sampling
        scenes, frames = [example.scene for example in examples], [example.frame for example in examples]
        denoise = model.scene_denoiser(scenes, frames, *noise.shape[2:])
        steps = ddim(denoise, noise, model.noise_schedule, sampling.steps, noise.clone)
        *_, last = islice(steps, examples[0].rollout_steps)
        # Autocast would reuse the weights that it cast here, which have no gradient.
        torch.clear_autocast_cache()
        return last.sample

    def _feature_losses(
        self, drawn: Tensor, clean: Tensor, tokens: Tokens, rollouts: int, step: int
    ) -> Tensor:
        assert self.features is not None
        losses, codec = self.settings.losses, self.model.codec
        random = stream(self.settings.optimisation.seed, Purpose.SHIFT, step)
        shift = random.integers(-MAX_SHIFT, MAX_SHIFT, 2).tolist()
        layouts = tokens._replace(class_ids=tokens.class_ids[: len(drawn)], boxes=tokens.boxes[: len(drawn)])
        terms = self.features(codec.unscaled(drawn), codec.unscaled(clean), layouts, shift)
        fade = min(1, (step - losses.start_step) / FADE_IN_STEPS)
        perceptual = losses.perceptual * terms.perceptual[rollouts:].sum()
        perceptual = perceptual + losses.rollout_perceptual * terms.perceptual[:rollouts].sum()
        return perceptual + (fade * losses.adversarial * terms.generator + terms.discriminator).sum()

    def _clean(self, examples: Sequence[Example]) -> Tensor:
        codec = self.model.codec
        with torch.autocast(codec.device.type, enabled=False):
            if codec.autoencoder is None:
                return codec.encode(np.stack([example.pixels for example in examples]))
            return torch.stack([self._cached_latent(example) for example in examples]).to(codec.device)

    def _cached_latent(self, example: Example) -> Tensor:
        path = self.cache / f"{example.view}.npy"
        if not path.exists():
            latent = self.model.codec.encode(example.pixels[None])[0].cpu().numpy()
            with replacing(path) as file:
                np.save(file, latent)
        return torch.from_numpy(np.load(path))
