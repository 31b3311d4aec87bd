"""The batches of a run. Each depends only on its step, so a run resumes with the same data."""

import pickle
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count
from signal import SIG_IGN, SIGINT, SIGTERM, getsignal, signal
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from boxpaint.seeding import Purpose, stream

Example = TypeVar("Example")
# Makes an example from a photo's index, the example's position in the run, and its own random stream.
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
            examples.append(self.make(photo, position, stream(self.seed, Purpose.EXAMPLE, position)))
        return examples

    def starting_at(self, step: int, workers: int) -> Generator[list[Example]]:
        """The batches from this step on. Close the generator when done, to end the workers."""
        if not workers:
            yield from self._from_a_thread(step)
            return
        # Where this process handles a signal to finish its step and save, the workers must outlive it.
        ignored = [number for number in (SIGINT, SIGTERM) if callable(getsignal(number))]
        loader = DataLoader(
            self,
            None,
            sampler=count(step),
            num_workers=workers,
            collate_fn=_packed,
            worker_init_fn=partial(_ignore_signals, ignored),
        )
        for packed in loader:
            yield pickle.loads(packed.numpy())

    def _from_a_thread(self, first: int) -> Generator[list[Example]]:
        """Prepares the next batch meanwhile. That works because Pillow and PyTorch release the GIL."""
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(self.__getitem__, first)
            for step in count(first + 1):
                ready, coming = coming, thread.submit(self.__getitem__, step)
                yield ready.result()


@lru_cache(maxsize=2)
def _shuffled(photos: int, seed: int, epoch: int) -> np.ndarray:
    return stream(seed, Purpose.ORDER, epoch).permutation(photos)


def _packed(examples: object) -> Tensor:
    """The examples as one tensor, which goes through shared memory. Arrays would take a slow pipe."""
    return torch.frombuffer(bytearray(pickle.dumps(examples, 5)), dtype=torch.uint8)


def _ignore_signals(numbers: Sequence[int], worker: int) -> None:
    for number in numbers:
        signal(number, SIG_IGN)
