"""The networks behind FID, KID, the Inception Score and CLIP similarity."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from boxpaint.checksums import checksum_of
from boxpaint.errors import fetching
from boxpaint.models.weights import digest_of, read_state, shown_name

REFERENCE = "reference"
# The start of the published file's SHA-256. The file's name includes it too.
REFERENCE_FILE_HASH = "6726825d"


@dataclass(frozen=True)
class FeatureNetwork:
    name: str
    digest: str
    resize: str
    width: int
    run: Callable[[Sequence[Image.Image]], Tensor]
    # The matrix from features to logits. The original Inception Score leaves out the bias, so we do too.
    classifier: np.ndarray | None
    is_reference: bool = False

    @torch.inference_mode()
    def __call__(self, images: Sequence[Image.Image]) -> np.ndarray:
        return self.run(images).float().cpu().numpy()


def load_features(name: str, device: torch.device) -> FeatureNetwork:
    """`name` is `reference`, that network's weights file, `timm/NAME` or a transformers vision model."""
    if name == REFERENCE or Path(name).is_file():
        with fetching("the reference Inception", "Give --features its weights-inception-2015-12-05 file."):
            return _reference(None if name == REFERENCE else Path(name), device)
    with fetching(name, "Give --features reference, timm/NAME or a transformers vision model."):
        return _timm(name, device) if name.startswith("timm/") else _transformers(name, device)


def _reference(file: Path | None, device: torch.device) -> FeatureNetwork:
    from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3, FeatureExtractorInceptionV3

    download = partial(torch.hub.load_state_dict_from_url, map_location="cpu", weights_only=True)
    state = read_state(file) if file else download(URL_INCEPTION_V3, check_hash=True)
    # torch-fidelity unpickles its file unsafely, so give it a copy that holds only tensors.
    with tempfile.TemporaryDirectory() as folder:
        torch.save(state, copy := Path(folder, "inception.pt"))
        network = FeatureExtractorInceptionV3("inception", ["2048"], str(copy)).to(device)

    def run(images: Sequence[Image.Image]) -> Tensor:
        pixels = [pixel_tensor(image).to(device) for image in images]
        alike = len({image.size for image in images}) == 1
        return torch.cat([network(batch)[0] for batch in ([torch.cat(pixels)] if alike else pixels)])

    published = not file or checksum_of(file).startswith(REFERENCE_FILE_HASH)
    name = (
        "inception-2015-12-05" if published else f"the reference Inception's shape, from {file and file.name}"
    )
    resize = "to 299x299, bilinear as in TensorFlow 1"
    return FeatureNetwork(name, digest_of(network), resize, 2048, run, _matrix(network.fc), published)


def _timm(name: str, device: torch.device) -> FeatureNetwork:
    network = timm.create_model(name.removeprefix("timm/"), pretrained=True).eval()
    stated, digest = timm.data.resolve_model_data_config(network), digest_of(network)
    network.to(device, memory_format=torch.channels_last)
    side, head = stated["input_size"][1], network.get_classifier()

    def run(images: Sequence[Image.Image]) -> Tensor:
        pixels = _normalised(images, side, stated["mean"], stated["std"], device)
        return network.forward_head(network.forward_features(pixels), pre_logits=True)

    classifier = _matrix(head) if isinstance(head, nn.Linear) else None
    return FeatureNetwork(name, digest, _resize_note(side), network.head_hidden_size, run, classifier)


def _transformers(name: str, device: torch.device) -> FeatureNetwork:
    from transformers import AutoImageProcessor, AutoModel

    network = AutoModel.from_pretrained(name).eval().to(device)
    stated, side = AutoImageProcessor.from_pretrained(name), 224

    def run(images: Sequence[Image.Image]) -> Tensor:
        pixels = _normalised(images, side, stated.image_mean, stated.image_std, device)
        return network(pixel_values=pixels).pooler_output.flatten(1)

    with torch.inference_mode():
        width = run([Image.new("RGB", (side, side))]).shape[1]
    return FeatureNetwork(shown_name(name), digest_of(network), _resize_note(side), width, run, None)


def pixel_tensor(image: Image.Image) -> Tensor:
    """The image as a uint8 tensor of shape (1, 3, height, width)."""
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)[None]


def _normalised(
    images: Sequence[Image.Image],
    side: int,
    mean: Sequence[float],
    std: Sequence[float],
    device: torch.device,
) -> Tensor:
    scaled = [
        F.interpolate(pixel_tensor(image).to(device) / 255, (side, side), mode="bicubic", antialias=True)
        for image in images
    ]
    shift, scale = (torch.tensor(values, device=device)[:, None, None] for values in (mean, std))
    return (torch.cat(scaled).clamp(0, 1) - shift) / scale


def _resize_note(side: int) -> str:
    return f"to {side}x{side}, bicubic with antialiasing"


def _matrix(layer: nn.Linear) -> np.ndarray:
    return layer.weight.detach().cpu().numpy().T


class Clip:
    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModel, AutoProcessor

        with fetching(name, "Give --clip a transformers CLIP model: its id or its folder."):
            self.network = AutoModel.from_pretrained(name).eval().to(device)
            self.processor = AutoProcessor.from_pretrained(name)
            self.longest = self.network.config.text_config.max_position_embeddings

    @torch.inference_mode()
    def __call__(self, image: Image.Image, prompt: str) -> float:
        """The cosine similarity of the picture and the prompt, from -1 to 1."""
        inputs = self.processor(
            text=[prompt], images=[image], return_tensors="pt", truncation=True, max_length=self.longest
        )
        output = self.network(**inputs.to(self.network.device))
        return torch.cosine_similarity(output.image_embeds, output.text_embeds).item()
