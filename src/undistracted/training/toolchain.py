"""What would keep torch from compiling, or from using this machine's GPU. Each fault comes with its remedy."""

import os
import shutil
import subprocess
import sys
import sysconfig
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch

DRIVER_FOR_CUDA = {12: 525, 13: 580}  # the oldest driver that runs each major version


def compiler_fault(device: torch.device) -> str | None:
    variable, default = ("CC", "gcc") if device.type == "cuda" else ("CXX", "g++")
    if not shutil.which(compiler := os.environ.get(variable, default)):
        return f"there is no {compiler}. On Debian or Ubuntu: sudo apt-get install g++"
    if not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        return "there is no Python.h. On Debian or Ubuntu: sudo apt-get install python{}.{}-dev".format(
            *sys.version_info
        )
    if device.type == "cuda" and not find_spec("triton"):
        return f"there is no triton. It comes with torch: {_install()}"
    return None


def _install(build: str = "") -> str:
    """PyPI's build is for CUDA 13. That for 12.6 runs on older drivers, and on GPUs from before Turing."""
    index = f" --index-url https://download.pytorch.org/whl/{build}" if build else ""
    return f"{sys.executable} -m pip install --force-reinstall torch=={torch.__version__.partition('+')[0]}{index}"


@cache
def listed_gpu() -> tuple[str, str] | None:
    """The name and driver version of the first GPU, by the driver's own account."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    name, comma, driver = answer.stdout.partition("\n")[0].rpartition(", ")
    return (name, driver) if comma and not answer.returncode else None


def gpu_fault() -> str | None:
    """None if torch can use the GPU, or if there is none to use."""
    with warnings.catch_warnings(action="ignore"):  # ours says the same, and what to do
        available = torch.cuda.is_available()
    if available:
        return _architecture_fault()
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles") or not (gpu := listed_gpu()):
        return None
    name, driver = gpu
    major = int(driver.partition(".")[0])
    build = "cu130" if major >= DRIVER_FOR_CUDA[13] else "cu126"
    if major < DRIVER_FOR_CUDA[12]:
        return f"the {name} has driver {driver}, and torch needs {DRIVER_FOR_CUDA[12]} or later. Update the driver"
    if torch.version.cuda is None:
        return f"this build of torch is for CPUs, and cannot use the {name}. Install another: {_install(build)}"
    if major < DRIVER_FOR_CUDA.get(int(torch.version.cuda.partition(".")[0]), 0):
        return (
            f"this torch is built for CUDA {torch.version.cuda}, which the {name}'s driver {driver} is too old for. "
            f"Install the build for CUDA 12.6: {_install(build)}"
        )
    return f"torch cannot open the {name}. For the reason: {sys.executable} -c 'import torch; torch.cuda.init()'"


def _architecture_fault() -> str | None:
    major, minor = torch.cuda.get_device_capability()
    built = [int(name.partition("_")[2].rstrip("af")) for name in torch.cuda.get_arch_list()]
    if built and 10 * major + minor < min(built):
        name = torch.cuda.get_device_name()
        return f"this torch has no kernels for the {name}. Install the build for CUDA 12.6: {_install('cu126')}"
    return None
