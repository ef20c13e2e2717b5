"""Replay's copy on disk, brought up to date by writing only the records that changed.

A snapshot first writes those to journals, then commits its state under the journals' number, and only then
copies them into the columns' files. Whenever it is cut off, those files and the committed number's journals
together are the replay of the committed state.
"""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from undistracted.training.replay import Replay
from undistracted.training.snapshot import CHUNK, damaged


class ReplayFiles:
    def __init__(self, replay: Replay, folder: Path):
        self.replay, self.folder = replay, folder
        self.layouts = {
            key: np.dtype([("slot", "<i8"), ("data", "u1", (column[0].nbytes,)), ("checksum", "<u4")])
            for key, column in replay.columns.items()
        }

    def _chunk(self, key: str) -> int:
        return max(1, CHUNK // self.layouts[key].itemsize)

    def _rows(self, key: str, path: Path) -> Iterator[np.ndarray]:
        layout = self.layouts[key]
        with path.open("rb") as file:
            while data := bytearray(file.read(self._chunk(key) * layout.itemsize)):
                rows = np.frombuffer(data, layout, len(data) // layout.itemsize)
                if len(data) % layout.itemsize or _checksums(rows) != rows["checksum"].tolist():
                    raise damaged(path, "a checksum is wrong")
                yield rows

    def write_journals(self, number: int) -> None:
        for key, column in self.replay.columns.items():
            changed = np.flatnonzero(self.replay.changed[key][: self.replay.count])
            with (self.folder / f"{key}.{number}.journal").open("wb") as file:
                for start in range(0, len(changed), self._chunk(key)):
                    slots = changed[start : start + self._chunk(key)]
                    values = column.index_select(0, torch.from_numpy(slots).to(column.device)).cpu()
                    rows = np.empty(len(slots), self.layouts[key])
                    rows["slot"], rows["data"] = slots, values.view(len(slots), -1).view(torch.uint8).numpy()
                    rows["checksum"] = _checksums(rows)
                    file.write(rows.data)
                file.flush()
                os.fsync(file.fileno())
            self.replay.changed[key][changed] = False

    def apply_journals(self, number: int) -> None:
        """Safe to repeat. Journals of any other number were never committed, and are dropped."""
        for key, layout in self.layouts.items():
            path, journal = self.folder / f"{key}.rows", self.folder / f"{key}.{number}.journal"
            path.touch()
            with path.open("r+b") as file:
                for rows in self._rows(key, journal) if journal.exists() else ():
                    for run in np.split(rows, np.flatnonzero(np.diff(rows["slot"]) != 1) + 1):
                        file.seek(int(run["slot"][0]) * layout.itemsize)
                        file.write(run.data)
                file.flush()
                os.fsync(file.fileno())
        for journal in list(self.folder.glob("*.journal")):
            journal.unlink()

    def read(self) -> None:
        """Fill a replay whose count has been restored."""
        filled = min(self.replay.count, self.replay.capacity)
        for key, column in self.replay.columns.items():
            path, start = self.folder / f"{key}.rows", 0
            if path.stat().st_size != filled * self.layouts[key].itemsize:
                raise damaged(path, f"it should hold {filled:,} records")
            for rows in self._rows(key, path):
                target = column[start : start + len(rows)].view(len(rows), -1).view(torch.uint8)
                target.copy_(torch.from_numpy(rows["data"].copy()))
                start += len(rows)


def _checksums(rows: np.ndarray) -> list[int]:
    return [zlib.crc32(row[:-4].data) for row in rows.view(np.uint8).reshape(len(rows), rows.itemsize)]
