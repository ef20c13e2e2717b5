"""Two policies over actions in [-1, 1], each with differentiable samples from uniform noise."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

LOG_ROOT_2PI = math.log(2 * math.pi) / 2


def _quantile(share: Tensor) -> Tensor:
    return math.sqrt(2) * torch.erfinv((2 * share - 1).clamp(-1 + 1e-6, 1 - 1e-6))


class Squashed(NamedTuple):
    """The first Dreamer's: the tanh of a normal whose deviation starts near 5."""

    location: Tensor
    spread: Tensor

    def sample(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action, and its negative log-density, which estimates the entropy."""
        std, normal = F.softplus(self.spread + math.log(math.expm1(5))) + 1e-4, _quantile(noise)
        raw = 5 * torch.tanh(self.location / 5) + std * normal
        log_slope = 2 * (math.log(2) - raw - F.softplus(-2 * raw))  # of tanh
        return raw.tanh(), (normal.square() / 2 + std.log() + LOG_ROOT_2PI + log_slope).sum(-1)

    @staticmethod
    def candidates() -> int:
        return 100

    def mode(self, noise: Tensor) -> Tensor:
        """The likeliest of (candidates, ...) samples. With a large deviation it is far from the tanh of the mean."""
        actions, surprise = self.sample(noise)
        return actions.take_along_dim(surprise.argmin(0)[None, ..., None], 0)[0]


class Truncated(NamedTuple):
    """DreamerV2's: a normal restricted to [-1, 1]."""

    location: Tensor
    spread: Tensor

    def sample(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action, by inverting the distribution function, and the entropy."""
        mean, std = self.location.tanh(), 2 * torch.sigmoid(self.spread / 2) + 0.1
        low, high = (-1 - mean) / std, (1 - mean) / std
        below = torch.special.ndtr(low)
        mass = torch.special.ndtr(high) - below
        action = mean + std * _quantile(below + noise * mass)
        clamped = action.detach().clamp(-1 + 1e-6, 1 - 1e-6) + (action - action.detach())
        edges = (low * torch.exp(-low.square() / 2) - high * torch.exp(-high.square() / 2)) / math.sqrt(2 * math.pi)
        return clamped, (LOG_ROOT_2PI + 0.5 + (std * mass).log() + edges / (2 * mass)).sum(-1)

    @staticmethod
    def candidates() -> int:
        return 0

    def mode(self, noise: Tensor) -> Tensor:
        return self.location.tanh()


ACTORS: dict[str, type[Squashed | Truncated]] = {"squashed": Squashed, "truncated": Truncated}
