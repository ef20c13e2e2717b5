"""Families of distributions over z. A member is given by its `stats`, a network's raw outputs."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from undistracted.config import KL, WorldSettings
from undistracted.models.distributions import draw


@dataclass(frozen=True)
class Gaussians:
    width: int
    bounded: bool  # the deviation is 2 sigmoid(x / 2), not softplus(x), above its floor
    floor: float

    @property
    def outputs(self) -> int:
        return 2 * self.width

    @property
    def noise(self) -> Callable[..., Tensor]:
        return torch.randn

    def moments(self, stats: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = stats.chunk(2, -1)
        return mean, (2 * torch.sigmoid(spread / 2) if self.bounded else F.softplus(spread)) + self.floor

    def sample(self, stats: Tensor, noise: Tensor) -> Tensor:
        mean, std = self.moments(stats)
        return mean + std * noise

    def kl(self, q: Tensor, p: Tensor) -> Tensor:
        (q_mean, q_std), (p_mean, p_std) = self.moments(q), self.moments(p)
        return ((p_std / q_std).log() + (q_std.square() + (q_mean - p_mean).square()) / (2 * p_std**2) - 0.5).sum(-1)


@dataclass(frozen=True)
class Categoricals:
    width: int
    classes: int

    @property
    def outputs(self) -> int:
        return self.width

    @property
    def noise(self) -> Callable[..., Tensor]:
        return torch.rand

    def _grouped(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (-1, self.classes))

    def sample(self, stats: Tensor, noise: Tensor) -> Tensor:
        probs = self._grouped(stats).softmax(-1)
        return (draw(probs.detach(), self._grouped(noise)) + (probs - probs.detach())).flatten(-2)

    def kl(self, q: Tensor, p: Tensor) -> Tensor:
        q, p = self._grouped(q).log_softmax(-1), self._grouped(p).log_softmax(-1)
        return (q.exp() * (q - p)).sum((-2, -1))


Latent = Gaussians | Categoricals


def latent_of(settings: WorldSettings) -> Latent:
    if settings.latent == "categorical":
        return Categoricals(settings.stoch * settings.classes, settings.classes)
    return Gaussians(settings.stoch, settings.latent == "bounded_gaussian", settings.min_std)


def kl_loss(latent: Latent, posterior: Tensor, prior: Tensor, settings: KL) -> Tensor:
    """dyn F(KL(sg q || p)) + rep F(KL(q || sg p)), where F averages, and floors at the free nats."""

    def floored(kl: Tensor) -> Tensor:
        return (kl if settings.floor == "step" else kl.mean()).clamp(min=settings.free_nats).mean()

    dyn, rep = latent.kl(posterior.detach(), prior), latent.kl(posterior, prior.detach())
    return settings.weight * (settings.dyn * floored(dyn) + settings.rep * floored(rep))
