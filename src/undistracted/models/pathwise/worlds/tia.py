"""Task Informed Abstractions (Fu et al., arXiv 2106.15612): two models paint a frame, and one must not know rewards."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.layers import Linear
from undistracted.models.pathwise.latents import kl_loss
from undistracted.models.pathwise.layers import frozen
from undistracted.models.pathwise.rssm import PathwiseRSSM
from undistracted.models.pathwise.vision import ConvDecoder, ConvEncoder
from undistracted.models.pathwise.worlds import Batch, World, squared_error
from undistracted.schema import Natural, Section, Weight


class Settings(Section):
    adversarial: Weight = 20_000.0  # lambda_R
    solo: Weight = 1.5  # lambda_O
    probe_steps: Natural = 20


class TIA(World):
    def __init__(self, config: Config, actions: int):
        super().__init__(config, actions)
        settings, size = config.world, config.env.image_size
        self.encoder, self.distractor_encoder = ConvEncoder(settings, size), ConvEncoder(settings, size)
        self.filter, self.distractor = (
            PathwiseRSSM(settings, actions, self.distractor_encoder.width) for _ in range(2)
        )
        width = self.filter.width
        self.reward, self.probe = self.reward_head(width), self.reward_head(width)
        self.task_decoder, self.distractor_decoder = (ConvDecoder(settings, size, width, channels=6) for _ in range(2))
        self.mask = Linear(6, 1)  # a 1x1 convolution
        self.solo_decoder = ConvDecoder(settings, size, width)

    def groups(self) -> dict[str, list[nn.Module]]:
        """Under one clip, the adversarial term would throttle the task branch."""
        return {
            "task": [self.encoder, self.filter, self.reward],
            "distractor": [self.distractor_encoder, self.distractor, self.solo_decoder],
            "composite": [self.task_decoder, self.distractor_decoder, self.mask],
            "adversary": [self.probe],
        }

    def observe(self, batch: Batch, generator: torch.Generator) -> Named:
        task = self.filter.observe(batch.action, self.encoder(batch.pixels), generator)
        other = self.distractor.observe(batch.action, self.distractor_encoder(batch.pixels), generator)
        seen = {"states": task.states, "posterior": task.extras[0]}
        return seen | {"distractor": other.states, "distractor_posterior": other.extras[0]}

    def adversary_losses(self, batch: Batch, seen: Named) -> Iterator[Tensor]:
        for _ in range(self.own.probe_steps):
            yield squared_error(self.probe(seen["distractor"].detach()), batch.reward)

    def losses(self, batch: Batch, seen: Named) -> tuple[Named, Named]:
        settings, latent, pictures = self.settings, self.dynamics.latent, self.pictures(seen)
        task_prior, distractor_prior = self.dynamics.priors(seen["states"]), self.distractor.priors(seen["distractor"])
        probe_error = squared_error(self.probe(seen["distractor"], frozen), batch.reward)
        terms = {
            "image": squared_error(pictures["reconstruction"], batch.pixels),
            "reward": settings.reward * squared_error(self.reward(seen["states"]), batch.reward),
            "kl": kl_loss(latent, seen["posterior"], task_prior, settings.kl),
            "distractor_image": self.own.solo * squared_error(pictures["distractor_alone"], batch.pixels),
            "distractor_kl": kl_loss(latent, seen["distractor_posterior"], distractor_prior, settings.kl),
            "adversarial": -self.own.adversarial * probe_error,
        }
        return terms, {
            "kl": latent.kl(seen["posterior"].detach(), task_prior.detach()).mean(),
            "probe_error": probe_error.detach(),
            "mask": pictures["mask"].detach().mean() + 0.5,
        }

    def pictures(self, seen: Named) -> Named:
        task, task_features = self.task_decoder(seen["states"]).chunk(2, -1)
        distractor, distractor_features = self.distractor_decoder(seen["distractor"]).chunk(2, -1)
        features = torch.cat([task_features, distractor_features], -1)
        mask = torch.sigmoid(features @ self.mask.weight[0].float() + self.mask.bias)
        return {
            "reconstruction": torch.lerp(distractor, task, mask),
            "task_layer": task,
            "distractor_layer": distractor,
            "mask": mask - 0.5,
            "distractor_alone": self.solo_decoder(seen["distractor"]),
        }
