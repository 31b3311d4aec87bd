"""New layouts in the manner of a data set. No torch.

A real photo gives the size, the classes and how far objects overlap. Each of its objects is then replaced by
one of the same class from a photo of similar scale. That object keeps roughly its own place and size.
"""

from typing import NamedTuple

import numpy as np

from boxpaint.datasets import Dataset
from boxpaint.layout import Layout, LayoutObject, label_key
from boxpaint.layout.moving import carried
from boxpaint.layout.regions import EDGE, areas, box_array, shared_areas

SIMILAR_PHOTOS, CANDIDATES = 24, 96
# How much a borrowed object is moved and resized, as shares of its sides.
SHIFT, STRETCH = 0.15, 0.06
# An object may overlap others this much more than the one that it replaces.
OVERLAP_SLACK = 0.05
# A rare class gets at most this many times its objects, and `additions` adds at most this many.
MOST_BOOST, MOST_ADDED = 4, 6


class Borrowed(NamedTuple):
    """A new object, and the photo and the place in its list that it comes from."""

    item: LayoutObject
    photo: int
    place: int


class LayoutSampler:
    def __init__(self, data: Dataset, rare: float = 0, outlines: bool = False) -> None:
        """`rare` runs from 0, for the data's own shares, to 1, which pulls the classes toward equal ones."""
        self.data, self.outlines = data, outlines
        self.keys = [label_key(label) for label in data.classes]
        rows = {key: row for row, key in enumerate(self.keys)}
        self.boxes, self.rows, scales = [], [], []
        for sample in data:
            self.boxes.append(boxes := box_array(sample.layout))
            self.rows.append(np.array([rows[label_key(item.label)] for item in sample.layout.objects], int))
            width, height = sample.layout.size or (1, 1)
            scales.append(np.log([width / height, np.median(areas(boxes)) ** 0.5 if len(boxes) else 1]))
        self.scales = np.array(scales) * (4, 1)
        counts = np.bincount(np.concatenate(self.rows), minlength=len(self.keys))
        self.boost = np.minimum((counts.max() / counts.clip(min=1)) ** rare, MOST_BOOST)
        self.shares = counts * self.boost / (counts * self.boost).sum()
        holders: dict[int, list[int]] = {row: [] for row in range(len(self.keys))}
        for photo, own in enumerate(self.rows):
            for row in set(own.tolist()):
                holders[row].append(photo)
        self.holders = {row: np.array(photos) for row, photos in holders.items()}
        weights = np.array(
            [
                max((len(self.holders[row]) ** -rare for row in own), default=len(data) ** -rare)
                for own in self.rows
            ]
        )
        self.weights = weights / weights.sum()
        # Each photo's camera view, for a fixed-camera model. Positions are borrowed only within a view.
        self.views = np.full(len(data), None)

    def pick_photo(self, random: np.random.Generator) -> int:
        return int(random.choice(len(self.data), p=self.weights))

    def draw(self, random: np.random.Generator) -> Layout:
        return self.draw_like(self.pick_photo(random), random)

    def draw_like(self, photo: int, random: np.random.Generator) -> Layout:
        boxes, rows = self.boxes[photo], self.rows[photo]
        covered = _covered(boxes, boxes)
        np.fill_diagonal(covered, 0)
        wanted = [(rows[at], covered[at].max() + OVERLAP_SLACK, True) for at in np.argsort(-areas(boxes))]
        wanted += [
            (row, OVERLAP_SLACK, False) for row in np.repeat(rows, random.poisson(self.boost[rows] - 1))
        ]
        objects = [one.item for one in self._placed(photo, wanted, np.empty((0, 4)), random)]
        like = self.data[photo].layout
        # The photo's caption would name its own objects.
        return Layout(size=like.size, background=like.background, objects=objects)

    def additions(self, random: np.random.Generator) -> tuple[int, list[Borrowed]]:
        """A photo, and new objects for its free places. They cover none of its own."""
        photo = int(random.integers(len(self.data)))
        rows = random.choice(len(self.keys), random.integers(1, MOST_ADDED + 1), p=self.shares)
        wanted = [(row, 2 * OVERLAP_SLACK, False) for row in rows if len(self._lenders(photo, row))]
        return photo, self._placed(photo, wanted, self.boxes[photo], random)

    def _lenders(self, photo: int, row: int) -> np.ndarray:
        """The photos that have an object of this class, and the same camera view as `photo`."""
        holders, view = self.holders[row], self.views[photo]
        return holders if view is None else holders[self.views[holders] == view]

    def _placed(
        self,
        photo: int,
        wanted: list[tuple[int, float, bool]],
        taken: np.ndarray,
        random: np.random.Generator,
    ) -> list[Borrowed]:
        """Each wanted object is its class, its largest overlap, and whether to place it regardless."""
        pools = {row: self._pool(photo, row, random) for row in sorted({row for row, _, _ in wanted})}
        layouts: dict[int, Layout] = {}
        placed = []
        for row, most, needed in wanted:
            origins, pool = pools[row]
            picks = random.integers(len(pool), size=CANDIDATES)
            # Later candidates stray farther, so that a crowded photo's gaps are found.
            candidates = _jittered(pool[picks], SHIFT * np.linspace(1, 4, CANDIDATES), random)
            covered = _covered(candidates, taken).max(1, initial=0)
            best = int((covered <= most).argmax() if covered.min() <= most else covered.argmin())
            if covered[best] <= most or needed:
                taken = np.vstack([taken, candidates[best]])
                lender, index = origins[picks[best]]
                if lender not in layouts:
                    layout = self.data[lender].layout
                    layouts[lender] = layout if self.outlines else layout.without_outlines()
                item = layouts[lender].objects[index]
                placed.append(Borrowed(carried(item, item.box, tuple(candidates[best])), lender, index))
        return placed

    def _pool(
        self, photo: int, row: int, random: np.random.Generator
    ) -> tuple[list[tuple[int, int]], np.ndarray]:
        holders = self._lenders(photo, row)
        apart = np.abs(self.scales[holders] - self.scales[photo]).sum(1) + 0.1 * random.random(len(holders))
        similar = holders[np.argsort(apart)[: min(SIMILAR_PHOTOS, max(4, len(holders) // 4))]].tolist()
        origins = [
            (lender, int(index)) for lender in similar for index in np.flatnonzero(self.rows[lender] == row)
        ]
        return origins, np.array([self.boxes[lender][index] for lender, index in origins])


def _covered(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of the smaller of each pair that the other covers."""
    return shared_areas(boxes, others) / np.minimum(areas(boxes)[:, None], areas(others))


def _jittered(boxes: np.ndarray, shift: np.ndarray, random: np.random.Generator) -> np.ndarray:
    sides = np.minimum((boxes[:, 2:] - boxes[:, :2]) * np.exp(random.normal(0, STRETCH, (len(boxes), 1))), 1)
    corners = (boxes[:, :2] + boxes[:, 2:] - sides) / 2 + sides * shift[:, None] * random.normal(
        size=sides.shape
    )
    # A box that the edge cuts stays on that edge.
    corners = np.where(boxes[:, :2] < EDGE, 0, np.where(boxes[:, 2:] > 1 - EDGE, 1, corners)).clip(
        0, 1 - sides
    )
    return np.hstack([corners, corners + sides])
