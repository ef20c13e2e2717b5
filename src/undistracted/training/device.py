"""Choosing and setting up the device, the precision, and the home of replay."""

import ctypes
import math
import os
import platform
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from undistracted.config import Config, Runtime
from undistracted.envs.rendering import render_on_gpu
from undistracted.envs.tasks import find_task
from undistracted.schema import UserError
from undistracted.training import limits, toolchain
from undistracted.training.replay import Allocate

BYTES_PER_WEIGHT = 16  # itself, its gradient and two moments


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    compile: bool
    compiler_fault: str | None = None  # why it does not compile, though that would pay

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
    """A GPU that torch cannot use is refused, not passed over, unless torch was installed for CPUs on purpose."""
    wanted = runtime.device != "auto" or torch.version.cuda or os.environ.get("CUDA_VISIBLE_DEVICES")
    if runtime.device != "cpu" and wanted and (fault := toolchain.gpu_fault()):
        raise UserError(f"{fault}\nTo use the CPU instead, set runtime.device=cpu, or CUDA_VISIBLE_DEVICES to nothing.")
    name = runtime.device if runtime.device != "auto" else "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"runtime.device is {device}, but torch sees {torch.cuda.device_count()} GPUs")
    return device


def render_beside(config: Config, device: torch.device) -> None:
    """Before the first environment is made: a control task renders on the GPU that its agent is on."""
    if device.type == "cuda" and find_task(config.task).suite == "control":
        render_on_gpu(device.index or 0)


def free_memory(device: torch.device) -> int:
    """In bytes."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else limits.free_memory()


def check_memory(agent: torch.nn.Module, runtime: Runtime) -> None:
    """Refuse a model whose weights, gradients and optimiser state alone cannot fit."""
    device, needed = choose(runtime), BYTES_PER_WEIGHT * sum(w.numel() for w in agent.parameters() if w.requires_grad)
    if needed > (free := free_memory(device)):
        raise UserError(
            f"this model needs at least {needed / 1e9:.1f} GB on {device}, and {free / 1e9:.1f} GB are free. "
            "Choose a smaller size."
        )


def repays_compiling(config: Config) -> bool:
    """Not by the budget: compiled code rounds differently, and an extended run must equal an unbroken one."""
    return config.scale != "quick" and config.learner != "random"


def set_up(runtime: Runtime, long: bool = False) -> Hardware:
    """Resolve the automatic settings, and tune the process. A `long` run repays compiling."""
    device = choose(runtime)
    if (threads := runtime.threads or limits.cores(torch.get_num_threads())) != torch.get_num_threads():
        torch.set_num_threads(threads)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
        torch.backends.cudnn.benchmark = not torch.backends.cudnn.deterministic
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        gains = torch.cuda.get_device_capability()[0] >= 8
    else:
        has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        gains = platform.system() == "Linux"
        _keep_freed_memory()
    bfloat16 = has_bfloat16 if runtime.precision == "auto" else runtime.precision == "bfloat16"
    wanted = gains and long if runtime.compile is None else runtime.compile
    fault = toolchain.compiler_fault(device) if wanted else None
    if fault and runtime.compile:
        raise UserError(f"runtime.compile is true, but {fault}")
    return Hardware(device, torch.bfloat16 if bfloat16 else torch.float32, wanted and not fault, fault)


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
    if size < limits.room_for_replay():
        return "memory", lambda shape, dtype: torch.empty(shape, dtype=dtype)
    return "disk", on_disk
