"""Random numbers that need no state, so that resuming and the number of processes change none."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    PAIRS = 0
    DEPTH = 2
    DRAWING = 3
    LOSS = 4


def seeded_rng(seed: int, purpose: Purpose, step: int, place: int = 0) -> np.random.Generator:
    """Return the generator for one decision of one step."""
    return np.random.default_rng([seed, purpose, step, place])
