"""Writing a file so that it is whole or absent."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


@contextmanager
def replacing(path: Path, shared: bool = False) -> Iterator[IO[bytes]]:
    """A file that becomes `path` only if the block finishes. Others may be writing a `shared` one at the same time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex if shared else path.name}.partial")  # or the next attempt reuses it
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes, shared: bool = False) -> None:
    with replacing(path, shared) as file:
        file.write(data)


def write_json(path: Path, values: Any) -> None:
    write_bytes(path, json.dumps(values, indent=2).encode() + b"\n")
