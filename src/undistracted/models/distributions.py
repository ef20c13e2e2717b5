"""Distributions over latents, scalars and actions. Noise is always an argument."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.models.layers import MLP, Dense, Linear

BINS = 255


class ActionSpace(NamedTuple):
    """Actions are vectors of this size: one-hot if discrete, otherwise meant to lie in [-1, 1]."""

    size: int
    discrete: bool


def one_hot(index: Tensor, classes: int) -> Tensor:
    return index[..., None] == torch.arange(classes, device=index.device)


def draw(probs: Tensor, noise: Tensor) -> Tensor:
    """A one-hot sample from uniform noise of the same shape: the Gumbel-max trick, exponentiated."""
    return one_hot((probs / -noise.log()).argmax(-1), probs.shape[-1]).float()


def kl(p: Tensor, q: Tensor) -> Tensor:
    """KL(p || q) between probabilities (..., latents, classes), summed over the latents."""
    return (p * (p.log() - q.log())).sum((-2, -1))


def entropy(p: Tensor) -> Tensor:
    return -(p * p.log()).sum((-2, -1))


class TwoHotHead(MLP):
    """Predicts a scalar as logits over exponentially spaced bins. It starts at exactly 0."""

    bins: Tensor

    def __init__(self, inputs: int, units: int, layers: int):
        super().__init__(inputs, units, layers, BINS, outscale=0.0)
        half = torch.linspace(0, 20, BINS // 2 + 1, dtype=torch.float64).expm1().float()
        self.register_buffer("bins", torch.cat([-half[1:].flip(0), half]), persistent=False)

    def mean(self, logits: Tensor) -> Tensor:
        # Mirrored bins are paired first: the outer ones are 5e8, and a plain sum would not cancel them.
        probs, middle = logits.float().softmax(-1), BINS // 2
        return ((probs[..., middle + 1 :] - probs[..., :middle].flip(-1)) * self.bins[middle + 1 :]).sum(-1)

    def encode(self, target: Tensor) -> Tensor:
        """Weights on the two bins around the target, interpolated in raw units."""
        gaps = self.bins.diff()
        offset = target.detach().clamp(self.bins[0], self.bins[-1])[..., None] - self.bins
        gap = torch.where(offset > 0, F.pad(gaps, (0, 1), value=1.0), F.pad(gaps, (1, 0), value=1.0))
        return (1 - offset.abs() / gap).clamp(min=0)

    def loss(self, logits: Tensor, *targets: Tensor) -> Tensor:
        """The cross-entropies with each target, added up."""
        return -(sum(self.encode(target) for target in targets) * logits.float().log_softmax(-1)).sum(-1)


class Categorical(NamedTuple):
    log_probs: Tensor

    def sample(self, noise: Tensor) -> Tensor:
        return draw(self.log_probs.exp(), noise)

    def log_prob(self, action: Tensor) -> Tensor:
        return (action * self.log_probs).sum(-1)

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(-1)


class Normal(NamedTuple):
    mean: Tensor
    std: Tensor

    def sample(self, noise: Tensor) -> Tensor:
        """From uniform noise, through the inverse distribution function."""
        return self.mean + self.std * math.sqrt(2) * torch.erfinv((2 * noise - 1).clamp(min=-1 + 1e-7))

    def log_prob(self, action: Tensor) -> Tensor:
        error = (action - self.mean) / self.std
        return -(error.square() / 2 + self.std.log() + math.log(2 * math.pi) / 2).sum(-1)

    def entropy(self) -> Tensor:
        return (self.std.log() + math.log(2 * math.pi * math.e) / 2).sum(-1)


class ActionHead(nn.Module):
    """A softmax over discrete actions, or an unsquashed Normal with a bounded mean and deviation."""

    def __init__(self, inputs: int, units: int, actions: ActionSpace):
        super().__init__()
        self.hidden = nn.Sequential(Dense(inputs, units), Dense(units, units), Dense(units, units))
        self.out = Linear(units, actions.size, outscale=0.01)
        self.spread = None if actions.discrete else Linear(units, actions.size, outscale=0.01)

    def forward(self, features: Tensor) -> Categorical | Normal:
        x = self.hidden(features)
        if self.spread is None:
            return Categorical(self.out(x).float().log_softmax(-1))
        return Normal(self.out(x).float().tanh(), 0.9 * torch.sigmoid(self.spread(x).float() + 2) + 0.1)
