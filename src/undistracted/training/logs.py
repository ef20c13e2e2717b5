"""A run's JSON Lines logs, and their mirror for TensorBoard."""

import json
import os
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from undistracted.runs.folder import EVALUATIONS, LOGS, STATS, read_lines
from undistracted.training.snapshot import damaged


class Logs:
    def __init__(self, folder: Path, sizes: dict[str, int] | None):
        """`sizes` are those at the snapshot. Whatever came after it is forgotten."""
        self.folder, self._episode_steps = folder, 0
        self.sizes = {name: (sizes or {}).get(name, 0) for name in LOGS}  # a stranger's may name other files
        for name, size in self.sizes.items():
            with (folder / name).open("ab") as file:
                if file.tell() < size:
                    raise damaged(folder / name, "it is shorter than at the last snapshot")
                file.truncate(size)
        shutil.rmtree(folder / "tensorboard", ignore_errors=True)
        self._board = SummaryWriter(folder / "tensorboard", purge_step=0, max_queue=1000, flush_secs=10)
        for name in LOGS:
            for row in read_lines(folder / name):
                self._mirror(name, row)

    def write(self, name: str, row: dict[str, Any]) -> None:
        with (self.folder / name).open("ab") as file:
            self.sizes[name] += file.write(json.dumps(row).encode() + b"\n")
        self._mirror(name, row)

    def sync(self) -> None:
        for name in LOGS:
            with (self.folder / name).open("ab") as file:
                os.fsync(file.fileno())

    def close(self) -> None:
        self._board.close()

    def _mirror(self, name: str, row: dict[str, Any]) -> None:
        if name == STATS:
            self._episode_steps += row["length"]
            row = {"env_steps": self._episode_steps, "episode/return": row["reward"], "episode/length": row["length"]}
        elif name == EVALUATIONS:
            row = {"env_steps": row["env_steps"], f"evaluation/{row['split']}": fmean(row["returns"])}
        for tag in row.keys() - {"env_steps"}:
            self._board.add_scalar(tag, row[tag], row["env_steps"])
