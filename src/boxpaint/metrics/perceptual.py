"""LPIPS (Zhang et al. 2018), with its authors' linear weights from the `lpips` package."""

from importlib.metadata import distribution
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from torch import Tensor, nn
from torchvision import models

from boxpaint.checksums import checksum_of
from boxpaint.errors import BoxpaintError, fetching
from boxpaint.metrics.features import pixel_tensor
from boxpaint.models.weights import read_state

VGG_WEIGHTS = "timm/vgg16.tv_in1k"
# The start of the SHA-256 of torchvision's file. The file's name includes it too.
ALEXNET_FILE_HASH = "7be5be79"
# Each backbone, and the indices of the layers whose activations are compared.
TRUNKS = {"alex": (models.alexnet, (1, 4, 7, 9, 11)), "vgg": (models.vgg16, (3, 8, 15, 22, 29))}
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LEAST_SIDE = 32


class Lpips(nn.Module):
    def __init__(self, name: str) -> None:
        """`alex`, `vgg`, or a file with torchvision's weights of either."""
        super().__init__()
        with fetching(f"LPIPS's {name}", "Give --lpips a file of torchvision's AlexNet or VGG-16 weights."):
            state = {key: value for key, value in _trunk_state(name).items() if key.startswith("features.")}
            self.kind = "vgg" if "features.28.weight" in state else "alex"
            build, self.taps = TRUNKS[self.kind]
            with torch.device("meta"):
                self.features = build().features
            self.load_state_dict(state, assign=True)
        is_alexnet_file = name not in TRUNKS and checksum_of(Path(name)).startswith(ALEXNET_FILE_HASH)
        self.is_reference = name == "alex" or is_alexnet_file
        file = distribution("lpips").locate_file(f"lpips/weights/v0.1/{self.kind}.pth")
        linear = read_state(Path(str(file)))
        self.linear = nn.ParameterList(
            linear[f"lin{index}.model.1.weight"] for index in range(len(self.taps))
        )

    @torch.inference_mode()
    def forward(self, first: Image.Image, second: Image.Image) -> float:
        size = max(first.width, LEAST_SIDE), max(first.height, LEAST_SIDE)
        x = torch.cat([pixel_tensor(image.resize(size)) for image in (first, second)])
        x = x.to(self.linear[0].device) / 255
        x = (x - x.new_tensor(MEAN)[:, None, None]) / x.new_tensor(STD)[:, None, None]
        weights, distance = iter(self.linear), 0.0
        for index, layer in enumerate(self.features[: self.taps[-1] + 1]):
            x = layer(x)
            if index in self.taps:
                unit = x / (x.norm(dim=1, keepdim=True) + 1e-10)
                distance += (unit.diff(dim=0).square() * next(weights)).sum(1).mean().item()
        return distance


def _trunk_state(name: str) -> dict[str, Tensor]:
    if name == "alex":
        return dict(models.AlexNet_Weights.IMAGENET1K_V1.get_state_dict(check_hash=True, weights_only=True))
    if name == "vgg":
        return read_state(Path(hf_hub_download(VGG_WEIGHTS, "model.safetensors")))
    if not Path(name).is_file():
        raise BoxpaintError(f"--lpips {name} is not a file. Give alex, vgg, or a file of their weights.")
    return read_state(Path(name))
