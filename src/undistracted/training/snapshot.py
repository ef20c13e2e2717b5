"""Nested plain data and tensors in one atomically replaced file, without pickles.

The file is a zip of `tree.json` and one entry of raw bytes per tensor.
"""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from undistracted.files import replacing
from undistracted.schema import UserError

CHUNK = 1 << 26
DTYPES = {str(dtype): dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}


def _chunks(tensor: Tensor) -> tuple[Tensor, ...]:
    return tensor.view(-1).view(torch.uint8).split(CHUNK) if tensor.numel() else ()


@dataclass
class Saved:
    """A tensor that is still in the file."""

    archive: zipfile.ZipFile
    entry: str
    dtype: str
    shape: list[int]

    def read_into(self, target: Tensor) -> Tensor:
        if list(target.shape) != self.shape or target.dtype != DTYPES[self.dtype]:
            raise zipfile.BadZipFile(f"entry {self.entry} is not {target.dtype} {list(target.shape)}")
        with self.archive.open(self.entry) as file:
            for chunk in _chunks(target):
                chunk.copy_(torch.frombuffer(bytearray(file.read(len(chunk))), dtype=torch.uint8))
        return target

    def read(self) -> Tensor:
        return self.read_into(torch.empty(self.shape, dtype=DTYPES[self.dtype]))


def save(path: Path, tree: dict[str, Any]) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:

        def write(tensor: Tensor) -> dict[str, Any]:
            entry = str(len(archive.filelist))
            with archive.open(entry, "w", force_zip64=True) as file:
                for chunk in _chunks(tensor.contiguous()):
                    file.write(chunk.cpu().numpy().data)
            return {"$tensor": [entry, str(tensor.dtype), tensor.shape]}

        archive.writestr("tree.json", json.dumps(tree, default=write))


@contextmanager
def load(path: Path) -> Iterator[dict[str, Any]]:
    """The tree, with a `Saved` for each tensor."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield json.loads(
                archive.read("tree.json"),
                object_hook=lambda node: Saved(archive, *node["$tensor"]) if "$tensor" in node else node,
            )
    except (zipfile.BadZipFile, KeyError, EOFError, NotImplementedError) as error:
        raise damaged(path, error) from None


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is damaged ({cause}). Restore it, or train into a new folder.")
