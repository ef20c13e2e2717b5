"""SAC's actor and twin critics (Haarnoja et al., arXiv 1812.05905), on latents."""

import math

import torch
from torch import Tensor, nn

from undistracted.config import SACSettings
from undistracted.models.sac.vision import LatentHead, initialise

LOG_STD = (-10, 2)


def mlp(inputs: int, units: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, units), nn.ReLU(), nn.Linear(units, units), nn.ReLU(), nn.Linear(units, outputs)
    )


def normalised_mlp(inputs: int, units: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, units), nn.LayerNorm(units), nn.ReLU(), nn.Linear(units, outputs))


class SquashedActor(nn.Module):
    """A tanh-Gaussian policy, with a head of its own on the encoder's trunk."""

    def __init__(self, settings: SACSettings, features: int, actions: int):
        super().__init__()
        self.actions, self.head = actions, LatentHead(settings, features)
        self.layers = mlp(settings.latent, settings.units, 2 * actions)
        initialise(self)

    def forward(self, latent: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action from standard normal noise, and its log-density. Zero noise gives the mean action."""
        mean, spread = self.layers(latent).chunk(2, -1)
        log_std = LOG_STD[0] + (LOG_STD[1] - LOG_STD[0]) * (spread.tanh() + 1) / 2
        action = torch.tanh(mean + log_std.exp() * noise)
        gaussian = -noise.square() / 2 - log_std - math.log(2 * math.pi) / 2
        return action, (gaussian - torch.log((1 - action.square()).clamp(min=0) + 1e-6)).sum(-1)


class TwinCritic(nn.Module):
    def __init__(self, settings: SACSettings, actions: int):
        super().__init__()
        self.twins = nn.ModuleList(mlp(settings.latent + actions, settings.units, 1) for _ in range(2))
        initialise(self)

    def forward(self, latent: Tensor, action: Tensor) -> Tensor:
        """Both values, (2, B)."""
        inputs = torch.cat([latent, action], -1)
        return torch.stack([twin(inputs).squeeze(-1) for twin in self.twins])
