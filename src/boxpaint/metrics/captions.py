"""CLIP's similarity between a picture and its prompt."""

import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from boxpaint.models.pretrained import fetching


class Clip:
    def __init__(self, name: str, device: torch.device) -> None:
        with fetching(name, "Give --clip a transformers CLIP model: its id or its folder."):
            self.network = AutoModel.from_pretrained(name).eval().to(device)
            self.processor = AutoProcessor.from_pretrained(name)
            self.longest = self.network.config.text_config.max_position_embeddings

    @torch.inference_mode()
    def __call__(self, image: Image.Image, prompt: str) -> float:
        """The cosine between the image's and the prompt's embeddings, from -1 to 1."""
        inputs = self.processor(
            text=[prompt], images=[image], return_tensors="pt", truncation=True, max_length=self.longest
        )
        output = self.network(**inputs.to(self.network.device))
        return torch.cosine_similarity(output.image_embeds, output.text_embeds).item()
