"""What a text-to-image model takes, from its diffusers configs alone. No torch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from boxpaint.errors import BoxpaintError
from boxpaint.layered.settings import LAYERING, LRDIFF, Layering
from boxpaint.layered.stack import LayerStack
from boxpaint.layered.strategies import Fits, caption_stack
from boxpaint.layout import Layout
from boxpaint.models.config import Sampling
from boxpaint.models.files import Defaults
from boxpaint.models.interface import Grid, ModelSpec
from boxpaint.models.text.family import Family

# The model draws between these multiples of its own size, and no side is longer than the last multiple.
SMALLEST, LARGEST, LONGEST = 0.75, 1.25, 2.5
LRDIFF_STEPS = 50


@dataclass(frozen=True, kw_only=True)
class TextSpec(ModelSpec):
    family: Family

    @classmethod
    def of(
        cls, family: Family, network: Mapping[str, Any], vae: Mapping[str, Any], defaults: Defaults, name: str
    ) -> "TextSpec":
        factor, channels = 2 ** (len(vae["block_out_channels"]) - 1), vae.get("latent_channels", 4)
        if network["in_channels"] != channels * family.packing**2:
            raise BoxpaintError(
                f"{name} takes a picture as well as text, as inpainting models do. Use a text-to-image model."
            )
        if network.get("time_cond_proj_dim"):
            raise BoxpaintError(f"{name} is a latent consistency model, which boxpaint cannot run.")
        cells = network.get("sample_size") or 128
        height, width = (cells, cells) if isinstance(cells, int) else cells
        sampling = defaults.sampling or family.default_sampling(network)
        return cls(
            family=family,
            size=(width * factor, height * factor),
            channels=channels,
            factor=factor,
            stride=factor * max(family.packing, network.get("patch_size", 1)),
            sampling=sampling,
            layering=defaults.layering or LAYERING,
            paper=(Sampling(sampler="ddim", steps=LRDIFF_STEPS, guidance=sampling.guidance), LRDIFF),
            vectors=("contrast", *["dynamic"] * family.has_cross_attention, "constant", "none"),
            guidance=family.guidance(network),
            reads_text=True,
            layer_per_object=True,
            may_block=True,
        )

    def working_size(self, layout: Layout) -> tuple[int, int]:
        size, own_side = layout.size or self.size, math.sqrt(math.prod(self.size))
        ratio = math.sqrt(math.prod(size)) / own_side
        scale = min(max(ratio, SMALLEST), LARGEST) / ratio
        return self.on_stride(*(min(length * scale, LONGEST * own_side) for length in size))

    def layers(self, layout: Layout, grid: Grid, layering: Layering, fits: Fits) -> LayerStack:
        return caption_stack(layout, grid, layering, fits)

    def check(self, layout: Layout, source: object, whole: bool) -> None:
        if layout.negative_prompt and self.guidance != "cfg":
            raise BoxpaintError(f"{source}: {self.family.name} takes no negative prompt. Leave it out.")

    def uses_cfg(self, guidance: float) -> bool:
        """As in diffusers, where users write 0 to turn it off."""
        return self.guidance == "cfg" and guidance > 1

    def min_box_area(self, layout: Layout) -> float:
        """One latent cell."""
        return 0.999 * self.factor**2 / math.prod(self.working_size(layout))
