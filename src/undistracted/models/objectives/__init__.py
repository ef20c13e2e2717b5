"""Representation objectives. The key `objectives.NAME` selects the module NAME, of this package or of the project.

Such a module defines a `Section` called `Settings`, and one subclass of `Objective` (for Dreamer) or of
`Auxiliary` (for SAC).
"""

import os
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module, reload
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from undistracted.config import OWN_OBJECTIVES, Config
from undistracted.models.gaussian_vision import Gaussian
from undistracted.models.world_model import Filtered, Named, WorldModel
from undistracted.schema import UserError, parse, unknown

_sources: dict[str, tuple[Path, bytes]] = {}  # as they were imported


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
        """Runs without gradients after each optimiser step, while all weights are their float32 masters."""


@dataclass(frozen=True)
class Encoded:
    """A batch of (L, B) consecutive transitions, each row within one episode. Latents are computed when asked for."""

    stacks: Tensor  # o_0 to o_L, uint8 (L + 1, B, H, W, 3 * frames)
    action: Tensor  # a_k
    reward: Tensor  # for a_k
    encoder: nn.Module
    slow_encoder: nn.Module

    @cached_property
    def posterior(self) -> Gaussian:
        """The encoder's distribution for o_k."""
        return self.encoder(self.stacks[:-1])

    @cached_property
    def target(self) -> Gaussian:
        """The slow encoder's for o_{k+1}, without a gradient."""
        with torch.no_grad():
            return self.slow_encoder(self.stacks[1:])


class Auxiliary(nn.Module):
    learner: ClassVar[str] = "sac"
    uses: ClassVar[tuple[str, ...]] = ()
    before_actor: ClassVar[bool] = False  # its step comes before those of the actor and the targets

    def __init__(self, settings: Any, config: Config, actions: int):
        super().__init__()
        self.settings = settings

    def losses(self, seen: Encoded, generator: torch.Generator) -> tuple[Named, Named]:
        """Named scalars, which the agent multiplies by the settings of the same names; and diagnostics."""
        raise NotImplementedError

    def decays(self) -> dict[nn.Module, float]:
        """The weight decay of those parts that have one."""
        return {}

    def follow(self) -> None:
        """Runs whenever the learner's own targets move."""

    def imagine(self, seen: Encoded, context: int) -> Tensor | None:
        """Images (L + 1, B, H, W, 3) in [0, 1], from the first `context` stacks and all the actions."""
        return None

    def pictures(self, seen: Encoded) -> Named:
        """Images (B, H, W, 3) in [0, 1] of each window's last frame, by kind."""
        return {}


def own_file(name: str) -> Path | None:
    """That of an objective of the project's, or of a helper beside it."""
    # Only a command or a notebook names the project's folder. So a run that is merely loaded never brings code.
    folder = os.environ.get(OWN_OBJECTIVES)
    return path if folder and (path := Path(folder, f"{name}.py")).is_file() else None


def _module(name: str) -> Any:
    __path__[1:] = filter(None, [os.environ.get(OWN_OBJECTIVES)])
    files = {path.stem: path for folder in reversed(__path__) for path in Path(folder).glob("[!_.]*.py")}
    if name not in files:
        raise UserError(unknown("objective", name, sorted(files)) + ", or a file in the project's objectives folder")
    if own_file(name) not in (None, files[name]):
        raise UserError(f"{own_file(name)} has the name of a built-in objective, and would be ignored; rename it")
    module, source = import_module(f"{__name__}.{name}"), (files[name], files[name].read_bytes())
    if _sources.setdefault(name, source) != source:  # edited, or another project's, while a notebook was open
        for key in [key for key in vars(module) if not key.startswith("__")]:  # or a renamed class would stay
            delattr(module, key)
        _sources[name], module = source, reload(module)
    return module


def merged(terms: Named, own: Named, objective: nn.Module) -> Named:
    """An objective's terms beside the others, none of which it may replace."""
    if taken := terms.keys() & own.keys():
        raise UserError(f"{type(objective).__name__} returns a term named {min(taken)!r}, which is taken; rename it")
    return terms | own


def settings_class(name: str) -> Any:
    return _module(name).Settings


def settings(name: str, values: dict[str, Any]) -> Any:
    return parse(settings_class(name), values, f"objectives.{name}")


def find(name: str) -> Any:
    """The class that the module defines."""
    module = _module(name)
    own = (x for x in vars(module).values() if isinstance(x, type) and x.__module__ == module.__name__)
    found = [x for x in own if issubclass(x, Objective | Auxiliary)]
    if len(found) != 1 or not hasattr(module, "Settings"):
        raise UserError(f"{module.__file__} should define `Settings`, and one subclass of Objective or Auxiliary")
    return found[0]
