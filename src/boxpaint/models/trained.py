"""A loaded LayoutDiffusion model."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.datasets import Sample
from boxpaint.devices import autocast
from boxpaint.diffusion.denoiser import Denoiser, Estimate, NoiseLevel
from boxpaint.diffusion.schedules import FixedLevels, Schedule, schedule_for
from boxpaint.diffusion.tiling import Tile, Tiled
from boxpaint.layered.stack import Condition
from boxpaint.layout import Layout
from boxpaint.layout.label_map import label_map
from boxpaint.layout.regions import Region, box_array
from boxpaint.models.codecs import Codec
from boxpaint.models.config import ModelConfig
from boxpaint.models.interface import Grid, Model
from boxpaint.models.layout_spec import LayoutDiffusionSpec
from boxpaint.networks.styles import style_of
from boxpaint.networks.tokens import Frame, Scene, tokenize
from boxpaint.networks.unet import LayoutEmbedding, LayoutUNet

# A canvas up to this many training windows a side runs whole, and a larger one runs as tiles. A whole canvas
# keeps one look from edge to edge, but its attention costs the square of its area.
WINDOWS_PER_TILE = 6


class Scenes:
    """One layout, ready to be cut into the scenes of many regions."""

    def __init__(self, layout: Layout, config: ModelConfig) -> None:
        self.layout, self.config = layout, config
        self.class_ids = np.array([config.class_id(item.label) for item in layout.objects], np.int64)
        self.boxes = box_array(layout)
        self.has_outline = np.array([item.has_outline for item in layout.objects], bool)

    def of(
        self,
        region: Region,
        pixels: tuple[int, int],
        kept: np.ndarray | None = None,
        outlines: bool | np.ndarray = True,
    ) -> Scene:
        """The region, drawn at `pixels`, with the `kept` objects: by default, all that show in it.

        `outlines` says, for all of the layout's objects or for each, whether its outline is used.
        """
        network = self.config.network
        if kept is None:
            width, height = pixels[::-1] if region.transpose else pixels
            kept = region.visible(self.boxes, (1 / width, 1 / height))
        objects = [self.layout.objects[index] for index in kept]
        outlined = (self.has_outline & outlines & network.masks)[kept]
        size = pixels[0] // self.config.factor, pixels[1] // self.config.factor
        masks = labels = None
        if network.label_map:
            labels = label_map(
                zip(self.class_ids[kept].tolist(), objects, outlined, strict=True), region, size
            )
        elif outlined.any():
            grid = size[0] // network.patch, size[1] // network.patch
            masks = np.stack([region.coverage(item, grid) for item in objects]) * outlined[:, None, None]
        # A fixed camera's small crops cut most objects, and a clipped box would squash the class's template.
        boxes = region.boxes(self.boxes[kept], clipped=network.scenery is None)
        return Scene(self.class_ids[kept], boxes, masks, labels)


class TrainedModel(Model):
    def __init__(
        self, config: ModelConfig, network: LayoutUNet, codec: Codec, dtype: torch.dtype = torch.float32
    ) -> None:
        self.config, self.network, self.codec, self.dtype = config, network, codec, dtype
        self.spec = LayoutDiffusionSpec.of(config)
        schedule = schedule_for(config.prediction, config.last_log_snr)
        self.noise_schedule = (
            FixedLevels(schedule, config.student_levels) if config.student_levels else schedule
        )

    def schedule(self, sampler: str, grid: Grid) -> Schedule:
        return self.noise_schedule

    def denoiser(self, conditions: Sequence[Condition], grid: Grid, guidance: float = 1) -> Denoiser:
        config, (across, down) = self.config, grid
        scenes = [
            Scenes(one.content, config) if isinstance(one.content, Layout) else None for one in conditions
        ]

        def for_tile(tile: Tile) -> Denoiser:
            left, top, width, height = tile
            region = Region((left / across, top / down, (left + width) / across, (top + height) / down))
            pixels = width * config.factor, height * config.factor
            seen = [scene.of(region, pixels) if scene else None for scene in scenes]
            affine = np.vstack([region.frame(), np.array([0, 0, 1], np.float32)])
            frames = [Frame(Region(one.crop).frame() @ affine, one.view) for one in conditions]
            return self.scene_denoiser(seen, frames, height, width)

        side = WINDOWS_PER_TILE * config.window // config.factor if config.window else max(grid)
        if max(grid) <= side:
            return for_tile(Tile(0, 0, *grid))
        return Tiled(for_tile, grid, side, config.network.stride)

    def predict(self, x: Tensor, time: float, layout: Layout | None) -> Tensor:
        (height, width), factor = x.shape[2:], self.config.factor
        scene = (
            Scenes(layout, self.config).of(Region(), (width * factor, height * factor)) if layout else None
        )
        return self.output(x, time, self.condition([scene] * len(x), [Frame()] * len(x), height, width))

    def condition(
        self, scenes: Sequence[Scene | None], frames: Sequence[Frame], height: int, width: int
    ) -> LayoutEmbedding:
        tokens = tokenize(scenes, self.config.network, frames)
        with autocast(self.device, self.dtype):
            return self.network.condition(tokens.to(self.device), height, width)

    def output(self, x: Tensor, time: float, condition: LayoutEmbedding) -> Tensor:
        with autocast(self.device, self.dtype):
            return self.network(x, x.new_full((len(x),), time), condition)

    def scene_denoiser(
        self, scenes: Sequence[Scene | None], frames: Sequence[Frame], height: int, width: int
    ) -> Denoiser:
        """The denoiser for a batch with one sample per scene. The layout is encoded here, once."""
        condition = self.condition(scenes, frames, height, width)

        def denoise(x: Tensor, level: NoiseLevel) -> Estimate:
            predicted, *variance = self.output(x, level.time, condition).split(x.shape[1], dim=1)
            if self.config.prediction == "noise":
                predicted = level.x0(x, predicted)
            return Estimate(predicted, (variance[0] + 1) / 2 if variance else None)

        return denoise

    def views_of(self, photos: Sequence[Sample]) -> list[int | None]:
        if not self.config.network.scenery or self.config.network.views == 1:
            return super().views_of(photos)
        return [
            self.nearest_view(photo.open_image(self.config.size)) if photo.image_path else None
            for photo in photos
        ]

    def nearest_view(self, picture: Image.Image) -> int:
        if styles := self.network.styles:
            return style_of(picture, styles.splits.cpu().numpy())
        if not (scenery := self.network.scenery):
            return 0
        height, width = (side * self.config.factor for side in scenery.pictures.shape[2:])
        seen = self.codec.encode(np.array(picture.resize((width, height)))[None])
        return int((scenery.pictures - seen).abs().mean((1, 2, 3)).argmin())
