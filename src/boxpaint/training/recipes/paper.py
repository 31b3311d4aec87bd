"""The published recipe: whole pictures, the hybrid loss, and AdamW at a constant rate."""

from boxpaint.errors import BoxpaintError, suggest
from boxpaint.models.config import ModelConfig, paper_sampling
from boxpaint.models.published import LATENT_AUTOENCODER, PUBLISHED, Published
from boxpaint.training.optimisation import Optimisation
from boxpaint.training.recipes.inputs import RecipeConfig, RecipeInputs
from boxpaint.training.settings import Augmentation, Request


def configure(inputs: RecipeInputs) -> RecipeConfig:
    request, parent = inputs.request, inputs.parent
    if request.window or request.augmentation.keys() & {"any_orientation", "min_zoom", "max_zoom"}:
        raise BoxpaintError(
            "window, min_zoom, max_zoom and any_orientation belong to the default recipe. Leave them out."
        )
    preset = _preset(request)
    size = request.size or (parent.size[0] if parent else preset.size)
    autoencoder = request.autoencoder or (LATENT_AUTOENCODER if preset.latent else None)
    codec, channels = inputs.codec(autoencoder, size, standardise=False)
    network = dict(parent.network if parent else preset.network)
    if not (parent or request.preset):
        network["slots"] = max(network["slots"], inputs.stats.most_objects + 2)
    if request.network.get("scenery"):
        raise BoxpaintError("network: scenery belongs to the default recipe. Leave it out.")
    model = {
        "network": inputs.network(network, channels),
        "classes": inputs.classes,
        "prediction": "noise",
        "codec": codec,
        "size": (size, size),
        "sampling": parent.sampling
        if parent and not parent.student_levels
        else paper_sampling(preset.guidance),
    }
    optimisation = Optimisation(
        batch_size=preset.batch_size,
        optimizer="adamw",
        learning_rate=preset.learning_rate,
        weight_decay=0,
        warmup_steps=0,
        decay_share=0,
        gradient_clip=None,
        ema=0.9999,
        # At the paper's decay, a short run's average is still mostly the weights that it started with.
        ema_warmup=request.preset is None,
    )
    return RecipeConfig(
        size,
        ModelConfig.checked(model, "model"),
        inputs.optimisation(optimisation),
        inputs.augmentation(Augmentation(unconditional=0.2)),
    )


def _preset(request: Request) -> Published:
    name = request.preset
    if name is None:
        name = "coco-256-small" if (request.size or 0) > 128 else "coco-128-small"
        name = "coco-256-latent" if request.autoencoder else name
    if name not in PUBLISHED:
        raise BoxpaintError(f"Unknown preset {name!r}. {suggest(name, PUBLISHED)}")
    return PUBLISHED[name]
