"""Denoised MDPs (Wang et al., arXiv 2206.15477): signal x, and noise y that no action moves and that costs less KL."""

from typing import cast

import torch
from torch import Tensor, nn

from undistracted import config
from undistracted.models import Named
from undistracted.models.fast.scan import Tensors
from undistracted.models.layers import Linear, Tape
from undistracted.models.pathwise.latents import kl_loss
from undistracted.models.pathwise.layers import Head
from undistracted.models.pathwise.rssm import Filter, Transition, linear_layers
from undistracted.models.pathwise.vision import ConvDecoder, ConvEncoder
from undistracted.models.pathwise.worlds import Batch, World, squared_error
from undistracted.schema import Section, Weight


class Settings(Section):
    alpha: Weight = 1.0  # of both KL terms, per 64x64 pixels
    beta: Weight = 0.125  # of the noise's KL, relative to the signal's


class Factored(Filter):
    """States [x, y] with separate priors and one posterior. Its extras are the posterior's stats for each."""

    def __init__(self, settings: config.WorldSettings, actions: int, embed: int):
        super().__init__()
        self.x, self.y = Transition(settings, actions), Transition(settings, actions=0)
        self.posterior = Head(2 * settings.deter + embed, 2 * settings.hidden, 1, 2 * self.x.latent.outputs)
        self.width = 2 * self.x.width

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.cat([self.x.noise(shape, generator), self.y.noise(shape, generator)], -1)

    def forward(self, state: Tensor, action: Tensor, noise: Tensor) -> Tensor:
        (x, y), (x_noise, y_noise) = state.chunk(2, -1), noise.chunk(2, -1)
        return torch.cat([self.x(x, action, x_noise), self.y(y, action[..., :0], y_noise)], -1)

    def observe_step(
        self, state: Tensors, action: Tensor, embed: Tensor, noise: Tensor, tape: Tape | None = None
    ) -> tuple[Tensors, Tensors]:
        (x, y), (x_noise, y_noise) = state[0].chunk(2, -1), noise.chunk(2, -1)
        x_deter, *_ = self.x.advance(x, action, x_noise, tape)
        y_deter, *_ = self.y.advance(y, action[..., :0], y_noise, tape)
        x_stats, y_stats = self.posterior(torch.cat([x_deter, y_deter, embed], -1), tape).chunk(2, -1)
        x, y = self.x.sample(x_deter, x_stats, x_noise), self.y.sample(y_deter, y_stats, y_noise)
        return (torch.cat([x, y], -1),), (x_stats, y_stats)

    def taped(self) -> list[Linear]:
        return self.x.taped() + self.y.taped() + linear_layers(self.posterior)


class DenoisedMDP(World):
    def __init__(self, config: config.Config, actions: int):
        super().__init__(config, actions)
        settings, size = config.world, config.env.image_size
        encoder = ConvEncoder(settings, size)
        self.encoder = nn.Sequential(encoder, Linear(encoder.width, encoder.width))
        self.filter = Factored(settings, actions, encoder.width)
        self.decoder = ConvDecoder(settings, size, self.filter.width, activate_first=True)
        self.reward, self.noise_reward = (self.reward_head(self.dynamics.width) for _ in range(2))
        self.alpha = self.own.alpha * (size / 64) ** 2  # it grows with the image's loss

    @property
    def dynamics(self) -> Transition:
        return cast(Factored, self.filter).x

    def observe(self, batch: Batch, generator: torch.Generator) -> Named:
        states, posteriors = self.filter.observe(batch.action, self.encoder(batch.pixels), generator)
        x, y = states.chunk(2, -1)
        return {"states": x, "noise": y, "posterior": posteriors[0], "noise_posterior": posteriors[1]}

    def losses(self, batch: Batch, seen: Named) -> tuple[Named, Named]:
        settings, x, y, latent = self.settings, seen["states"], seen["noise"], self.dynamics.latent
        x_prior, y_prior = self.dynamics.priors(x), cast(Factored, self.filter).y.priors(y)
        y_kl = latent.kl(seen["noise_posterior"], y_prior).mean()
        terms = {
            "image": squared_error(self.decoder(torch.cat([x, y], -1)), batch.pixels),
            "reward": settings.reward * squared_error(self.reward(x) + self.noise_reward(y), batch.reward),
            "kl": self.alpha * kl_loss(latent, seen["posterior"], x_prior, settings.kl),
            "noise_kl": self.alpha * self.own.beta * settings.kl.weight * y_kl,
        }
        return terms, {"kl": latent.kl(seen["posterior"].detach(), x_prior.detach()).mean(), "noise_kl": y_kl.detach()}

    def pictures(self, seen: Named) -> Named:
        x, y = seen["states"], seen["noise"]
        held = y[:1].expand_as(y)
        return {kind: self.decoder(torch.cat([x, z], -1)) for kind, z in (("reconstruction", y), ("signal", held))}
