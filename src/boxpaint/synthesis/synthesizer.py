"""Making the pictures of a `synth` job, each from its number alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from boxpaint.editing.plan import EditPlan
from boxpaint.errors import BoxpaintError
from boxpaint.keywords import select
from boxpaint.layout import Layout
from boxpaint.layout.depth import area
from boxpaint.options import EditOptions, SynthOptions
from boxpaint.sampling.plan import RUN_LENGTH, GenerationPlan, Picture
from boxpaint.sampling.visibility import Unlabelled
from boxpaint.seeding import Purpose, stream
from boxpaint.synthesis.checking import check_labels
from boxpaint.synthesis.layouts import LayoutSampler

if TYPE_CHECKING:
    from boxpaint.detection.detectors import Detector
    from boxpaint.pipeline import Pipeline

# Attempt `a` at picture `k` is numbered `k + a * ATTEMPT_STRIDE`, for its layout and its noise.
ATTEMPT_STRIDE, MOST_ATTEMPTS = 2**32, 60
TRIED_LAYOUTS = 16


class Attempt(NamedTuple):
    number: int
    image: Image.Image
    labels: Layout
    # The real photo that was drawn into, with its layout.
    before: tuple[Image.Image, Layout] | None = None
    # Why it is dropped before any detector sees it.
    fault: str | None = None
    # The real photo's index in the training data.
    photo: int | None = None
    unlabelled: Sequence[Unlabelled] = ()
    # The faults of the earlier attempts at this picture, such as the labels that were `missing` and `extra`.
    dropped: Sequence[dict[str, list[str]]] = ()


class Synthesizer:
    def __init__(self, pipeline: "Pipeline", sampler: LayoutSampler, options: SynthOptions) -> None:
        """Refuses an option that would change none of the job's first pictures."""
        self.pipeline, self.sampler, self.options, self.seed = pipeline, sampler, options, options["seed"]
        # If there is one, it checks each picture against its labels.
        self.detector: Detector | None = None
        layouts = [sampler.draw(stream(self.seed, Purpose.LAYOUT, number)) for number in range(TRIED_LAYOUTS)]
        pipeline.check_options(GenerationPlan(layouts, options, pipeline.config))

    def make(self, numbers: Sequence[int]) -> Iterator[Attempt]:
        length = max(RUN_LENGTH, self.options["batch_size"] or 0)
        for start in range(0, len(numbers), length):
            yield from self._make_run(numbers[start : start + length])

    def _make_run(self, numbers: Sequence[int]) -> Iterator[Attempt]:
        """A dropped picture is drawn again with a new layout, so no number is left out."""
        dropped: dict[int, list[dict[str, list[str]]]] = {number: [] for number in numbers}
        for attempt in range(MOST_ATTEMPTS):
            tries = [number + attempt * ATTEMPT_STRIDE for number in dropped]
            into_photos = self.options["into_photos"]
            for tried in map(self._drawn_into_photo, tries) if into_photos else self._drawn(tries):
                number, (labels, faults) = tried.number % ATTEMPT_STRIDE, self._checked(tried)
                if faults:
                    dropped[number].append(faults)
                else:
                    yield tried._replace(number=number, labels=labels, dropped=dropped.pop(number))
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
            photo = self.sampler.pick_photo(random := stream(self.seed, Purpose.LAYOUT, number))
            layouts.append(self.sampler.draw_like(photo, random))
            views[number] = self.sampler.views[photo]
        plan, pictures = GenerationPlan(layouts, self.options, self.pipeline.config), []
        plan.source_view = views.get
        for number, layout in zip(numbers, map(plan.with_options, layouts), strict=True):
            least = plan.spec.min_box_area(layout)
            kept = [item for item in layout.objects if area(item.box) >= least]
            pictures.append(Picture(number, layout.changed(objects=kept), plan.view(number)))
        for drawn in self.pipeline.draw(plan, pictures):
            fault = "the safety checker" if drawn.blocked else None
            yield Attempt(drawn.number, drawn.image, drawn.layout, fault=fault, unlabelled=drawn.unlabelled)

    def _drawn_into_photo(self, number: int) -> Attempt:
        random = stream(self.seed, Purpose.LAYOUT, number)
        index, added = self.sampler.additions(random)
        sample = self.sampler.data[index]
        photo = sample.open_image()
        photo = photo.resize(self.options["size"] or photo.size, Image.Resampling.LANCZOS)
        source = sample.layout.changed(size=photo.size, prompt=None)
        if not added:
            return Attempt(number, photo, source, fault="no free place")
        source = source if self.sampler.outlines else source.without_outlines()
        target = source.changed(objects=[*source.objects, *(one.item for one in added)])
        options = select(EditOptions, dict(self.options, seed=int(random.integers(2**63))))
        edit = EditPlan(photo, source, target, options, self.pipeline.config)
        try:
            edit.check("A new layout")
        except BoxpaintError:
            return Attempt(number, photo, source, fault="an object too small to draw")
        (drawn,) = self.pipeline.draw_edit(edit, "A new layout")
        fault = "the safety checker" if drawn.blocked else None
        return Attempt(number, drawn.image, drawn.layout, (photo, source), fault, index, drawn.unlabelled)

    def _checked(self, tried: Attempt) -> tuple[Layout, dict[str, list[str]]]:
        if tried.fault:
            return tried.labels, {"other": [tried.fault]}
        if self.detector is None:
            return tried.labels, {}
        before = tried.before and (tried.before[1], self.detector.detect(tried.before[0]))
        labels, missing, extra = check_labels(
            tried.labels, self.detector.detect(tried.image), self.detector.labels, before
        )
        return labels, {kind: names for kind, names in (("missing", missing), ("extra", extra)) if names}
