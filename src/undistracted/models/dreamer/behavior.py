"""DreamerV3's actor and critic, trained on imagined rollouts with the score-function gradient."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.distributions import ActionHead, ActionSpace, TwoHotHead
from undistracted.models.dreamer.rssm import State
from undistracted.models.dreamer.world_model import Filtered, WorldModel
from undistracted.models.fast.fusion import fused
from undistracted.models.layers import Slow
from undistracted.models.returns import ReturnScale, lambda_returns, replay_returns


class Rollout(NamedTuple):
    """Imagined steps (H + 1, starts, ...), none with a gradient. The last has no action."""

    features: Tensor
    action: Tensor
    reward: Tensor
    cont: Tensor
    slow_value: Tensor


class Behavior(nn.Module):
    def __init__(self, config: Config, features: int, actions: ActionSpace):
        super().__init__()
        self.settings, self.repval_grad = config.behavior, config.losses.repval_grad
        self.actor = ActionHead(features, config.network.units, actions)
        self.critic = TwoHotHead(features, config.network.units, layers=3)
        self.slow_critic = Slow(self.critic, config.behavior.slow_critic_rate)
        self.return_scale = ReturnScale()

    def losses(self, world: WorldModel, seen: Filtered, generator: torch.Generator) -> tuple[Named, Named]:
        """The policy, value and replay value terms, unscaled, and diagnostics."""
        starts = slice(-(self.settings.start_steps or len(seen.embed)), None)
        rollout = self.imagine(world, State(*(x[starts].flatten(0, 1) for x in seen.state)), generator)
        logits, value, returns = self._evaluate(rollout)
        terms, metrics = self._imagination_losses(rollout, logits, value, returns, self.return_scale(returns))
        batch = {key: seen.batch[key][starts] for key in ("reward", "is_last", "is_terminal")}
        terms["repval"] = self._replay_loss(batch, seen.features[starts], returns[0], rollout.slow_value[0])
        return terms, metrics

    @torch.no_grad()
    def imagine(self, world: WorldModel, start: State, generator: torch.Generator) -> Rollout:
        features, actions = [start.features()], []
        for _ in range(self.settings.horizon):
            noise = [
                torch.rand(len(start.deter), *shape, generator=generator, device=start.deter.device)
                for shape in ((world.actions.size,), world.rssm.shape)
            ]
            action, following = self._imagine_step(world, features[-1], *noise)
            actions.append(action)
            features.append(following)
        states = torch.stack(features)
        return Rollout(states, torch.stack(actions), *self._predict(world, states))

    @fused
    def _imagine_step(
        self, world: WorldModel, features: Tensor, action_noise: Tensor, latent_noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        action = self.actor(features).sample(action_noise)
        state = State(*features.tensor_split([world.config.network.deter], -1))
        return action, world.rssm.imagine_step(state, action, latent_noise).features()

    @fused
    def _predict(self, world: WorldModel, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        reward = world.reward.mean(world.reward_logits(features))
        cont = world.cont(features).float().squeeze(-1).sigmoid()
        return reward, cont, self.critic.mean(self.slow_critic(features[:-1]))

    @fused
    def _evaluate(self, rollout: Rollout) -> tuple[Tensor, Tensor, Tensor]:
        logits = self.critic(rollout.features)
        value = self.critic.mean(logits.detach())
        return logits, value, lambda_returns(rollout.reward, rollout.cont, value, self.settings.return_lambda)

    @fused
    def _imagination_losses(
        self, rollout: Rollout, logits: Tensor, value: Tensor, returns: Tensor, scale: Tensor
    ) -> tuple[Named, Named]:
        weight = rollout.cont[:-1].cumprod(0)
        advantage = (returns - value[:-1]) / scale
        policy = self.actor(rollout.features[:-1])
        entropy = policy.entropy()
        terms = {
            "policy": -weight * (policy.log_prob(rollout.action) * advantage + self.settings.entropy * entropy),
            "value": weight * self.critic.loss(logits[:-1], returns, rollout.slow_value),
        }
        return terms, {
            "actor_entropy": entropy.detach().mean(),
            "imagined_return": returns.mean(),
            "return_scale": scale.clone(),
        }

    @fused
    def _replay_loss(self, batch: Named, features: Tensor, imagined: Tensor, slow_value: Tensor) -> Tensor:
        """The critic on real steps: the only way that a value gradient reaches the world model."""
        imagined, slow_value = (x.view_as(batch["reward"]) for x in (imagined, slow_value))
        returns = replay_returns(batch, imagined, self.settings.discount, self.settings.return_lambda)
        logits = self.critic(features[:-1] if self.repval_grad else features[:-1].detach())
        return ~batch["is_last"][:-1] * self.critic.loss(logits, returns, slow_value[:-1])
