"""Refusing options that would change nothing in a job's pictures."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from boxpaint.diffusion.denoiser import Estimate, NoiseLevel
from boxpaint.diffusion.solvers import SOLVERS
from boxpaint.errors import BoxpaintError
from boxpaint.layered.stack import LayerStack, Subject
from boxpaint.layout import Layout
from boxpaint.models.config import Sampling
from boxpaint.models.interface import Model
from boxpaint.sampling.plan import GenerationPlan

LAYER_OPTIONS = "layered", "vector", "strength", "overlap"
# These values turn a feature off, which holds whether or not the job would have used it.
OFF = {"guidance": 1, "negative": "", "layered": 0, "vector": "none", "strength": 0}


def refuse_idle_options(
    model: Model, plan: GenerationPlan, layouts: Sequence[Layout], names: Collection[str]
) -> None:
    """Each option in `names` must act on at least one layout. The model's own default always passes."""
    defaults = dict(plan.preset[1]) | {"guidance": plan.spec.sampling.guidance}
    for name in ("guidance", "negative", *LAYER_OPTIONS):
        value = plan.options.get(name)
        if name not in names or value in (None, defaults.get(name), OFF.get(name)):
            continue
        problem = (
            _layer_problem(name, plan, layouts)
            if name in LAYER_OPTIONS
            else _guidance_problem(name, plan, model)
        )
        if problem:
            raise BoxpaintError(f"--{name} would change nothing: {problem}")


def _guidance_problem(name: str, plan: GenerationPlan, model: Model) -> str | None:
    spec, sampling = plan.spec, plan.sampling
    if spec.guidance != "cfg":
        acts = spec.guidance == "embedded" or sampling.guidance <= 1
        return None if acts else "this model has no guidance. Leave it out."
    if name == "negative" and not spec.uses_cfg(sampling.guidance):
        return "a negative prompt acts through guidance, which is off. Give a --guidance above 1."
    span = sampling.guided_range
    if span and not any(span[0] <= at <= span[1] for at in _log_snrs(model, sampling)):
        return (
            f"this model is guided only at log-SNRs from {span[0]:g} to {span[1]:g},"
            f" and with --steps {sampling.steps} no step lies there. Give more --steps."
        )
    return None


def _log_snrs(model: Model, sampling: Sampling) -> list[float]:
    """Where the solver will evaluate the model. Some solvers pick their own levels, so it is run on zeros."""
    seen, zero = [], torch.zeros(1)

    def record(x: Tensor, level: NoiseLevel) -> Estimate:
        seen.append(level.log_snr)
        return Estimate(zero, None)

    schedule = model.schedule(sampling.sampler, model.spec.grid(model.spec.size))
    deque(SOLVERS[sampling.sampler](record, zero, schedule, sampling.steps, zero.clone), maxlen=0)
    return seen


def _layer_problem(name: str, plan: GenerationPlan, layouts: Sequence[Layout]) -> str | None:
    def stacks(**changes: str) -> Iterator[LayerStack]:
        layering, spec = plan.layering.changed(**changes), plan.spec
        for layout in map(plan.with_options, layouts):
            yield spec.layers(layout, spec.grid(spec.working_size(layout)), layering, lambda caption: True)

    def subjects() -> Iterator[Subject]:
        return (layer.subject for stack in stacks() for layer in stack.layers if layer.subject)

    if not plan.layering.layered:
        return "--layered 0 turns the layers off. Leave out one of the two."
    if all(stack.is_flat for stack in stacks()):
        return "it acts on layers, and the model draws this layout whole. Leave it out."
    vector = plan.layering.vector
    if name == "layered" and vector == "none" and not any(stack.whole for stack in stacks()):
        return "the model cannot take so many objects at once, so every step is layered. Leave it out."
    if name == "overlap" and all(map(_same_weights, stacks(overlap="front"), stacks(overlap="average"))):
        return "no two layers of equal z overlap. Leave it out."
    if name == "strength" and vector == "none":
        return "vision guidance is off. Give a --vector too."
    if name in ("vector", "strength") and next(subjects(), None) is None:
        return "it steers objects that have a layer of their own, and none has. Leave it out."
    if name == "strength" and all(subject.item.strength is not None for subject in subjects()):
        return 'every object has a "strength" of its own. Leave it out.'
    if name == "vector" and vector != "constant" and all(subject.item.color for subject in subjects()):
        return 'every object has a "color", which takes its place. Leave it out.'
    return None


def _same_weights(one: LayerStack, other: LayerStack) -> bool:
    return len(one.layers) == len(other.layers) and all(
        first.weight is None or second.weight is None or np.allclose(first.weight, second.weight, atol=1e-6)
        for a, b in zip(one.layers, other.layers, strict=True)
        for first, second in ((a.early, b.early), (a.late, b.late))
    )
