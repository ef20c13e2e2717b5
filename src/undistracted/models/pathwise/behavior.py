"""An actor that follows the gradient of imagined returns through the dynamics, and its critic."""

import torch
from torch import Tensor, nn

from undistracted.config import PathwiseSettings
from undistracted.models import Named
from undistracted.models.fast.fusion import fused
from undistracted.models.layers import Slow
from undistracted.models.pathwise.actors import ACTORS, Squashed, Truncated
from undistracted.models.pathwise.layers import Head, frozen
from undistracted.models.pathwise.rssm import Transition
from undistracted.models.returns import lambda_returns


class Actor(nn.Module):
    def __init__(self, settings: PathwiseSettings, width: int, actions: int):
        super().__init__()
        self.head, self.family = Head(width, settings.units, settings.actor_layers, 2 * actions), ACTORS[settings.actor]

    def forward(self, state: Tensor) -> Squashed | Truncated:
        return self.family(*self.head(state.detach()).chunk(2, -1))


class PathwiseBehavior(nn.Module):
    def __init__(self, settings: PathwiseSettings, width: int, actions: int):
        super().__init__()
        self.settings, self.actions = settings, actions
        self.actor = Actor(settings, width, actions)
        self.critic = Head(width, settings.units, settings.critic_layers, 1)
        self.slow_critic = Slow(self.critic, rate=1.0)

    def losses(
        self, dynamics: Transition, reward: Head, start: Tensor, generator: torch.Generator
    ) -> tuple[Named, Named]:
        """From (starts, width) states. Only the actor's and the critic's weights get a gradient."""
        shape = (self.settings.horizon, len(start))
        action_noise = torch.rand(*shape, self.actions, generator=generator, device=start.device)
        states, entropies = [start.detach().requires_grad_()], []  # one compiled graph serves every step
        for noise in zip(action_noise, dynamics.noise(shape, generator)):
            state, entropy = self._step(dynamics, states[-1], *noise)
            states.append(state)
            entropies.append(entropy)
        return self._losses(reward, torch.stack(states), torch.stack(entropies))

    @fused
    def _step(self, dynamics: Transition, state: Tensor, action_noise: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        action, entropy = self.actor(state).sample(action_noise)
        return dynamics(state, action, noise, frozen), entropy

    @fused
    def _losses(self, reward: Head, states: Tensor, entropy: Tensor) -> tuple[Named, Named]:
        """R_k = r_k + discount ((1 - lambda) v_{k+1} + lambda R_{k+1}). Action k is judged by R_{k+1}."""
        settings = self.settings
        rewards, bootstrap = reward(states, frozen)[..., 0], self.slow_critic.network(states)[..., 0]
        discount = torch.full_like(rewards, settings.discount)
        returns = lambda_returns(rewards.roll(1, 0), discount, bootstrap, settings.return_lambda)
        weight = settings.discount ** torch.arange(settings.horizon, device=states.device)[:, None]
        value = self.critic(states[:-1].detach())[..., 0]
        terms = {
            "actor": -(weight[:-1] * (returns[1:] + settings.entropy * entropy[:-1])).mean(),
            "critic": (weight * (value - returns.detach()).square() / 2).mean(),
        }
        return terms, {"actor_entropy": entropy.detach().mean(), "imagined_return": returns.detach().mean()}

    def refresh(self, updates: Tensor) -> None:
        """Copy the critic if that is due, without a visit to the host."""
        self.slow_critic.follow(self.critic, (updates % self.settings.slow_critic_every == 0).float())
