"""`load` and the pipeline that it returns."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from boxpaint.devices import is_out_of_memory, pick_device, pick_dtype
from boxpaint.errors import BoxpaintError
from boxpaint.layout import Layout
from boxpaint.layout.regions import Region
from boxpaint.models.config import ModelConfig
from boxpaint.models.folder import ModelSource, find_model
from boxpaint.models.loading import load_model
from boxpaint.models.scenes import Scenes
from boxpaint.rendering.canvas import working_size
from boxpaint.rendering.orders import Options, Order, Picture
from boxpaint.rendering.painter import paint
from boxpaint.rendering.record import attach_record, save_picture
from boxpaint.seeding import Purpose, stream

LayoutLike = Layout | Mapping[str, Any]
# A default batch holds this many pixels.
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 8 * 128**2, 8 * 256**2
# Pictures of one working size are batched within runs of this many.
RUN_LENGTH = 32


@dataclass(frozen=True)
class Result:
    """`layouts[i]` is the layout of `images[i]`, with its size."""

    images: list[Image.Image]
    layouts: list[Layout]

    def save(self, path: str | PathLike[str], index: int = 0) -> None:
        """Writes one picture as a PNG that carries its layout and settings."""
        save_picture(self.images[index], Path(path))


class Pipeline:
    def __init__(
        self, source: ModelSource, device: str | torch.device | None, dtype: str | torch.dtype | None
    ) -> None:
        self.name, self.digest = source.name, source.digest()
        self.precision = pick_dtype(dtype or torch.float32)
        self.model = load_model(source, pick_device(device), self.precision)

    @property
    def config(self) -> ModelConfig:
        return self.model.config

    @property
    def labels(self) -> list[str]:
        return list(self.config.classes)

    def __call__(
        self,
        layouts: LayoutLike | Sequence[LayoutLike],
        *,
        n: int = 1,
        seed: int = 0,
        size: tuple[int, int] | None = None,
        preset: str | None = None,
        sampler: str | None = None,
        steps: int | None = None,
        guidance: float | None = None,
        only: int | None = None,
        batch_size: int | None = None,
        noise: Tensor | None = None,
    ) -> Result:
        """`n` pictures of each layout. `noise` replaces the starting noise, and sets the working size."""
        options = {key: value for key, value in locals().items() if key in Options.model_fields}
        if isinstance(layouts, str | PathLike):
            raise BoxpaintError("Give a layout, not a file's name: read it with boxpaint.Layout.read.")
        given = [layouts] if isinstance(layouts, Layout | Mapping) else layouts
        checked = [self._checked(layout, f"layout {index}") for index, layout in enumerate(given)]
        order = Order(checked, Options.checked(options, "options"), self.config)
        if noise is not None:
            self._check_sample(noise, len(order.numbers), "noise")
        drawn = sorted(self.draw(order, order.numbers, batch_size, noise), key=lambda pair: pair[0].number)
        return Result([image for _, image in drawn], [picture.layout for picture, _ in drawn])

    def draw(
        self, order: Order, numbers: Sequence[int], batch_size: int | None = None, noise: Tensor | None = None
    ) -> Iterator[tuple[Picture, Image.Image]]:
        """Yields these pictures of an order batch by batch, in memory that does not grow with their count."""
        if batch_size is not None and batch_size < 1:
            raise BoxpaintError(f"batch_size must be at least 1, not {batch_size}.")
        factor, run = self.config.codec.factor, max(RUN_LENGTH, batch_size or 0)
        batch_pixels = CPU_BATCH_PIXELS if self.model.device.type == "cpu" else GPU_BATCH_PIXELS
        for start in range(0, len(numbers), run):
            by_grid = defaultdict(list)
            for picture in map(order.picture, numbers[start : start + run]):
                width, height = working_size(picture.layout, self.config)
                grid = (
                    (width // factor, height // factor) if noise is None else (noise.shape[3], noise.shape[2])
                )
                by_grid[grid].append(picture)
            for grid, pictures in by_grid.items():
                count = batch_size or max(1, batch_pixels // (grid[0] * grid[1] * factor**2))
                for batch in (pictures[i : i + count] for i in range(0, len(pictures), count)):
                    own_noise = None if noise is None else noise[[p.number - order.numbers[0] for p in batch]]
                    yield from zip(batch, self._draw_batch(order, batch, grid, own_noise), strict=True)

    def _draw_batch(
        self, order: Order, batch: list[Picture], grid: tuple[int, int], noise: Tensor | None
    ) -> Iterator[Image.Image]:
        streams = [stream(order.options.seed, Purpose.PICTURE, picture.number) for picture in batch]
        steps = paint(self.model, [picture.layout for picture in batch], grid, order.sampling, streams, noise)
        try:
            pixels = self.model.codec.decode(deque(steps, maxlen=1)[0].sample)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise BoxpaintError(
                    f"A batch of {len(batch)} does not fit in memory. Lower --batch-size."
                ) from None
            raise
        settings = order.settings() | {"dtype": str(self.precision).removeprefix("torch.")}
        for (number, layout), array in zip(batch, pixels, strict=True):
            assert layout.size is not None
            image = Image.fromarray(array).resize(layout.size, Image.Resampling.LANCZOS)
            # A picture from the caller's noise cannot be made again from a seed.
            origin = {"picture": number} if noise is None else {"seed": None}
            model = {"name": self.name, "sha256": self.digest}
            attach_record(image, layout=layout.to_dict(), settings=settings | origin, model=model)
            yield image

    @torch.no_grad()
    def predict(self, x: Tensor, time: float, layout: LayoutLike | None) -> Tensor:
        """The network's raw output for a batch `x` at a model time. None is "no condition"."""
        self._check_sample(x, len(x), "x")
        height, width = x.shape[2:]
        pixels = width * self.config.codec.factor, height * self.config.codec.factor
        scene = (
            None
            if layout is None
            else Scenes(self._checked(layout, "layout"), self.config).of(Region(), pixels)
        )
        condition = self.model.condition([scene] * len(x), height, width)
        return self.model.output(x.to(self.model.device, torch.float32), float(time), condition)

    def _checked(self, given: LayoutLike, source: str) -> Layout:
        layout = given if isinstance(given, Layout) else Layout.checked(given, source)
        self.config.check(layout, source)
        return layout

    def _check_sample(self, x: Tensor, count: int, name: str) -> None:
        channels, stride = self.config.network.channels, self.config.network.stride
        if x.ndim != 4 or x.shape[:2] != (count, channels) or any(side % stride for side in x.shape[2:]):
            raise BoxpaintError(
                f"{name} has shape {tuple(x.shape)}. Give ({count}, {channels}, height, width),"
                f" with sides that are multiples of {stride}."
            )


def load(
    model: str | PathLike[str] | None = None,
    *,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    vocab: str | PathLike[str] | None = None,
) -> Pipeline:
    """A bundled name, a model or run folder, one of the authors' checkpoints, or a Hugging Face id.

    The default is the bundled `cells`.
    """
    return Pipeline(find_model(model, vocab), device, dtype)
