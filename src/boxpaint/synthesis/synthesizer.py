"""Making the pictures of a `synth` job, each from its number alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from boxpaint.editing.plan import EditOptions, EditPlan
from boxpaint.errors import BoxpaintError
from boxpaint.layout import Layout
from boxpaint.layout.depth import area
from boxpaint.pipeline import Pipeline
from boxpaint.sampling.plan import GenerationPlan, Options, Picture
from boxpaint.sampling.visibility import Unlabelled
from boxpaint.seeding import Purpose, stream
from boxpaint.synthesis.checking import check_labels
from boxpaint.synthesis.layouts import LayoutSampler

if TYPE_CHECKING:
    from boxpaint.detection.detectors import Detector

if TYPE_CHECKING:
    pass

# Attempt `a` at picture `k` is numbered `k + a * ATTEMPT_STRIDE`, for its layout and its noise.
ATTEMPT_STRIDE, MOST_ATTEMPTS = 2**32, 60
TRIED_LAYOUTS = 16


class Attempt(NamedTuple):
    number: int
    image: Image.Image
    labels: Layout
    # The real photo that was painted into, with its layout.
    before: tuple[Image.Image, Layout] | None = None
    # Why it is no use, whatever a detector says.
    fault: str | None = None
    # That photo's place in the training data.
    photo: int | None = None
    unlabelled: Sequence[Unlabelled] = ()


class Made(NamedTuple):
    number: int
    image: Image.Image
    labels: Layout
    # For each attempt that was dropped, the labels that were `missing` and `extra`.
    dropped: list[dict[str, list[str]]]
    photo: int | None


def check_options(pipeline: Pipeline, sampler: LayoutSampler, options: Options) -> None:
    """Refuses options that would change nothing, judged on the job's first layouts."""
    for name in options.model_fields_set & {"only", "save_layers"}:
        if getattr(options, name) is not Options.model_fields[name].default:
            raise BoxpaintError(f"{name} is for generate, and synth does not take it. Leave it out.")
    layouts = [sampler.draw(stream(options.seed, Purpose.LAYOUT, number)) for number in range(TRIED_LAYOUTS)]
    pipeline.check_options(GenerationPlan(layouts, options, pipeline.config))


@dataclass(frozen=True)
class Synthesizer:
    pipeline: Pipeline
    sampler: LayoutSampler
    options: Options
    into_photos: bool
    judge: "Detector | None"
    batch_size: int | None
    # The objects that got no label, for each picture made so far.
    unlabelled: dict[int, Sequence[Unlabelled]] = field(default_factory=dict)

    def make(self, numbers: Sequence[int]) -> Iterator[Made]:
        """A dropped picture is drawn again with a new layout, so no number is left out."""
        dropped: dict[int, list[dict[str, list[str]]]] = {number: [] for number in numbers}
        for attempt in range(MOST_ATTEMPTS):
            tries = [number + attempt * ATTEMPT_STRIDE for number in dropped]
            for tried in map(self._painted, tries) if self.into_photos else self._drawn(tries):
                number, (labels, faults) = tried.number % ATTEMPT_STRIDE, self._checked(tried)
                if faults:
                    dropped[number].append(faults)
                else:
                    self.unlabelled[number] = tried.unlabelled
                    yield Made(number, tried.image, labels, dropped.pop(number), tried.photo)
            if not dropped:
                return
        number, attempts = dropped.popitem()
        causes = Counter(
            f"{kind} {name}" for faults in attempts for kind, names in faults.items() for name in names
        )
        raise BoxpaintError(
            f"All {MOST_ATTEMPTS} attempts at picture {number} were dropped, mostly for:"
            f" {causes.most_common(1)[0][0]}. Train the model or the detector longer,"
            " or leave out --check or --into-photos."
        )

    def _drawn(self, numbers: list[int]) -> Iterator[Attempt]:
        layouts, views = [], {}
        for number in numbers:
            photo = self.sampler.pick_photo(random := stream(self.options.seed, Purpose.LAYOUT, number))
            layouts.append(self.sampler.draw_like(photo, random))
            views[number] = self.sampler.views[photo]
        order = GenerationPlan(layouts, self.options, self.pipeline.config, views.get)
        pictures = []
        for number, layout in zip(numbers, map(order.with_options, layouts), strict=True):
            least = order.least_area(layout)
            pictures.append(
                Picture(
                    number,
                    layout.changed(objects=[item for item in layout.objects if area(item.box) >= least]),
                )
            )
        for (number, layout), image, blocked, _, unlabelled in self.pipeline.draw(
            order, pictures, self.batch_size
        ):
            fault = "the safety checker" if blocked else None
            yield Attempt(number, image, layout, fault=fault, unlabelled=unlabelled)

    def _painted(self, number: int) -> Attempt:
        random = stream(self.options.seed, Purpose.LAYOUT, number)
        index, added = self.sampler.additions(random)
        sample = self.sampler.data[index]
        photo = sample.open_image()
        photo = photo.resize(self.options.size or photo.size, Image.Resampling.LANCZOS)
        source = sample.layout.changed(size=photo.size, prompt=None)
        if not added:
            return Attempt(number, photo, source, fault="no free place")
        source = source if self.sampler.outlines else source.without_outlines()
        target = source.changed(objects=[*source.objects, *(one.item for one in added)])
        options = EditOptions.checked(
            dict(self.options) | {"size": None, "seed": int(random.integers(2**63))}, "options"
        )
        edit = EditPlan(photo, source, target, options, self.pipeline.config)
        try:
            edit.check("A new layout")
        except BoxpaintError:
            return Attempt(number, photo, source, fault="an object too small to draw")
        (drawn,) = self.pipeline.draw_edit(edit, "A new layout", self.batch_size)
        fault = "the safety checker" if drawn.blocked else None
        labels = drawn.picture.layout
        return Attempt(number, drawn.image, labels, (photo, source), fault, index, drawn.unlabelled)

    def _checked(self, tried: Attempt) -> tuple[Layout, dict[str, list[str]]]:
        if tried.fault:
            return tried.labels, {"other": [tried.fault]}
        if self.judge is None:
            return tried.labels, {}
        before = tried.before and (tried.before[1], self.judge.detect(tried.before[0]))
        labels, missing, extra = check_labels(
            tried.labels, self.judge.detect(tried.image), self.judge.labels, before
        )
        return labels, {kind: names for kind, names in (("missing", missing), ("extra", extra)) if names}
