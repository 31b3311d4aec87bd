"""Arrays that live on disk, so that memory does not grow with the number of pictures. No torch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boxpaint.files import replacing

CHUNK_ROWS = 2048


@dataclass(frozen=True)
class DiskArray:
    path: Path
    width: int
    dtype: type = np.float32

    def write(self, batches: Iterable[np.ndarray]) -> "DiskArray":
        with replacing(self.path) as file:
            for batch in batches:
                file.write(batch.astype(self.dtype).tobytes())
        return self

    def __len__(self) -> int:
        return self.path.stat().st_size // (self.width * np.dtype(self.dtype).itemsize)

    def __getitem__(self, index: slice | int | np.ndarray) -> np.ndarray:
        # Map the file anew each time. Otherwise the pages that were read would stay in memory.
        return np.array(np.memmap(self.path, self.dtype, "r", shape=(len(self), self.width))[index])


def chunks(rows: DiskArray | np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(rows), CHUNK_ROWS):
        yield rows[start : start + CHUNK_ROWS].astype(np.float64)
