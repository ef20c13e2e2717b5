"""DePre's losses as its authors' code computes them, for comparison. docs/depre.md lists how they leave the paper."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.objectives import Auxiliary, Encoded
from undistracted.models.objectives.depre import ltc_loss, nce_loss, rec_loss
from undistracted.models.sac.vision import Gaussian, StackDecoder, initialise
from undistracted.schema import Count, Section, UserError, Weight


class Settings(Section):
    ltc: Weight = 0.1
    club: Weight = 0.25  # their 0.001, on a sum over 250 dimensions
    rec: Weight = 0.01
    nce: Weight = 0.01
    units: Count = 256
    decoder_decay: Weight = 1e-7


class ReleasedTransition(nn.Module):
    """As the paper's, but one hidden layer serves three times, and the mean cannot go below -1."""

    def __init__(self, latent: int, actions: int, units: int):
        super().__init__()
        self.first, self.hidden = nn.Linear(latent + actions, units), nn.Linear(units, units)
        self.history = nn.GRUCell(units, units)
        self.out = nn.Linear(2 * units, 2 * latent)

    def forward(self, latent: Tensor, action: Tensor) -> Gaussian:
        """The predictions from two steps, (2, B)."""
        embedded = F.elu(self.first(torch.cat([latent, action], -1)))
        for _ in range(3):
            embedded = F.elu(self.hidden(embedded))
        histories = torch.stack([torch.zeros_like(embedded[0]), self.history(embedded[0])])
        mean, spread = self.out(torch.cat([embedded, histories], -1)).chunk(2, -1)
        return Gaussian(F.elu(mean), spread.tanh())


class Released(Auxiliary):
    uses = ("reconstruction", "negatives")

    def __init__(self, settings: Settings, config: Config, actions: int):
        super().__init__(settings, config, actions)
        if config.replay.batch_length != 2 or not config.sac.stochastic:
            raise UserError("objectives.depre_released needs a replay.batch_length of 2, and sac.stochastic")
        latent = config.sac.latent
        self.transition = ReleasedTransition(latent, actions, settings.units)
        self.decoder = StackDecoder(config.sac, config.env.image_size)
        self.merge = nn.Linear(latent + actions, latent).requires_grad_(False)  # c
        self.bilinear = nn.Parameter(torch.rand(latent, latent))  # W
        initialise(self.merge)

    def decays(self) -> dict[nn.Module, float]:
        return {self.decoder: self.settings.decoder_decay}

    def losses(self, seen: Encoded, generator: torch.Generator) -> tuple[Named, Named]:
        """A window is o_0, o_1, o_2. LTC and CLUB compare the prediction from z_1 with z_1 itself, not with z_2."""
        z, (slow_1, slow_2) = seen.posterior.sample(generator), seen.target.sample(generator)
        (_, m_2), (log_s_1, log_s_2) = self.transition(z, seen.action)
        p_1 = Gaussian(seen.posterior.mean[1], seen.posterior.log_std[1])
        shuffled = slow_1[torch.rand(len(slow_1), generator=generator, device=z.device).argsort()]
        return {
            "ltc": ltc_loss(p_1, Gaussian(m_2, log_s_2)),
            "club": (((m_2 - shuffled).square() - (m_2 - slow_1).square()) / (2 * log_s_1.exp())).mean(),
            "nce": nce_loss(z[1] @ self.bilinear @ self.merge(torch.cat([slow_2, seen.action[1]], -1)).T),
            "rec": rec_loss(self.decoder(z[1]), seen.stacks[0]),
        }, {}
