"""One seed, and an independent random stream for each use of it."""

import zlib

import numpy as np


def derive(seed: int, purpose: str, *indices: int) -> int:
    """A 32-bit seed, which every library takes."""
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *indices))
    return int(sequence.generate_state(1)[0])
