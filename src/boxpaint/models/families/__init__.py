"""The families of text-to-image models, one in each file. docs/adding-a-model.md shows how to add one."""

from boxpaint.models.families.flux import Flux
from boxpaint.models.families.sd3 import SD3
from boxpaint.models.families.sdxl import SDXL
from boxpaint.models.families.stable_diffusion import StableDiffusion
from boxpaint.models.text.family import Family

# A single file belongs to the last family whose tensors it has.
FAMILIES: list[Family] = [
    StableDiffusion(),
    SDXL(),
    SD3(),
    Flux(),
]
