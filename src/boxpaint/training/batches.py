"""The order of the data, which resumes from the step alone."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from signal import SIG_IGN, SIGINT, signal
from typing import Generic, TypeVar

import numpy as np
from torch.utils.data import DataLoader, Dataset

from boxpaint.seeding import Purpose, stream

Example = TypeVar("Example")
# From a photo's index, the step and the example's own random stream.
MakeExample = Callable[[int, int, np.random.Generator], Example]


@dataclass
class Batches(Dataset, Generic[Example]):
    """One process's share of each step's examples. An example is the same whichever process makes it."""

    make: MakeExample[Example]
    photos: int
    batch_size: int
    seed: int
    rank: int = 0
    processes: int = 1

    def __getitem__(self, step: int) -> list[Example]:
        examples = []
        for position in range(
            step * self.batch_size + self.rank, (step + 1) * self.batch_size, self.processes
        ):
            epoch, offset = divmod(position, self.photos)
            photo = int(_shuffled(self.photos, self.seed, epoch)[offset])
            examples.append(self.make(photo, step, stream(self.seed, Purpose.EXAMPLE, position)))
        return examples

    def starting_at(self, step: int, workers: int) -> Iterator[list[Example]]:
        if not workers:
            return self._from_a_thread(step)
        loader = DataLoader(
            self,
            None,
            sampler=count(step),
            num_workers=workers,
            collate_fn=list,
            worker_init_fn=_ignore_ctrl_c,
        )
        return iter(loader)

    def _from_a_thread(self, first: int) -> Iterator[list[Example]]:
        """One step ahead. Pillow and PyTorch both let go of the interpreter while they work."""
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(self.__getitem__, first)
            for step in count(first + 1):
                ready, coming = coming, thread.submit(self.__getitem__, step)
                yield ready.result()


@lru_cache(maxsize=2)
def _shuffled(photos: int, seed: int, epoch: int) -> np.ndarray:
    return stream(seed, Purpose.ORDER, epoch).permutation(photos)


def _ignore_ctrl_c(worker: int) -> None:
    """The loop finishes its step before it saves, so it needs its workers a moment longer."""
    signal(SIGINT, SIG_IGN)
