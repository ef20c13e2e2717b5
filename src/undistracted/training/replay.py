"""A ring of records from environments that step together.

Record n is the (n // streams)th of environment n % streams. Numbers are never reused; the slot of
record n is n % capacity.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from undistracted.models import Named

Allocate = Callable[[tuple[int, ...], torch.dtype], Tensor]


def _in_memory(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype)


class Replay:
    def __init__(self, example: Named, capacity: int, expected: int, allocate: Allocate = _in_memory):
        """`example` is one record per environment. Room is made for `expected`, and more if they come."""
        self.streams = len(example["image"])
        self.capacity, self.allocate, self.count = capacity // self.streams * self.streams, allocate, 0
        slots = min(self.capacity, expected)
        self.columns = {key: allocate((slots, *x.shape[1:]), x.dtype) for key, x in example.items()}
        self.changed = {key: np.zeros(self.capacity, bool) for key in example}  # by slot, since the last snapshot
        self.device = self.columns["image"].device

    @property
    def oldest(self) -> int:
        return max(0, self.count - self.capacity)

    def windows(self, length: int) -> int:
        """How many windows there are. They start at records oldest, oldest + 1, and so on."""
        return max(0, self.count - self.oldest - (length - 1) * self.streams)

    def window(self, starts: np.ndarray, length: int) -> np.ndarray:
        """Numbers (length, B) of consecutive records of one environment each, across episodes."""
        return starts + self.streams * np.arange(length)[:, None]

    def add(self, records: Named) -> None:
        slot = self.count % self.capacity
        self._reserve(slot + self.streams)
        for key, column in self.columns.items():
            column[slot : slot + self.streams].copy_(records[key], non_blocking=column.is_cuda)
            self.changed[key][slot : slot + self.streams] = True
        self.count += self.streams

    def _reserve(self, slots: int) -> None:
        for key, column in self.columns.items() if slots > len(self.columns["image"]) else ():
            size = min(self.capacity, max(slots, len(column) * 5 // 4))
            self.columns[key] = self.allocate((size, *column.shape[1:]), column.dtype)
            self.columns[key][: len(column)] = column

    def _index(self, numbers: np.ndarray) -> Tensor:
        return torch.from_numpy(numbers).to(self.device, non_blocking=True)

    def read(self, numbers: np.ndarray, keys: Iterable[str] = ()) -> Named:
        slots = self._index(numbers.ravel() % self.capacity)
        return {k: self.columns[k].index_select(0, slots).unflatten(0, numbers.shape) for k in keys or self.columns}

    def write(self, numbers: np.ndarray, values: Named) -> None:
        """Overwrite some columns of the records that still exist."""
        numbers, where = last_occurrences(numbers, self.oldest)
        slots, source = self._index(numbers % self.capacity), self._index(where)
        for key, x in values.items():
            self.columns[key][slots] = x.flatten(0, 1).to(self.columns[key])[source]
            self.changed[key][numbers % self.capacity] = True

    def state_dict(self) -> dict[str, Any]:
        """The records themselves are saved by replay_files.py."""
        return {"count": self.count}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.count = state["count"]
        self._reserve(min(self.count, self.capacity))


def last_occurrences(numbers: np.ndarray, oldest: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers from `oldest` on, and the flat position where each last occurs."""
    distinct, from_end = np.unique(numbers.ravel()[::-1], return_index=True)
    alive = distinct >= oldest
    return distinct[alive], numbers.size - 1 - from_end[alive]
