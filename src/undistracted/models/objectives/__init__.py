"""Representation objectives. The key `objectives.NAME` selects the module NAME of this package.

Such a module defines `Settings`, a `Section` with at least a `scale`, and one subclass of `Objective`.
"""

import pkgutil
from importlib import import_module
from typing import Any, ClassVar

import torch
from torch import nn

from undistracted.models.world_model import Filtered, Named, WorldModel
from undistracted.schema import UserError, parse, unknown


class Objective(nn.Module):
    rate: ClassVar[str] = "heads"  # which of `optimizer.rates` trains its weights
    uses: ClassVar[tuple[str, ...]] = ()  # of reconstruction, negatives, actions, augmentation; for Table 1

    def __init__(self, settings: Any, world: WorldModel):
        super().__init__()
        self.settings = settings

    def losses(self, seen: Filtered, world: WorldModel, generator: torch.Generator) -> tuple[Named, Named]:
        """Named terms, each (T, B) or a scalar, which the agent multiplies by `scale`; and diagnostics."""
        raise NotImplementedError

    def after_update(self, world: WorldModel) -> None:
        """Runs without gradients after each optimiser step."""


def _module(name: str) -> Any:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in names:
        raise UserError(unknown("objective", name, names))
    return import_module(f"{__name__}.{name}")


def settings(name: str, values: dict[str, Any]) -> Any:
    return parse(_module(name).Settings, values, f"objectives.{name}")


def find(name: str) -> type[Objective]:
    module = _module(name)
    own = (x for x in vars(module).values() if isinstance(x, type) and x.__module__ == module.__name__)
    return next(x for x in own if issubclass(x, Objective))
