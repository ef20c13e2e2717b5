"""Chooses MuJoCo's OpenGL back end, which must happen before MuJoCo is imported."""

import os
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

from undistracted.schema import UserError

PROBE = "import mujoco; context = mujoco.GLContext(1, 1); context.make_current(); context.free()"
LIST_DEVICES = """
import ctypes
from mujoco.egl import egl_ext as egl

signature = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(ctypes.c_ssize_t))
query, EGL_CUDA_DEVICE_NV = signature(egl.eglGetProcAddress(b"eglQueryDeviceAttribEXT")), 0x323A
for device in egl.eglQueryDevicesEXT():
    number = ctypes.c_ssize_t()
    print(number.value if query(device, EGL_CUDA_DEVICE_NV, number) else -1)
"""


def render_on_gpu(cuda_index: int) -> None:
    """Point EGL at this CUDA device, unless the user has chosen. The two number their devices differently."""
    if "MUJOCO_EGL_DEVICE_ID" not in os.environ and sys.platform == "linux":
        listing = subprocess.run([sys.executable, "-Pc", LIST_DEVICES], capture_output=True, text=True).stdout.split()
        if str(cuda_index) in listing:
            os.environ["MUJOCO_EGL_DEVICE_ID"] = str(listing.index(str(cuda_index)))


def load_triton_first() -> None:
    """Mesa and triton, which comes with PyPI's torch, each bring an LLVM. Loaded second, triton's segfaults."""
    with suppress(ImportError):
        import_module("triton")


def choose_renderer() -> None:
    """Respect MUJOCO_GL. Otherwise, on Linux, take EGL or else OSMesa: both work without a display."""
    load_triton_first()
    if os.environ.get("MUJOCO_GL") or sys.platform != "linux":
        return
    for name in ("egl", "osmesa"):
        # In a child process, because a back end that fails leaves PyOpenGL bound to it.
        probe = subprocess.run(
            [sys.executable, "-Pc", PROBE], env=os.environ | {"MUJOCO_GL": name}, capture_output=True
        )
        if probe.returncode == 0:
            os.environ["MUJOCO_GL"] = name
            return
    raise UserError(
        "MuJoCo found neither EGL nor OSMesa to render with. "
        "On Debian or Ubuntu: sudo apt-get install libegl1 libgl1 libgl1-mesa-dri"
    )
