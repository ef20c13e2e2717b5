"""Iso-Dream (Pan et al., arXiv 2205.13817), as its code has it for these tasks: controllable, free and static layers.

Its noncontrollable branch has no posterior there, and its policy no attention.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted import config
from undistracted.models import Named
from undistracted.models.fast.fusion import fused
from undistracted.models.fast.scan import Tensors, scan
from undistracted.models.layers import Linear, Tape
from undistracted.models.pathwise.latents import kl_loss, latent_of
from undistracted.models.pathwise.layers import Head, NormalisedGRU
from undistracted.models.pathwise.rssm import PathwiseRSSM
from undistracted.models.pathwise.vision import ConvDecoder, ConvEncoder
from undistracted.models.pathwise.worlds import Batch, World, squared_error
from undistracted.schema import Count, Natural, Section, UserError, Weight


class Settings(Section):
    inverse: Weight = 1.0
    static_frames: Count = 10  # a window's first frames, which give its background
    blind_steps: Natural = 9  # its last steps, at which the noncontrollable branch sees nothing


class Noncontrollable(nn.Module):
    """Predicts each step from the frames before it, and from no action. Its z is not fed back."""

    def __init__(self, settings: config.WorldSettings, embed: int):
        super().__init__()
        self.latent, self.deter = latent_of(settings), settings.deter
        self.embed, self.cell = Linear(embed, settings.hidden), NormalisedGRU(settings.hidden, settings.deter)
        self.prior = Head(settings.deter, settings.hidden, 1, self.latent.outputs)

    def _step(self, state: Tensors, x: Tensor, tape: Tape) -> tuple[Tensors, Tensors]:
        return self.cell(x, state[0], None, tape), ()

    def forward(self, embed: Tensor, steps: int, generator: torch.Generator) -> Tensor:
        """States 1 to `steps`, from the embeddings of frames 0, 1, ... It runs blind once they end."""
        inputs = F.elu(self.embed(F.pad(embed, (0, 0, 0, 0, 0, steps - len(embed)))))
        noise = self.latent.noise(*inputs.shape[:2], self.latent.width, generator=generator, device=embed.device)
        (deter,) = scan(self._step, [self.cell.linear], (noise.new_zeros(embed.shape[1], self.deter),), (inputs,))
        return torch.cat([deter, self.latent.sample(self.prior(deter), noise)], -1)


class IsoDream(World):
    """Frame 0 of a window only seeds it, so states and pictures are one step shorter than the window."""

    encoder: ConvEncoder

    def __init__(self, config: config.Config, actions: int):
        super().__init__(config, actions)
        settings, size = config.world, config.env.image_size
        self.encoder = ConvEncoder(settings, size)  # its early half serves all three branches
        self.free_encoder, self.static_encoder = (ConvEncoder(settings, size).late for _ in range(2))
        embed = self.encoder.width
        self.filter, self.free = PathwiseRSSM(settings, actions, embed), Noncontrollable(settings, embed)
        self.decoder, self.free_decoder = (ConvDecoder(settings, size, self.filter.width, channels=4) for _ in range(2))
        self.static_decoder = ConvDecoder(settings, size, self.own.static_frames * embed)
        self.reward, self.inverse = self.reward_head(self.filter.width), Head(embed, settings.units, 2, actions)

    @staticmethod
    def check(config: config.Config, own: Settings) -> None:
        if config.replay.batch_length < (shortest := max(own.static_frames, own.blind_steps + 2)):
            raise UserError(f"replay.batch_length must be at least {shortest} for the settings of this world")

    def observe(self, batch: Batch, generator: torch.Generator) -> Named:
        settings, steps, rows = self.own, len(batch.action) - 1, batch.action.shape[1]
        early = self.encoder.early(batch.pixels.flatten(0, 1))
        embed = self.encoder.late(early).unflatten(0, (-1, rows))
        free = self.free_encoder(early[: max(1, steps - settings.blind_steps) * rows]).unflatten(0, (-1, rows))
        static = self.static_encoder(early[: settings.static_frames * rows]).unflatten(0, (-1, rows))
        missing = settings.static_frames - len(static)  # only when predicting from a few frames
        states, (posterior, *_) = self.filter.observe(batch.action[1:], embed[1:], generator)
        return {
            "states": states,
            "posterior": posterior,
            "embed": embed,
            "free": self.free(free, steps, generator),
            "static": torch.cat([*static, *[static[-1]] * missing], -1),
        }

    @fused
    def losses(self, batch: Batch, seen: Named) -> tuple[Named, Named]:
        settings, states, latent, pictures = self.settings, seen["states"], self.dynamics.latent, self.pictures(seen)
        prior, change = self.dynamics.priors(states), seen["embed"][1:] - seen["embed"][:-1]
        terms = {
            "image": squared_error(pictures["reconstruction"], batch.pixels[1:]),
            "reward": settings.reward * squared_error(self.reward(states), batch.reward[1:]),
            "inverse": self.own.inverse * squared_error(self.inverse(change), batch.action[1:]),
            "kl": kl_loss(latent, seen["posterior"], prior, settings.kl),
        }
        kl = latent.kl(seen["posterior"].detach(), prior.detach()).mean()
        return terms, {"kl": kl, "mask": pictures["controllable_mask"].detach().mean() + 0.5}

    def pictures(self, seen: Named) -> Named:
        (own, own_mask), (free, free_mask) = (
            (x[..., :3].clamp(-0.5, 0.5), x[..., 3:].sigmoid())
            for x in (self.decoder(seen["states"]), self.free_decoder(seen["free"]))
        )
        static = self.static_decoder(seen["static"]).clamp(-0.5, 0.5).expand_as(own)
        static_mask = 1 - own_mask - free_mask  # the two sigmoids are independent, so it can be negative
        return {
            "reconstruction": own_mask * own + free_mask * free + static_mask * static,
            "controllable_layer": own,
            "noncontrollable_layer": free,
            "static_layer": static,
            "controllable_mask": own_mask - 0.5,
            "noncontrollable_mask": free_mask - 0.5,
            "static_mask": static_mask - 0.5,
        }
