"""Independent random streams from one 64-bit seed."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    PICTURE = 0
    ORDER = 1
    EXAMPLE = 2
    VIEW = 3
    STEP = 4
    WEIGHTS = 5
    EDIT = 6
    LAYOUT = 7
    SHIFT = 8


def stream(seed: int, purpose: Purpose, *key: int) -> np.random.Generator:
    """NumPy's generator keeps all 64 bits of the seed, and gives the same numbers for every device."""
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(purpose, *key))))
