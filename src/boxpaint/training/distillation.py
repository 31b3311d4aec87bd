"""Distillation: one step of the student lands where several guided steps of its teacher do.

The teacher starts from the student's own samples, so the student learns on the path that it will take.
"""

from collections.abc import Sequence
from itertools import islice, pairwise

import numpy as np
import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import CLEAN
from boxpaint.diffusion.guidance import Guided
from boxpaint.diffusion.schedules import FixedLevels, schedule_for
from boxpaint.diffusion.solvers import multistep
from boxpaint.layout.regions import pixel_box
from boxpaint.models.config import ModelConfig
from boxpaint.models.trained import TrainedModel
from boxpaint.networks.tokens import Scene
from boxpaint.training.examples import Example, noise_of

TEACHER_STEPS = 12, 24
# Below 1, the noisy steps are longer, and the last one, which draws all fine detail, is short.
SPACING = 0.8
# Each object adds as much to the loss as this share of the picture, but no pixel more than this many others.
OBJECT_SHARE, MOST_WEIGHT = 0.05, 10


def stretches(teacher: ModelConfig, passes: int) -> list[list[float]]:
    """For each step of the student, the log-SNRs at which the teacher is evaluated."""
    steps = int(np.clip(teacher.sampling.steps, *TEACHER_STEPS))
    levels = [level.log_snr for level in schedule_for(teacher.prediction, teacher.last_log_snr).levels(steps)]
    edges = (round(steps * (index / passes) ** SPACING) for index in range(passes + 1))
    return [levels[start:end] for start, end in pairwise(edges)]


class DistillationLoss:
    def __init__(self, student: TrainedModel, teacher: TrainedModel) -> None:
        self.student, self.teacher = student, teacher
        self.stretches = stretches(teacher.config, student.config.sampling.steps)

    def __call__(self, examples: Sequence[Example]) -> Tensor:
        student, teacher, schedule = self.student, self.teacher, self.teacher.noise_schedule
        x = noise_of(examples, student)
        scenes, frames = [example.scene for example in examples], [example.frame for example in examples]
        draw, sampling = student.scene_denoiser(scenes, frames, *x.shape[2:]), teacher.config.sampling
        with torch.no_grad():
            conditional = teacher.scene_denoiser(scenes, frames, *x.shape[2:])
            paired = teacher.scene_denoiser(scenes + [None] * len(x), 2 * frames, *x.shape[2:])
        teach = Guided(conditional, paired, sampling.guidance, sampling.guided_range)

        losses, weights = [], _object_weights(scenes, *x.shape[2:]).to(x.device)
        for stretch, following in pairwise([*self.stretches, []]):
            now, to = schedule.at(stretch[0]), schedule.at(following[0]) if following else CLEAN
            with torch.no_grad():
                path = FixedLevels(schedule, [*stretch, *following[:1]])
                *_, last = islice(multistep(teach, x, path, len(stretch), x.clone), len(stretch))
            kept, gain = now.weights_toward(to)
            clean = draw(x, now).x0
            error = clean - (last.sample - kept * x) / gain
            losses.append((weights * error.square()).mean() / max(now.sigma, 0.5) ** 2)
            x = kept * x + gain * clean.detach()
        return torch.stack(losses).mean()


def _object_weights(scenes: Sequence[Scene | None], height: int, width: int) -> Tensor:
    """Loss weights for each cell. Without them, a student would let small objects fade."""
    weights = np.ones((len(scenes), 1, height, width), np.float32)
    for cells, scene in zip(weights, scenes, strict=True):
        for box in scene.boxes.clip(0, 1) if scene else ():
            x0, y0, x1, y1 = pixel_box(tuple(box), (width, height))
            cells[:, y0:y1, x0:x1] += OBJECT_SHARE * height * width / ((x1 - x0) * (y1 - y0))
    return torch.from_numpy(weights.clip(max=MOST_WEIGHT))
