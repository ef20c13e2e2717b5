"""Which video frame stands behind each observation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np


class Backdrop:
    """One clip per episode, from a random frame on. `order` is one of:

    forward: the next frame at each decision, wrapping at the end (the natural setting);
    clip: any frame of that clip (the random setting);
    pool: any frame of any clip.
    """

    def __init__(self, clips: Sequence[Path], order: str):
        self.clips, self.order, self.clip, self.frame = clips, order, 0, 0

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        self.rng = rng
        return self._draw_clip()

    def step(self) -> np.ndarray:
        if self.order == "pool":
            return self._draw_clip()
        if self.order == "clip":
            return self._draw_frame()
        self.frame = (self.frame + 1) % len(self.frames)
        return self.frames[self.frame]

    def _draw_clip(self) -> np.ndarray:
        self.clip = int(self.rng.integers(len(self.clips)))
        self.frames: np.ndarray = np.load(self.clips[self.clip], mmap_mode="r")
        return self._draw_frame()

    def _draw_frame(self) -> np.ndarray:
        self.frame = int(self.rng.integers(len(self.frames)))
        return self.frames[self.frame]
