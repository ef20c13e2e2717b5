"""Choosing and setting up the device, the precision, and the home of replay."""

import ctypes
import math
import os
import platform
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from undistracted.config import Runtime
from undistracted.schema import UserError
from undistracted.training.replay import Allocate

COMPILE_FROM_UPDATES = 3000  # on two cores a minute of compiling is repaid after about this many
BYTES_PER_WEIGHT = 16  # itself, its gradient and two moments


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    compile: bool

    def describe(self) -> dict[str, str | bool | int]:
        cuda = self.device.type == "cuda"
        return {
            "device": torch.cuda.get_device_name(self.device) if cuda else _processor(),
            "threads": torch.get_num_threads(),
            "precision": str(self.dtype).removeprefix("torch."),
            "compiled": self.compile,
        }


def _processor() -> str:
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())


def choose(runtime: Runtime) -> torch.device:
    automatic = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(automatic if runtime.device == "auto" else runtime.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"runtime.device is {device}, but torch sees {torch.cuda.device_count()} GPUs")
    return device


def free_memory(device: torch.device) -> int:
    """In bytes. A container's or a Slurm job's limit counts, which the machine's own figure ignores."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    own, root = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
    group = root / (own.read_text().rpartition(":")[2].strip("/\n") if own.exists() else "")
    limits = [file.read_text().strip() for x in (group, *group.parents) if (file := x / "memory.max").exists()]
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(int(limit) - used for limit in limits if limit != "max")])


def check_memory(agent: torch.nn.Module, runtime: Runtime) -> None:
    """Refuse a model whose weights, gradients and optimiser state alone cannot fit."""
    device, needed = choose(runtime), BYTES_PER_WEIGHT * sum(w.numel() for w in agent.parameters() if w.requires_grad)
    if needed > (free := free_memory(device)):
        raise UserError(
            f"this model needs at least {needed / 1e9:.1f} GB on {device}, and {free / 1e9:.1f} GB are free. "
            "Choose a smaller size."
        )


def set_up(runtime: Runtime, updates: float) -> Hardware:
    """Resolve the automatic settings for a run of so many updates, and tune the process."""
    device = choose(runtime)
    if runtime.threads:
        torch.set_num_threads(runtime.threads)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
        torch.backends.cudnn.benchmark = True
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        can_compile = torch.cuda.get_device_capability()[0] >= 8 and bool(shutil.which("gcc"))
    else:
        has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        can_compile = platform.system() == "Linux" and bool(shutil.which(os.environ.get("CXX", "g++")))
        _keep_freed_memory()
    bfloat16 = has_bfloat16 if runtime.precision == "auto" else runtime.precision == "bfloat16"
    repays = can_compile and updates >= COMPILE_FROM_UPDATES
    return Hardware(
        device,
        torch.bfloat16 if bfloat16 else torch.float32,
        repays if runtime.compile is None else runtime.compile,
    )


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel, and faulting them in again costs as much as an update."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0)):
            ctypes.CDLL(None).mallopt(option, value)


def replay_home(size: int, device: torch.device, folder: Path) -> tuple[str, Allocate]:
    """The fastest place where `size` bytes fit with room to spare: the GPU, memory, or the run's disk."""

    def on_disk(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        with tempfile.TemporaryFile(dir=folder) as file:
            size = math.prod(shape) * dtype.itemsize
            if sys.platform == "linux":  # a full disk is then an error now, not a bus error hours later
                os.posix_fallocate(file.fileno(), 0, size)
            flat = np.memmap(file, np.uint8, "w+", shape=size)
        return torch.from_numpy(flat).view(dtype).view(shape)

    if device.type == "cuda" and size < free_memory(device) / 2:
        return "GPU", lambda shape, dtype: torch.empty(shape, dtype=dtype, device=device)
    if size < free_memory(torch.device("cpu")) / 2:
        return "memory", lambda shape, dtype: torch.empty(shape, dtype=dtype)
    return "disk", on_disk
