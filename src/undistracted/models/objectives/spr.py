"""Self-Predictive Representations (Schwarzer et al., arXiv 2007.05929), in PlayVirtual's form for SAC."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.layers import Slow
from undistracted.models.objectives import Auxiliary, Encoded
from undistracted.models.sac.actor_critic import normalised_mlp
from undistracted.schema import Count, Section, Weight


class Settings(Section):
    spr: Weight = 1.0
    units: Count = 512  # of the transition model
    projector_units: Count = 100
    intensity: Weight = 0.05  # each stack's brightness is scaled by 1 + intensity * a clipped normal


def spr_loss(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean of 2 - 2 cos."""
    prediction, target = (F.normalize(x, dim=-1, eps=1e-3) for x in (prediction, target.detach()))
    return (prediction - target).square().sum(-1).mean()


class SPR(Auxiliary):
    uses = ("augmentation",)
    before_actor = True

    def __init__(self, settings: Settings, config: Config, actions: int):
        super().__init__(settings, config, actions)
        latent, units = config.sac.latent, settings.projector_units
        self.transition = normalised_mlp(latent + actions, settings.units, latent)
        self.projector, self.predictor = (
            nn.Sequential(nn.Linear(latent, units), nn.ReLU(), nn.Linear(units, latent)) for _ in range(2)
        )
        self.slow_projector = Slow(self.projector, config.sac.encoder_tau)

    def unroll(self, latent: Tensor, actions: Tensor) -> Tensor:
        """Latents 1 to K, from the first and the actions alone."""
        latents = [latent]
        for action in actions:
            latents.append(self.transition(torch.cat([latents[-1], action], -1)))
        return torch.stack(latents[1:])

    def losses(self, seen: Encoded, generator: torch.Generator) -> tuple[Named, Named]:
        noise = torch.randn(*seen.stacks.shape[:2], 1, 1, 1, generator=generator, device=seen.stacks.device)
        stacks = seen.stacks * (1 + self.settings.intensity * noise.clamp(-2, 2))
        with torch.no_grad():
            target = self.slow_projector(seen.slow_encoder(stacks[1:]).mean)
        predicted = self.unroll(seen.encoder(stacks[0]).mean, seen.action)
        # Collapse makes the loss small too, so it means something only beside that of the batch's mean.
        baseline = spr_loss(target.mean((0, 1)), target)
        return {"spr": spr_loss(self.predictor(self.projector(predicted)), target)}, {"spr_batch_mean": baseline}

    def follow(self) -> None:
        self.slow_projector.follow(self.projector)
