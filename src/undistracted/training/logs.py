"""A run's JSON Lines logs, and their mirror for TensorBoard."""

import json
import os
import shutil
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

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
        (folder / "tensorboard").mkdir()
        self._events = folder / f"tensorboard/events.out.tfevents.{time.time_ns()}"
        # A run's start tells a TensorBoard that is already watching to drop the steps that it has seen.
        self._emit(Event(file_version="brain.Event:2"), Event(step=0, session_log={"status": "START"}))
        for name in LOGS:
            self._emit(*(self._event(name, row) for row in read_lines(folder / name)))

    def write(self, name: str, row: dict[str, Any]) -> None:
        with (self.folder / name).open("ab") as file:
            self.sizes[name] += file.write(json.dumps(row).encode() + b"\n")
        self._emit(self._event(name, row))

    def sync(self) -> None:
        for name in LOGS:
            with (self.folder / name).open("ab") as file:
                os.fsync(file.fileno())

    def _event(self, name: str, row: dict[str, Any]) -> Event:
        if name == STATS:
            self._episode_steps += row["length"]
            row = {"env_steps": self._episode_steps, "episode/return": row["reward"], "episode/length": row["length"]}
        elif name == EVALUATIONS:
            row = {"env_steps": row["env_steps"], f"evaluation/{row['split']}": fmean(row["returns"])}
        values = [Summary.Value(tag=tag, simple_value=x) for tag, x in row.items() if tag != "env_steps"]
        return Event(wall_time=time.time(), step=row["env_steps"], summary=Summary(value=values))

    def _emit(self, *events: Event) -> None:
        with self._events.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
