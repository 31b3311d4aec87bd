"""`load` and the pipeline that it returns."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.checksums import check_replaceable
from boxpaint.datasets import Sample
from boxpaint.devices import is_out_of_memory
from boxpaint.editing.editor import Editor
from boxpaint.editing.labels import labels_after
from boxpaint.editing.plan import EditPlan, plan_edit
from boxpaint.errors import BoxpaintError
from boxpaint.layered.captions import check_captions
from boxpaint.layered.sheet import LayerSheet
from boxpaint.layout import Layout
from boxpaint.layout.regions import Region
from boxpaint.models.folder import AnySource, find_model
from boxpaint.models.loading import load_model
from boxpaint.models.scenes import Scenes
from boxpaint.models.text.source import Extras
from boxpaint.models.trained import TrainedModel
from boxpaint.networks.tokens import Frame
from boxpaint.sampling.canvas import working_size
from boxpaint.sampling.engines import AnyModel, engine_for
from boxpaint.sampling.idle_options import refuse_idle_options
from boxpaint.sampling.plan import AnyConfig, GenerationPlan, Options, Picture
from boxpaint.sampling.record import attach_record, save_picture
from boxpaint.sampling.sample import paint
from boxpaint.sampling.visibility import Labels, Unlabelled, describe
from boxpaint.seeding import Purpose, stream

LayoutLike = Layout | Mapping[str, Any]
AnyPath = str | PathLike[str]
# Is called after each step with the share done, and a function that decodes the pictures so far.
OnStep = Callable[[float, Callable[[], list[Image.Image]]], None]
# A default batch holds this many pixels.
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS, GPU_TEXT_BATCH_PIXELS = 8 * 128**2, 8 * 256**2, 8 * 512**2
# Pictures of one working size are batched within runs of this many.
RUN_LENGTH = 32


@dataclass(frozen=True)
class Result:
    """Each list has an item for each picture."""

    images: list[Image.Image]
    # The objects that the picture shows, with the picture's size.
    layouts: list[Layout]
    # Whether the model's safety checker blacked the picture out. Its layout then has no objects.
    blocked: list[bool]
    # With `save_layers`, a sheet of the layers' intermediate pictures.
    layers: list[Image.Image | None]
    # The objects that are hidden or too small to draw, and so are not in `layouts`.
    unlabelled: list[tuple[Unlabelled, ...]]

    def save(self, path: AnyPath, index: int = 0, *, overwrite: bool = False) -> None:
        """Writes one picture as a PNG that carries its layout and settings.

        It replaces a file only if boxpaint wrote that file and nobody has changed it, or with `overwrite`.
        """
        if not overwrite:
            check_replaceable(Path(path), "Name another file, or give overwrite=True.")
        save_picture(self.images[index], Path(path))


class GeneratedPicture(NamedTuple):
    # Its layout has only the objects that show.
    picture: Picture
    image: Image.Image
    blocked: bool
    layers: Image.Image | None
    unlabelled: tuple[Unlabelled, ...] = ()


class Pipeline:
    def __init__(
        self, source: AnySource, device: str | torch.device | None, dtype: str | torch.dtype | None
    ) -> None:
        self.name = source.name
        self.model: AnyModel
        self.model, self.digest = load_model(source, device, dtype)
        self.precision = str(self.model.dtype).removeprefix("torch.")

    @property
    def config(self) -> AnyConfig:
        return self.model.config

    @property
    def device_name(self) -> str:
        device = self.model.device
        if device.type == "cpu":
            return f"CPU, {torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}"
        return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type

    @property
    def labels(self) -> list[str] | None:
        """None for a text-to-image model, which takes any."""
        return list(self.model.config.classes) if isinstance(self.model, TrainedModel) else None

    def views_of(self, photos: Sequence[Sample]) -> list[int | None]:
        return self.model.views_of(photos) if isinstance(self.model, TrainedModel) else [None] * len(photos)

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
        negative: str | None = None,
        layered: float | None = None,
        vector: str | None = None,
        strength: float | None = None,
        overlap: str | None = None,
        save_layers: bool = False,
        only: int | None = None,
        batch_size: int | None = None,
        noise: Tensor | None = None,
    ) -> Result:
        """`n` pictures of each layout. `noise` replaces the starting noise, and sets the working size."""
        options = {key: value for key, value in locals().items() if key in Options.model_fields}
        if isinstance(layouts, str | PathLike):
            raise BoxpaintError("Give a layout, not a file's name: read it with boxpaint.Layout.read.")
        given = [layouts] if isinstance(layouts, Layout | Mapping) else layouts
        checked = [_as_layout(layout, f"layout {index}") for index, layout in enumerate(given)]
        order = GenerationPlan(checked, Options.checked(options, "options"), self.config)
        for index, layout in enumerate(checked):
            order.check(layout, f"layout {index}")
            self.check_captions(order, layout, f"layout {index}")
        self.check_options(order)
        if noise is not None:
            self._check_sample(noise, len(order.numbers), "noise")
        return _result(self.draw(order, map(order.picture, order.numbers), batch_size, noise))

    def edit(
        self,
        image: Image.Image | AnyPath,
        *,
        target: LayoutLike,
        source: LayoutLike | None = None,
        batch_size: int | None = None,
        **options: Any,
    ) -> Result:
        """Changes the picture of `source` into one of `target`, and redraws only around what differs.

        `source` and the settings default to those that one of our pictures carries. The options are those
        of a call, and `margin`.
        """
        old = None if source is None else _as_layout(source, "source")
        edit = plan_edit(image, old, _as_layout(target, "target"), options, self.name, self.config)
        edit.check("target")
        return _result(self.draw_edit(edit, "target", batch_size))

    def draw_edit(
        self, edit: EditPlan, source: object, batch_size: int | None = None, on_step: OnStep | None = None
    ) -> Iterator[GeneratedPicture]:
        order, patches = edit.order, edit.patches
        for patch in patches:
            self.check_captions(order, patch.layout, source)
        layouts = [patch.layout for patch in patches] or order.layouts
        refuse_idle_options(self.model, order, layouts, edit.given)
        labels = labels_after(edit)
        count = self._batch_size(
            batch_size, max((math.prod(patch.window.working) for patch in patches), default=1)
        )
        for number in order.numbers:
            editor = Editor(self.model, edit, stream(order.options.seed, Purpose.EDIT, number), count)
            with _fitting_in_memory(count):
                for share, so_far in editor.run():
                    if on_step:
                        on_step(share, partial(_listed, so_far))
            image, blocked = editor.picture, False
            if patches and not isinstance(self.model, TrainedModel):
                # The watermark would change pixels outside the edit, so only the verdict is kept.
                (blocked,) = self.model.screen(np.array(image)[None])[1]
            image = Image.new("RGB", image.size) if blocked else image
            if edit.picture.mode == "RGBA":
                image.putalpha(edit.picture.getchannel("A"))
            self._sign(
                image,
                order,
                labels,
                blocked,
                picture=number,
                margin=edit.options.margin,
            )
            yield GeneratedPicture(Picture(number, labels.layout), image, blocked, None, labels.unlabelled)

    def check_options(self, order: GenerationPlan, names: Collection[str] | None = None) -> None:
        """Refuses an option, of all or of `names`, that would change none of the order's pictures."""
        refuse_idle_options(
            self.model, order, order.layouts, Options.model_fields if names is None else names
        )

    def check_captions(self, order: GenerationPlan, layout: Layout, source: object) -> None:
        if not isinstance(self.model, TrainedModel):
            check_captions(order.with_options(layout), order.layering, self.model.overflow, source)

    def draw(
        self,
        order: GenerationPlan,
        pictures: Iterable[Picture],
        batch_size: int | None = None,
        noise: Tensor | None = None,
        on_step: OnStep | None = None,
    ) -> Iterator[GeneratedPicture]:
        """Yields these pictures of an order batch by batch, in memory that does not grow with their count."""
        factor, waiting = self.config.factor, iter(pictures)
        while run := list(islice(waiting, max(RUN_LENGTH, batch_size or 0))):
            by_grid = defaultdict(list)
            for picture in run:
                width, height = working_size(picture.layout, self.config)
                grid = (
                    (width // factor, height // factor) if noise is None else (noise.shape[3], noise.shape[2])
                )
                by_grid[grid, order.view(picture.number)].append(picture)
            for (grid, _), alike in by_grid.items():
                count = self._batch_size(batch_size, grid[0] * grid[1] * factor**2)
                for batch in (alike[i : i + count] for i in range(0, len(alike), count)):
                    own_noise = None if noise is None else noise[[p.number - order.numbers[0] for p in batch]]
                    with _fitting_in_memory(count):
                        yield from self._draw_batch(order, batch, grid, count, own_noise, on_step)

    def _batch_size(self, asked: int | None, pixels: int) -> int:
        if asked is not None and asked < 1:
            raise BoxpaintError(f"batch_size must be at least 1, not {asked}.")
        on_gpu = GPU_BATCH_PIXELS if isinstance(self.model, TrainedModel) else GPU_TEXT_BATCH_PIXELS
        return asked or max(1, (CPU_BATCH_PIXELS if self.model.device.type == "cpu" else on_gpu) // pixels)

    def _draw_batch(
        self,
        order: GenerationPlan,
        batch: list[Picture],
        grid: tuple[int, int],
        batch_size: int,
        noise: Tensor | None,
        on_step: OnStep | None,
    ) -> Iterator[GeneratedPicture]:
        model, layouts = self.model, [picture.layout for picture in batch]
        engine = engine_for(model, grid, order.sampling, Frame(view=order.view(batch[0].number)))
        streams = [stream(order.options.seed, Purpose.PICTURE, picture.number) for picture in batch]
        sheets = [LayerSheet() for _ in batch] if order.options.save_layers else []
        watch = (lambda index, plane, estimate: sheets[index].add(plane, estimate)) if sheets else None
        for done, step in enumerate(
            paint(engine, layouts, order.layering, streams, batch_size, noise, watch), 1
        ):
            if on_step:
                on_step(done / order.sampling.steps, partial(self._previews, step.x0))
        pixels, blocked = self._pixels(step.sample)
        for index, (number, layout) in enumerate(batch):
            assert layout.size is not None
            image = Image.fromarray(pixels[index]).resize(layout.size, Image.Resampling.LANCZOS)
            # A picture from the caller's noise cannot be made again from a seed.
            origin = {"picture": number} if noise is None else {"seed": None}
            labels = order.shown(layout, (grid[0] * self.config.factor, grid[1] * self.config.factor))
            self._sign(image, order, labels, blocked[index], **origin)
            shown = sheets and not blocked[index]
            layers = sheets[index].draw(lambda samples: self._pixels(samples)[0]) if shown else None
            yield GeneratedPicture(
                Picture(number, labels.layout), image, blocked[index], layers, labels.unlabelled
            )

    def _sign(
        self, image: Image.Image, order: GenerationPlan, labels: Labels, blocked: bool, **more: Any
    ) -> None:
        unlabelled = [item.model_dump(mode="json", exclude_defaults=True) for item, _ in labels.unlabelled]
        attach_record(
            image,
            layout=labels.layout.to_dict(),
            settings=order.settings() | {"dtype": self.precision} | more,
            model={"name": self.name, "sha256": self.digest},
            **({"blocked": True} if blocked else {}),
            **({"unlabelled": unlabelled} if unlabelled else {}),
        )

    def _previews(self, samples: Tensor) -> list[Image.Image]:
        return [Image.fromarray(pixels) for pixels in self._pixels(samples)[0]]

    def _pixels(self, samples: Tensor) -> tuple[np.ndarray, list[bool]]:
        """And which of the pictures a safety checker blocked."""
        pixels = self.model.codec.decode(samples.to(self.model.device))
        if isinstance(self.model, TrainedModel):
            return pixels, [False] * len(pixels)
        return self.model.screen(pixels)

    @torch.no_grad()
    def predict(self, x: Tensor, time: float, layout: LayoutLike | None) -> Tensor:
        """A trained network's raw output for a batch `x` at a model time. None is "no condition"."""
        if not isinstance(model := self.model, TrainedModel):
            raise BoxpaintError(f"{self.name} is a text-to-image model, whose network takes no layout.")
        self._check_sample(x, len(x), "x")
        (height, width), factor, scene = x.shape[2:], self.config.factor, None
        if layout is not None:
            model.config.check(checked := _as_layout(layout, "layout"), "layout", whole=True)
            scene = Scenes(checked, model.config).of(Region(), (width * factor, height * factor))
        condition = model.condition([scene] * len(x), [Frame()] * len(x), height, width)
        return model.output(x.to(model.device, torch.float32), float(time), condition)

    def _check_sample(self, x: Tensor, count: int, name: str) -> None:
        channels, stride = self.config.channels, self.config.stride // self.config.factor
        if x.ndim != 4 or x.shape[:2] != (count, channels) or any(side % stride for side in x.shape[2:]):
            raise BoxpaintError(
                f"{name} has shape {tuple(x.shape)}. Give ({count}, {channels}, height, width),"
                f" with sides that are multiples of {stride}."
            )


def _listed(picture: Callable[[], Image.Image]) -> list[Image.Image]:
    return [picture()]


def _result(pictures: Iterator[GeneratedPicture]) -> Result:
    drawn = sorted(pictures, key=lambda one: one.picture.number)
    for note in describe(item for one in drawn for item in one.unlabelled):
        warnings.warn(note, stacklevel=3)
    return Result(
        [one.image for one in drawn],
        [one.picture.layout.changed(objects=()) if one.blocked else one.picture.layout for one in drawn],
        [one.blocked for one in drawn],
        [one.layers for one in drawn],
        [one.unlabelled for one in drawn],
    )


@contextmanager
def _fitting_in_memory(count: int) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise BoxpaintError(
            f"A batch of {count} does not fit in memory. Lower --batch-size or --size."
        ) from None


def _as_layout(given: LayoutLike, source: str) -> Layout:
    return given if isinstance(given, Layout) else Layout.checked(given, source)


def load(
    model: Any = None,
    *,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    vocab: AnyPath | None = None,
    lora: AnyPath | Sequence[AnyPath] = (),
    vae: AnyPath | None = None,
    offload: bool = False,
    base: AnyPath | None = None,
) -> Pipeline:
    """A bundled name, a folder, a checkpoint, a Hugging Face id or a loaded diffusers pipeline.

    The default is the bundled `cells`. `lora`, `vae`, `offload` and `base` are for text-to-image models.
    """
    loras = [fspath(one) for one in ([lora] if isinstance(lora, str | PathLike) else lora)]
    extras = Extras(loras, fspath(vae) if vae else None, offload, fspath(base) if base else None)
    return Pipeline(find_model(model, vocab, extras), device, dtype)
