"""A few-step student: its teacher's network, codec and scale."""

import math

from boxpaint.errors import BoxpaintError
from boxpaint.layout import label_key
from boxpaint.models.config import Sampling
from boxpaint.training.distillation import stretches
from boxpaint.training.optimisation import Optimisation
from boxpaint.training.recipes.inputs import RecipeConfig, RecipeInputs
from boxpaint.training.settings import Augmentation

CPU_BATCH_SIZE, GPU_BATCH_SIZE = 4, 32


def configure(inputs: RecipeInputs, passes: int) -> RecipeConfig:
    teacher, request = inputs.parent, inputs.request
    if teacher is None or teacher.student_levels:
        raise BoxpaintError("Distillation needs a teacher that is not itself a student. Name that model.")
    if request.network or request.size or request.window:
        raise BoxpaintError("A student keeps its teacher's network, size and window. Leave them out.")
    used = {label_key(shape.label) for entry in inputs.data.entries for shape in entry.shapes}
    if unknown := sorted(used - teacher.labels.keys()):
        raise BoxpaintError(f"The teacher has no label {unknown[0]!r}. Give the data that it was trained on.")
    model = teacher.changed(
        sampling=Sampling(sampler="ddim", steps=passes, guidance=1),
        student_levels=[stretch[0] for stretch in stretches(teacher, passes)],
    )
    optimisation = Optimisation(
        batch_size=CPU_BATCH_SIZE if inputs.device.type == "cpu" else GPU_BATCH_SIZE,
        learning_rate=5e-4 if teacher.recipe == "default" else 2e-5,
        weight_decay=0,
        warmup_steps=10,
        decay_share=0.8,
    )
    size = round(math.sqrt(math.prod(teacher.size)))
    return RecipeConfig(
        size,
        model,
        inputs.optimisation(optimisation),
        inputs.augmentation(Augmentation(unconditional=0, on_objects=0.5)),
    )
