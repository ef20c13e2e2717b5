"""Chooses MuJoCo's OpenGL back end, which must happen before MuJoCo is imported."""

import os
import subprocess
import sys

from undistracted.schema import UserError

PROBE = "import mujoco; context = mujoco.GLContext(1, 1); context.make_current(); context.free()"


def choose_renderer() -> None:
    """Respect MUJOCO_GL. Otherwise, on Linux, take EGL or else OSMesa: both work without a display."""
    if os.environ.get("MUJOCO_GL") or sys.platform != "linux":
        return
    for name in ("egl", "osmesa"):
        # In a child process, because a back end that fails leaves PyOpenGL bound to it.
        probe = subprocess.run([sys.executable, "-c", PROBE], env=os.environ | {"MUJOCO_GL": name}, capture_output=True)
        if probe.returncode == 0:
            os.environ["MUJOCO_GL"] = name
            return
    raise UserError(
        "MuJoCo found neither EGL nor OSMesa to render with. "
        "On Debian or Ubuntu: sudo apt-get install libegl1 libgl1 libgl1-mesa-dri"
    )
