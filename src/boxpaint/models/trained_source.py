"""A LayoutDiffusion model that was found: its spec, its files and its hash. No torch."""

import hashlib
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boxpaint.errors import BoxpaintError
from boxpaint.models.config import ModelConfig
from boxpaint.models.files import RUN_MODEL, SCENERY_FILE, SCENERY_TENSOR, as_one_file, tensor_shapes
from boxpaint.models.interface import Model, ModelSource
from boxpaint.models.layout_spec import LayoutDiffusionSpec
from boxpaint.options import Device, Dtype

if TYPE_CHECKING:
    from boxpaint.networks.unet import LayoutUNet


class TrainedSource(ModelSource):
    def __init__(self, name: str, config: ModelConfig, weights: Path, stored: ModelConfig | None) -> None:
        """`stored` is the config as `config.json` has it, or None for one of the authors' checkpoints."""
        self.name, self.config, self.weights, self.stored = name, config, weights, stored
        self.spec = LayoutDiffusionSpec.of(config)
        self.stored_spec = LayoutDiffusionSpec.of(stored) if stored else None

    @property
    def scenery(self) -> Path | None:
        """The file that holds a fixed camera's scenery. None if the model has none, or came without it."""
        if not self.config.network.scenery:
            return None
        folder = self.weights.parent.resolve()
        in_run = [folder.parent / SCENERY_FILE] if folder.name == RUN_MODEL else []
        places = self.weights, *in_run, folder / SCENERY_FILE
        return next(
            (file for file in places if file.is_file() and SCENERY_TENSOR in tensor_shapes(file)), None
        )

    def check_scenery(self) -> None:
        if self.config.network.scenery and self.scenery is None:
            raise BoxpaintError(
                f"{self.name} draws onto the scenery of a fixed camera, and {SCENERY_FILE} is missing."
                " That file shows the scene, so the training run keeps it outside its model folder."
                f" Name the run with -m, or copy the file into {self.weights.parent}."
            )

    def digest(self) -> str:
        """The hash of the weights, the scenery and the config. It is the same wherever the scenery lies."""
        if (scenery := self.scenery) and scenery != self.weights:
            digest = hashlib.sha256(as_one_file(self.weights, scenery))
        else:
            with self.weights.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        config = self.stored or self.config
        digest.update(config.model_dump_json(exclude_defaults=True, exclude={"format_version"}).encode())
        return digest.hexdigest()

    def load_network(self, with_scenery: bool = True) -> "LayoutUNet":
        """Without its scenery, a fixed camera's network gets a blank one."""
        import torch

        from boxpaint.models.authors import read_as_ours
        from boxpaint.models.weights import build_network, read_weights

        network = self.config.network
        weights = read_weights(self.weights) if self.stored else read_as_ours(self.weights, network)
        if with_scenery:
            self.check_scenery()
            if scenery := self.scenery:
                weights[SCENERY_TENSOR] = read_weights(scenery)[SCENERY_TENSOR]
        elif network.scenery:
            views, width, height = network.scenery
            weights[SCENERY_TENSOR] = torch.zeros(views, network.channels, height, width)
        return build_network(network, weights, self.weights)

    def load(self, device: Device, dtype: Dtype) -> tuple[Model, str]:
        from boxpaint.devices import pick_device, pick_dtype
        from boxpaint.models.codecs import Codec
        from boxpaint.models.trained import TrainedModel

        precision, place = pick_dtype(dtype or "float32"), pick_device(device)
        network = self.load_network().to(place).requires_grad_(False)
        codec = Codec(self.config.codec, place, self.weights.parent)
        return TrainedModel(self.config, network, codec, precision), self.digest()

    def summary(self) -> tuple[dict[str, Any], dict[str, str]]:
        config, most, autoencoder = self.config, self.spec.max_objects, self.config.codec.autoencoder
        facts: dict[str, Any] = {
            "name": self.name,
            "sha256": self.digest(),
            "recipe": config.recipe,
            "parameters": self._parameters(),
            "size": config.size,
            "labels": list(config.classes),
            "max_objects": most,
            "masks": config.network.masks,
            "autoencoder": autoencoder,
            "scenery": self._scenery_place(),
            "sampling": config.sampling.model_dump(),
        }
        shapes = "boxes or masks" if config.network.masks else "boxes"
        return facts, {
            "Model": f"{self.name} ({config.recipe} recipe, {facts['parameters']:,} parameters)",
            "Hash": facts["sha256"],
            "Works on": f"latents of {autoencoder}" if autoencoder else "pixels",
            "Takes": f"up to {most} {shapes} a pass" if most else f"any number of {shapes}",
            "Labels": ", ".join(config.classes),
            **({"Scenery": facts["scenery"]} if facts["scenery"] else {}),
        }

    def _scenery_place(self) -> str | None:
        """It tells a user whether sharing the model's folder also shares a picture of the scene."""
        if (file := self.scenery) is None:
            return "missing" if self.config.network.scenery else None
        return f"{'inside' if file.parent.samefile(self.weights.parent) else 'beside'} the model's folder"

    def _parameters(self) -> int:
        if self.stored:
            return sum(map(math.prod, tensor_shapes(self.weights).values()))
        from boxpaint.models.weights import empty_network

        return sum(weight.numel() for weight in empty_network(self.config.network).parameters())
