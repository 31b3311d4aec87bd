"""`load` and the pipeline that it returns."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boxpaint.checksums import check_replaceable
from boxpaint.datasets import Sample
from boxpaint.devices import is_out_of_memory
from boxpaint.editing.editor import Editor
from boxpaint.editing.plan import EditPlan, ImageLike, labels_after, plan_edit
from boxpaint.errors import BoxpaintError
from boxpaint.keywords import OnProgress, ignore_progress, keywords
from boxpaint.layered.captions import check_captions
from boxpaint.layered.sheet import LayerSheet
from boxpaint.layout import Layout
from boxpaint.models.folder import find_model
from boxpaint.models.interface import Grid, ModelSource, ModelSpec
from boxpaint.options import AnyPath, Device, Dtype, EditOptions, GenerateOptions, LoadOptions
from boxpaint.sampling.idle_options import refuse_idle_options
from boxpaint.sampling.plan import RUN_LENGTH, GenerationPlan, Picture
from boxpaint.sampling.record import attach_record, save_picture
from boxpaint.sampling.sample import sample
from boxpaint.sampling.visibility import Labels, Unlabelled, describe
from boxpaint.seeding import Purpose, stream

LayoutLike = Layout | Mapping[str, Any] | Sample | AnyPath
# Is called after each step with the share of the batch that is done, and a function that gives previews.
OnStep = Callable[[float, Callable[[], list[Image.Image]]], None]
# The pixels in a default batch on a CPU.
CPU_BATCH_PIXELS = 8 * 128**2


@dataclass(frozen=True)
class Result:
    """What a pipeline drew. Each list has an item for each picture.

    Attributes:
        images: The pictures, as Pillow images.
        layouts: The objects that each picture shows, with the picture's size.
        blocked: Whether the model's safety checker blacked the picture out. Its layout then has no objects.
        layers: With `save_layers`, a sheet of the layers' intermediate pictures.
        unlabelled: The objects that are hidden or too small to draw, and so are not in `layouts`.
    """

    images: list[Image.Image]
    layouts: list[Layout]
    blocked: list[bool]
    layers: list[Image.Image | None]
    unlabelled: list[tuple[Unlabelled, ...]]

    def save(self, path: AnyPath, index: int = 0, *, overwrite: bool = False) -> None:
        """Writes one picture as a PNG that carries its layout and settings.

        Args:
            path: The file to write.
            index: Which of the pictures.
            overwrite: Replace any file. Otherwise only an unchanged one that boxpaint wrote is replaced.
        """
        if not overwrite:
            check_replaceable(Path(path), "Name another file, or give overwrite=True.")
        save_picture(self.images[index], Path(path))


class GeneratedPicture(NamedTuple):
    number: int
    image: Image.Image
    # The objects that it shows, and those that it does not.
    layout: Layout
    unlabelled: tuple[Unlabelled, ...]
    blocked: bool
    layers: Image.Image | None = None


class Pipeline:
    """A loaded model that draws and edits pictures. `boxpaint.load` makes one."""

    def __init__(self, source: ModelSource, device: Device, dtype: Dtype) -> None:
        self.name = source.name
        self.model, self.digest = source.load(device, dtype)
        self.precision = str(self.model.dtype).removeprefix("torch.")

    @property
    def config(self) -> ModelSpec:
        """What the model takes, and its default `size`, `sampling` and `layering`."""
        return self.model.spec

    @property
    def labels(self) -> list[str] | None:
        """The labels that the model knows. None for a text-to-image model, which takes any."""
        return None if self.config.classes is None else list(self.config.classes)

    @keywords
    def __call__(
        self,
        layouts: LayoutLike | Sequence[LayoutLike],
        *,
        noise: Tensor | np.ndarray | None = None,
        on_step: OnStep | None = None,
        on_progress: OnProgress = ignore_progress,
        **options: Unpack[GenerateOptions],
    ) -> Result:
        """Draws `n` pictures of each layout.

        Example:
            pipe = boxpaint.load("cells")
            layout = {"objects": [{"label": "WBC", "box": [0.3, 0.3, 0.7, 0.7]}]}
            pipe(layout, n=2, seed=0).save("cell.png")

        Args:
            layouts: A layout, its dictionary, its file or a data set's sample; or a list or data set of them.
            noise: The starting noise, (pictures, channels, height, width). It sets the working size.
            on_step: Called after each step with the share of the batch that is done, and a function that
                gives the batch's pictures so far.
            on_progress: Called after each picture with the share that is done, and a few words.
        """
        given = [layouts] if isinstance(layouts, Layout | Mapping | Sample | str | PathLike) else layouts
        checked = [_as_layout(layout, f"layout {index}") for index, layout in enumerate(given)]
        plan = GenerationPlan(checked, options, self.config)
        for index, layout in enumerate(checked):
            plan.check(layout, f"layout {index}")
            self.check_captions(plan, layout, f"layout {index}")
        self.check_options(plan)
        if noise is not None:
            self._check_sample(noise := torch.as_tensor(noise), len(plan.numbers), "noise")
        return _result(self.draw(plan, map(plan.picture, plan.numbers), noise, on_step), plan, on_progress)

    @keywords
    def edit(
        self,
        image: ImageLike,
        *,
        target: LayoutLike,
        source: LayoutLike | None = None,
        on_step: OnStep | None = None,
        on_progress: OnProgress = ignore_progress,
        **options: Unpack[EditOptions],
    ) -> Result:
        """Changes a picture to match a new layout. Only what differs is redrawn.

        A picture that this model drew supplies the defaults for the seed and the other settings.

        Example:
            pipe = boxpaint.load("cells")
            picture = pipe({"objects": [{"label": "WBC", "box": [0.3, 0.3, 0.7, 0.7]}]}).images[0]
            pipe.edit(picture, target={"objects": []}).save("removed.png")

        Args:
            image: A Pillow image, a path, or a (height, width, 3) array of RGB bytes.
            target: The layout that the picture should have.
            source: Its layout now. Default: the one that the picture carries, else no objects.
            on_step: As in a call of the pipeline.
            on_progress: As in a call of the pipeline.
        """
        old = None if source is None else _as_layout(source, "source")
        edit = plan_edit(image, old, _as_layout(target, "target"), options, self.name, self.config)
        edit.check("target")
        return _result(self.draw_edit(edit, "target", on_step), edit.generation, on_progress)

    @torch.no_grad()
    def predict(self, x: Tensor, time: float, layout: LayoutLike | None) -> Tensor:
        """The raw output of a network that was trained on layouts.

        Args:
            x: Noisy samples, (batch, channels, height, width).
            time: The model's time, from 0 to 1000.
            layout: The condition. None gives the unconditional output.
        """
        self._check_sample(x, len(x), "x")
        if checked := None if layout is None else _as_layout(layout, "layout"):
            self.config.check(checked, "layout", whole=True)
        return self.model.predict(x.to(self.model.device, torch.float32), float(time), checked)

    def check_options(self, plan: GenerationPlan) -> None:
        """Refuses an option that would change none of the plan's pictures."""
        refuse_idle_options(self.model, plan, plan.layouts, plan.options)

    def check_captions(self, plan: GenerationPlan, layout: Layout, source: object) -> None:
        if self.config.reads_text:
            check_captions(plan.with_options(layout), plan.layering, self.model.overflow, source)

    def draw(
        self,
        plan: GenerationPlan,
        pictures: Iterable[Picture],
        noise: Tensor | None = None,
        on_step: OnStep | None = None,
    ) -> Iterator[GeneratedPicture]:
        """Yields these pictures of a plan batch by batch, in memory that does not grow with their count."""
        spec, waiting = self.config, iter(pictures)
        while run := list(islice(waiting, max(RUN_LENGTH, plan.options["batch_size"] or 0))):
            by_grid = defaultdict(list)
            for picture in run:
                own_grid = spec.grid(spec.working_size(picture.layout))
                by_grid[own_grid if noise is None else (noise.shape[3], noise.shape[2])].append(picture)
            for grid, alike in by_grid.items():
                count = self._batch_size(plan, math.prod(grid) * spec.factor**2)
                for batch in (alike[i : i + count] for i in range(0, len(alike), count)):
                    own_noise = None if noise is None else noise[[p.number - plan.numbers[0] for p in batch]]
                    with _fitting_in_memory(count):
                        yield from self._draw_batch(plan, batch, grid, count, own_noise, on_step)

    def draw_edit(
        self, edit: EditPlan, source: object, on_step: OnStep | None = None
    ) -> Iterator[GeneratedPicture]:
        """Yields each variation of an edit. `source` names the target layout in errors."""
        plan, patches = edit.generation, edit.patches
        for patch in patches:
            self.check_captions(plan, patch.layout, source)
        refuse_idle_options(self.model, plan, [patch.layout for patch in patches] or plan.layouts, edit.given)
        labels = labels_after(edit)
        count = self._batch_size(plan, max((math.prod(patch.window.working) for patch in patches), default=1))
        for number in plan.numbers:
            editor = Editor(self.model, edit, stream(plan.options["seed"], Purpose.EDIT, number), count)
            with _fitting_in_memory(count):
                for share, previews in editor.run():
                    if on_step:
                        on_step(share, previews)
            # A watermark would change pixels outside the edit, so only the safety checker's answer is used.
            blocked = bool(patches) and self.model.postprocess(np.array(editor.picture)[None])[1][0]
            image = Image.new("RGB", editor.picture.size) if blocked else editor.picture
            if edit.picture.mode == "RGBA":
                image.putalpha(edit.picture.getchannel("A"))
            self._record(image, plan, labels, blocked, {"picture": number, "margin": edit.margin})
            yield GeneratedPicture(number, image, *labels, blocked)

    def _draw_batch(
        self,
        plan: GenerationPlan,
        batch: list[Picture],
        grid: Grid,
        batch_size: int,
        noise: Tensor | None,
        on_step: OnStep | None,
    ) -> Iterator[GeneratedPicture]:
        streams = [stream(plan.options["seed"], Purpose.PICTURE, picture.number) for picture in batch]
        sheets = [LayerSheet() for _ in batch] if plan.options["save_layers"] else []
        on_layer = (lambda index, layer, x0: sheets[index].add(layer, x0)) if sheets else None
        draw = partial(sample, self.model, batch, grid, plan.sampling, plan.layering, streams)
        for done, step in enumerate(draw(batch_size, noise=noise, on_layer=on_layer), 1):
            if on_step:
                on_step(done / plan.sampling.steps, partial(self._previews, step.x0))
        pixels, blocked = self._decode(step.sample)
        for index, (number, layout, *_) in enumerate(batch):
            assert layout.size is not None
            image = Image.fromarray(pixels[index]).resize(layout.size, Image.Resampling.LANCZOS)
            labels = plan.shown(layout, (grid[0] * self.config.factor, grid[1] * self.config.factor))
            # A picture from the caller's noise cannot be made again from a seed.
            origin = {"picture": number} if noise is None else {"seed": None}
            self._record(image, plan, labels, blocked[index], origin)
            has_sheet = sheets and not blocked[index]
            sheet = sheets[index].draw(lambda samples: self._decode(samples)[0]) if has_sheet else None
            yield GeneratedPicture(number, image, *labels, blocked[index], sheet)

    def _batch_size(self, plan: GenerationPlan, pixels: int) -> int:
        most = CPU_BATCH_PIXELS if self.model.device.type == "cpu" else self.model.gpu_batch_pixels
        return plan.options["batch_size"] or max(1, most // pixels)

    def _record(
        self, image: Image.Image, plan: GenerationPlan, labels: Labels, blocked: bool, more: dict[str, Any]
    ) -> None:
        unlabelled = [item.model_dump(mode="json", exclude_defaults=True) for item, _ in labels.unlabelled]
        attach_record(
            image,
            layout=labels.layout.to_dict(),
            settings=plan.settings() | {"dtype": self.precision} | more,
            model={"name": self.name, "sha256": self.digest},
            **({"blocked": True} if blocked else {}),
            **({"unlabelled": unlabelled} if unlabelled else {}),
        )

    def _previews(self, samples: Tensor) -> list[Image.Image]:
        return [Image.fromarray(pixels) for pixels in self._decode(samples)[0]]

    def _decode(self, samples: Tensor) -> tuple[np.ndarray, list[bool]]:
        return self.model.postprocess(self.model.codec.decode(samples.to(self.model.device)))

    def _check_sample(self, x: Tensor, count: int, name: str) -> None:
        channels, stride = self.config.channels, self.config.stride // self.config.factor
        if x.ndim != 4 or x.shape[:2] != (count, channels) or any(side % stride for side in x.shape[2:]):
            raise BoxpaintError(
                f"{name} has shape {tuple(x.shape)}. Give ({count}, {channels}, height, width),"
                f" with sides that are multiples of {stride}."
            )


@keywords
def load(model: Any = None, **options: Unpack[LoadOptions]) -> Pipeline:
    """Loads a model. `lora`, `vae`, `offload` and `base` are for text-to-image models.

    Example:
        pipe = boxpaint.load("cells", device="cpu")
        print(pipe.labels)

    Args:
        model: A bundled name, a folder, a checkpoint, a Hugging Face id or a loaded diffusers pipeline.
            Default: the bundled `cells`.
    """
    return Pipeline(find_model(model, options), options.get("device"), options.get("dtype"))


def _result(pictures: Iterator[GeneratedPicture], plan: GenerationPlan, on_progress: OnProgress) -> Result:
    drawn = []
    for done, picture in enumerate(pictures, 1):
        drawn.append(picture)
        on_progress(done / len(plan.numbers), f"{done:,} of {len(plan.numbers):,}")
    drawn.sort(key=lambda one: one.number)
    for note in describe(item for one in drawn for item in one.unlabelled):
        warnings.warn(note, stacklevel=4)
    return Result(
        [one.image for one in drawn],
        [one.layout.changed(objects=()) if one.blocked else one.layout for one in drawn],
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
    if isinstance(given, str | PathLike):
        return Layout.read(given)
    layout = given.layout if isinstance(given, Sample) else given
    return layout if isinstance(layout, Layout) else Layout.checked(layout, source)
