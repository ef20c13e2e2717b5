"""`undistracted doctor`: uses each part of the machine that a run needs, in a process of its own, which may crash."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from undistracted.console import how_it_ended, say
from undistracted.schema import UserError

SECONDS = 55  # for each check; they run side by side
GB = 10**9
LEAST_MEMORY, LEAST_DISK = 4 * GB, 2 * GB  # for the quick study
OPTIONAL = ("compiler", "browser")  # without them, runs are slower and figures are HTML only
MESA = "On Debian or Ubuntu: sudo apt-get install libegl1 libgl1 libgl1-mesa-dri; and unset MUJOCO_GL"


def python() -> str:
    for module in ("undistracted.compose", "undistracted.training.loop"):
        import_module(module)
    import torch

    from undistracted.envs import make_env

    make_env("crafter").reset()
    return f"Python {platform.python_version()} and torch {torch.__version__}; Crafter plays"


def renderer() -> str:
    from undistracted.envs import make_env

    with make_env("cartpole_swingup") as env:
        if not env.reset()[0].std():
            raise UserError(f"MuJoCo draws blank frames. {MESA}")
        from OpenGL import GL

        name = GL.glGetString(GL.GL_RENDERER) or b""
    return f"{os.environ.get('MUJOCO_GL', 'default')}: {name.decode()}"


def compiler() -> str:
    import torch

    from undistracted.models.fast.fusion import compiling, fused
    from undistracted.training.toolchain import compiler_fault, gpu_fault

    device = torch.device("cuda" if not gpu_fault() and torch.cuda.is_available() else "cpu")
    if fault := compiler_fault(device):
        raise UserError(fault)
    with compiling(True):
        total = fused(lambda x: (2 * x).sum())(torch.arange(100.0, device=device)).item()
    if total != 9900:
        raise UserError("compiled code gives wrong results. Set runtime.compile=false")
    return f"torch compiles for {device.type}"


def gpu() -> str:
    import torch

    from undistracted.training.toolchain import gpu_fault, listed_gpu

    if fault := gpu_fault():
        raise UserError(fault)
    if not torch.cuda.is_available():
        return "none; runs use the CPU"
    if not (error := graph_error()) < 1e-4:
        raise UserError(f"graphed updates differ from plain ones by {error:.1e}. Set runtime.cuda_graphs=false")
    driver = (listed_gpu() or ("", "unknown"))[1]
    return f"{torch.cuda.get_device_name()}, driver {driver}; graphed updates match plain ones to {error:.0e}"


def graph_error() -> float:
    """The largest relative difference between the weights of a tiny Dreamer-CDP trained with graphs and without."""
    import torch

    from undistracted.compose import compose
    from undistracted.envs import env_of
    from undistracted.training.trainer import Trainer

    def weights(graphs: bool) -> dict[str, torch.Tensor]:
        runtime = {"device": "cuda", "precision": "float32", "compile": False, "cuda_graphs": graphs, "overlap": False}
        config = compose(
            {"scale": "paper", "size": "1m", "env_steps": 1000, "optimizer.warmup_updates": 1, "runtime": runtime}
            | {"replay": {"batch_size": 2, "batch_length": 4, "train_ratio": 4}, "behavior.horizon": 2}
        )
        trainer = Trainer(config, [env_of(config)], Path(tempfile.gettempdir()))
        while trainer.updates < 6:
            trainer.step()
        return trainer.agent.weights()

    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        plain, graphed = weights(False), weights(True)
    errors = [(graphed[key] - x).float().norm() / x.float().norm().clamp(min=1e-30) for key, x in plain.items()]
    return torch.stack(errors).max().item()


def memory() -> str:
    from undistracted.training import limits

    if (free := limits.free_memory()) < LEAST_MEMORY:
        raise UserError(
            f"{free / GB:.1f} GB are free, and the quick study needs {LEAST_MEMORY // GB}. "
            "Ask for more, as by `docker run --memory 8g` or `--slurm mem=8G`"
        )
    taken = len(b"x" * (GB // 2))
    return f"{free / GB:.1f} GB are free, and {taken / GB} GB could be filled"


def disk() -> str:
    import filelock

    from undistracted.envs.videos.decoding import cache_folder

    found = []
    places = (
        ("here", Path(), "Work elsewhere: undistracted init DIR"),
        ("in the video cache", cache_folder(), "Move it: export UNDISTRACTED_CACHE=DIR"),
    )
    for name, folder, remedy in places:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as own, filelock.FileLock(Path(own, "lock"), timeout=5):
                Path(own, "data").write_bytes(bytes(10**7))
        except (OSError, NotImplementedError) as error:
            raise UserError(f"files cannot be written and locked {name} ({error}). {remedy}") from None
        if (free := shutil.disk_usage(folder).free) < LEAST_DISK:
            raise UserError(f"only {free / GB:.1f} GB are free {name}. {remedy}")
        found.append(f"{free / GB:.0f} GB {name}")
    return f"free: {', '.join(found)}"


def browser() -> str:
    if not (find_spec("plotly") and find_spec("kaleido")):
        return "not needed, since plotly is not installed; build the report on another machine"
    import plotly.graph_objects as go

    from undistracted.analysis.figures import Figure
    from undistracted.analysis.images import save_images

    with tempfile.TemporaryDirectory() as folder:
        if fault := save_images({"test": Figure("", "", "", go.Figure(), wide=False)}, Path(folder)):
            raise UserError(fault)
    return "it draws PDF, SVG and PNG"


# Each check, and what to try if it fails in a way that it does not explain itself.
CHECKS: dict[Callable[[], str], str] = {
    python: f"Install again, in Python 3.15: {sys.executable} -m pip install path/to/undistracted",
    renderer: MESA,
    compiler: "Set runtime.compile=false, or name another compiler: export CXX=g++ CC=gcc",
    gpu: "See what the driver says: nvidia-smi. To use the CPU: export CUDA_VISIBLE_DEVICES=",
    memory: "Ask for more memory, as by `docker run --memory 8g` or `--slurm mem=8G`",
    disk: "Work on another disk: undistracted init DIR",
    browser: "Install another: plotly_get_chrome",
}


def _apart(check: Callable[[], str]) -> tuple[bool, str]:
    """Whether it passed, and what it found."""
    try:
        command = [sys.executable, "-Pm", __name__, check.__name__]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=SECONDS)
    except subprocess.TimeoutExpired:
        return False, f"no answer in {SECONDS} seconds. If the machine is busy, try again. {CHECKS[check]}"
    if not done.returncode:
        return tuple(json.loads(done.stdout.splitlines()[-1]))
    last = done.stderr.strip().rpartition("\n")[2] if done.returncode > 0 else ""
    return False, f"{last or 'it ' + how_it_ended(done.returncode, hint=False)}. {CHECKS[check]}"


def examine() -> bool:
    """Print a line for each check, and return whether this machine can train."""
    healthy = True
    with ThreadPoolExecutor(len(CHECKS)) as pool:
        for check, (passed, found) in zip(CHECKS, pool.map(_apart, CHECKS)):
            fatal = not passed and check.__name__ not in OPTIONAL
            say(f"{'FAULT' if fatal else 'ok' if passed else 'note':6}{check.__name__:10}{found}")
            healthy &= not fatal
    return healthy


if __name__ == "__main__":
    try:
        with redirect_stdout(sys.stderr):
            answer = True, globals()[sys.argv[1]]()
    except UserError as error:
        answer = False, str(error)
    print(json.dumps(answer))
