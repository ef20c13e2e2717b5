"""World models that ignore what does not matter."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from undistracted.analysis.study import load_study
    from undistracted.envs import make_env
    from undistracted.evaluation.agent import load_run

__all__ = ["load_run", "load_study", "make_env"]
_HOMES = {
    "load_study": "undistracted.analysis.study",
    "load_run": "undistracted.evaluation.agent",
    "make_env": "undistracted.envs",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that analysis and environments can be used without importing torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'undistracted' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
