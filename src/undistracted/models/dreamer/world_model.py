"""Encoder, RSSM, reward and continue heads, and the losses that every Dreamer has."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.distributions import ActionSpace, TwoHotHead, entropy, kl
from undistracted.models.dreamer.rssm import RSSM, State
from undistracted.models.dreamer.vision import make_encoder
from undistracted.models.encoders import OwnEncoder
from undistracted.models.fast.fusion import fused
from undistracted.models.layers import MLP


class Filtered(NamedTuple):
    """A batch of (T, B) steps as the model has seen it."""

    batch: Named  # image, reward, is_first, is_last, is_terminal, and the action *before* each step
    context: State  # the stored state before the first step, (B, ...)
    embed: Tensor  # u_t
    state: State  # h_t and z_t
    features: Tensor  # s_t, both together
    posterior: Tensor  # probabilities of z_t


class WorldModel(nn.Module):
    def __init__(self, config: Config, actions: ActionSpace):
        super().__init__()
        self.config, self.actions = config, actions
        self.encoder = OwnEncoder(config, 3) if config.encoder else make_encoder(config.network, config.env.image_size)
        self.rssm = RSSM(config.network, self.encoder.width, actions.size)
        self.reward_inputs = config.network.deter if config.network.reward_from == "deter" else self.rssm.width
        self.reward = TwoHotHead(self.reward_inputs, config.network.units, layers=1)
        self.cont = MLP(self.rssm.width, config.network.units, 1, 1)

    def observe(self, batch: Named, context: State, generator: torch.Generator) -> Filtered:
        embed = self.encoder(batch["image"])
        noise = torch.rand(*embed.shape[:2], *self.rssm.shape, generator=generator, device=embed.device)
        state, posterior = self.rssm.observe(context, batch["action"], embed, batch["is_first"], noise)
        return Filtered(batch, context, embed, state, state.features(), posterior)

    def reward_logits(self, features: Tensor) -> Tensor:
        """From h alone, which has seen the action but not its outcome, the head learns the expected reward."""
        return self.reward(features[..., : self.reward_inputs])

    @fused
    def losses(self, seen: Filtered) -> tuple[Named, Named]:
        """L_aux, L_dyn and L_rep of Dreamer-CDP's Eq. 1, per step and unscaled, and diagnostics."""
        settings, features, posterior = self.config.losses, seen.features, seen.posterior
        prior = self.rssm.probs(self.rssm.prior(seen.state.deter))
        reward = self.reward_logits(features if settings.reward_grad else features.detach())
        # The discount is part of the continue target, so imagination applies no other.
        alive = self.config.behavior.discount * ~seen.batch["is_terminal"]
        logit = self.cont(features).float().squeeze(-1)
        terms = {
            "rew": self.reward.loss(reward, seen.batch["reward"]),
            "con": F.binary_cross_entropy_with_logits(logit, alive, reduction="none"),
            "dyn": kl(posterior.detach(), prior).clamp(min=settings.free_nats),
            "rep": kl(posterior, prior.detach()).clamp(min=settings.free_nats),
        }
        with torch.no_grad():
            direction = F.normalize(seen.embed.float().flatten(0, 1), dim=-1)
            return terms, {
                "kl": kl(posterior, prior).mean(),
                "posterior_entropy": entropy(posterior).mean(),
                "prior_entropy": entropy(prior).mean(),
                # Root mean squared distance of the unit embeddings from their mean: 0 is collapse.
                "embedding_spread": (direction - direction.mean(0)).square().sum(-1).mean().sqrt(),
            }
