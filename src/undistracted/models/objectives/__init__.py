"""Representation objectives. The key `objectives.NAME` selects the module NAME of this package.

Such a module defines a `Section` called `Settings`, and one subclass of `Objective` (for Dreamer) or of
`Auxiliary` (for SAC).
"""

import pkgutil
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models.gaussian_vision import Gaussian
from undistracted.models.world_model import Filtered, Named, WorldModel
from undistracted.schema import UserError, parse, unknown


class Objective(nn.Module):
    learner: ClassVar[str] = "dreamer"
    rate: ClassVar[str] = "heads"  # which of `optimizer.rates` trains its weights
    uses: ClassVar[tuple[str, ...]] = ()  # of reconstruction, negatives, actions, augmentation; for Table 1

    def __init__(self, settings: Any, world: WorldModel):
        super().__init__()
        self.settings = settings

    def losses(self, seen: Filtered, world: WorldModel, generator: torch.Generator) -> tuple[Named, Named]:
        """Named terms, each (T, B) or a scalar, which the agent multiplies by `settings.scale`; and diagnostics."""
        raise NotImplementedError

    def after_update(self, world: WorldModel) -> None:
        """Runs without gradients after each optimiser step."""


class Encoded(NamedTuple):
    """A batch of (L, B) consecutive transitions, each within one episode."""

    stack: Tensor  # o_k, uint8 (L, B, H, W, 3 * frames)
    action: Tensor  # a_k
    posterior: Gaussian  # the encoder's distribution for o_k
    target: Gaussian  # the slow encoder's for o_{k+1}, without a gradient


class Auxiliary(nn.Module):
    learner: ClassVar[str] = "sac"
    uses: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: Any, config: Config, actions: int):
        super().__init__()
        self.settings = settings

    def losses(self, seen: Encoded, generator: torch.Generator) -> tuple[Named, Named]:
        """Named scalars, which the agent multiplies by the settings of the same names; and diagnostics."""
        raise NotImplementedError

    def decays(self) -> dict[nn.Module, float]:
        """The weight decay of those parts that have one."""
        return {}

    def pictures(self, seen: Encoded) -> Named:
        """Images (B, H, W, 3) in [0, 1] of each window's last frame, by kind."""
        return {}


def _module(name: str) -> Any:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in names:
        raise UserError(unknown("objective", name, names))
    return import_module(f"{__name__}.{name}")


def settings(name: str, values: dict[str, Any]) -> Any:
    return parse(_module(name).Settings, values, f"objectives.{name}")


def find(name: str) -> Any:
    """The class that the module defines."""
    module = _module(name)
    own = (x for x in vars(module).values() if isinstance(x, type) and x.__module__ == module.__name__)
    return next(x for x in own if issubclass(x, Objective | Auxiliary))
