"""Which windows of replay to train on."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from undistracted import config
from undistracted.agents.base import Windows
from undistracted.schema import UserError
from undistracted.training.replay import Replay, last_occurrences


class Uniform:
    def __init__(self, replay: Replay, settings: config.ReplaySettings, seed: int, windows: Windows):
        self.replay, self.settings, self.windows = replay, settings, windows
        self.length, self.rows = windows.shape
        self.rng = np.random.default_rng(seed)
        self.cursor = 0  # how far a subclass has followed the arriving records

    def sample(self) -> np.ndarray:
        """Record numbers, in the shape of the learner's windows."""
        return self.replay.window(self._starts(self.rows), self.length)

    def _starts(self, count: int) -> np.ndarray:
        return self.replay.oldest + self.rng.integers(self.replay.windows(self.length), size=count)

    def trained(self, numbers: np.ndarray, surprise: Tensor) -> None:
        """Hear the model's loss on the records (T, B) of an update."""

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self.rng.bit_generator.state, "cursor": self.cursor}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state, self.cursor = state["rng"], state["cursor"]


class Episodic(Uniform):
    """Uniform over the windows whose transitions lie within one episode."""

    def _starts(self, count: int) -> np.ndarray:
        return np.concatenate([self._within_episodes(*group) for group in self.windows.groups])

    def _within_episodes(self, count: int, transitions: int) -> np.ndarray:
        starts = np.empty(0, int)
        for _ in range(1000):
            drawn = super()._starts(2 * count)
            later = self.replay.window(drawn, self.length)[self.windows.history + 1 :][:transitions]
            crosses = self.replay.read(later, ["is_first"])["is_first"].any(0).cpu().numpy()
            starts = np.concatenate([starts, drawn[~crosses]])
            if len(starts) >= count:
                return starts[:count]
        raise UserError(f"hardly any episode has {transitions} decisions; lower replay.batch_length")


class Online(Uniform):
    """DreamerV3's sampler: each new stretch of a stream is trained on once, and the rest is uniform."""

    def _starts(self, count: int) -> np.ndarray:
        replay, fresh = self.replay, list[int]()
        while len(fresh) < count:
            stretch, stream = divmod(self.cursor, replay.streams)
            start = (1 + stretch * self.length) * replay.streams + stream
            if start >= replay.oldest + replay.windows(self.length):
                break
            self.cursor += 1
            if start >= replay.oldest:
                fresh.append(start)
        return np.array([*fresh, *super()._starts(count - len(fresh))])


class Curious(Uniform):
    """Curious Replay (Kauvar et al., arXiv 2306.15934): a window is as likely as its last step's priority.

    Priorities are summed in blocks, so a draw reads one block and the sums, however full replay is.
    """

    BLOCK = 1024

    def __init__(self, replay: Replay, settings: config.ReplaySettings, seed: int, windows: Windows):
        super().__init__(replay, settings, seed, windows)
        self.sums = np.zeros(-(-replay.capacity // self.BLOCK))
        self.priorities = np.zeros(len(self.sums) * self.BLOCK)
        self.visits = np.zeros(replay.capacity, np.int32)
        self.span = (self.length - 1) * replay.streams  # from a window's first record to its last

    def _set(self, numbers: np.ndarray, priorities: np.ndarray | float) -> None:
        slots = numbers % self.replay.capacity
        self.priorities[slots] = priorities * (numbers >= self.replay.oldest + self.span)  # else no window ends here
        blocks = np.unique(slots // self.BLOCK)
        self.sums[blocks] = self.priorities.reshape(-1, self.BLOCK)[blocks].sum(1)

    def _starts(self, count: int) -> np.ndarray:
        replay = self.replay
        new = np.arange(max(self.cursor, replay.oldest), replay.count)
        self.cursor, self.visits[new % replay.capacity] = replay.count, 0
        self._set(new, self.settings.curious.initial)
        self._set(replay.oldest + np.arange(self.span), 0.0)

        blocks = self.rng.choice(len(self.sums), count, p=self.sums / self.sums.sum())
        cumulative = self.priorities.reshape(-1, self.BLOCK)[blocks].cumsum(1)
        within = (cumulative <= self.rng.random((count, 1)) * cumulative[:, -1:]).sum(1)
        last = replay.oldest + (blocks * self.BLOCK + within - replay.oldest) % replay.capacity
        return last - self.span

    def trained(self, numbers: np.ndarray, surprise: Tensor) -> None:
        numbers, where = last_occurrences(numbers, self.replay.oldest)
        slots, c = numbers % self.replay.capacity, self.settings.curious
        self.visits[slots] += 1
        # A non-finite loss is reported by name at the next check, not from inside the sampler.
        loss = np.nan_to_num(np.abs(surprise.cpu().numpy().ravel()[where]))
        self._set(numbers, c.scale * c.decay ** self.visits[slots] + (loss + c.epsilon) ** c.exponent)

    def state_dict(self) -> dict[str, Any]:
        arrays: dict[str, np.ndarray] = {"priorities": self.priorities, "visits": self.visits}
        return super().state_dict() | {key: torch.from_numpy(x[: self.cursor]) for key, x in arrays.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        state["priorities"].read_into(torch.from_numpy(self.priorities[: self.cursor]))
        state["visits"].read_into(torch.from_numpy(self.visits[: self.cursor]))
        self.sums = self.priorities.reshape(-1, self.BLOCK).sum(1)


SAMPLERS: dict[str, type[Uniform]] = {"uniform": Uniform, "episodic": Episodic, "online": Online, "curious": Curious}
