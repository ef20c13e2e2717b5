"""Denoised Predictions (DePre): the four losses of its Eq. 12, as an auxiliary objective for SAC."""

import math
import warnings
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.fast.fusion import fused
from undistracted.models.objectives import Auxiliary, Encoded
from undistracted.models.sac.vision import Gaussian, StackDecoder, initialise
from undistracted.schema import Count, Section, UserError, Weight

Route = Literal["both", "encoder", "transition"]


class Settings(Section):
    ltc: Weight = 0.1  # alpha_1
    club: Weight = 0.01  # alpha_2
    rec: Weight = 0.01  # beta_1
    nce: Weight = 0.01  # beta_2
    ltc_trains: Route = "both"
    club_trains: Route = "both"
    units: Count = 256  # width of the transition, its history, and c
    decoder_decay: Weight = 1e-7


def ltc_loss(target: Gaussian, prediction: Gaussian) -> Tensor:
    """Eq. 8: KL(p(z' | o') || q(z' | z, a, h)), per dimension."""
    mismatch = (2 * target.log_std).exp() + (target.mean - prediction.mean).square()
    return (prediction.log_std - target.log_std + mismatch / (2 * (2 * prediction.log_std).exp()) - 0.5).mean()


def club_loss(target: Gaussian, prediction: Gaussian) -> Tensor:
    """Eq. 7, by CLUB (arXiv 2006.12013): q's log-likelihood of its own row's z', less that of any row's.

    Both expectations are exact. The one over all pairs needs only the batch's mean and variance.
    """
    centre = target.mean.mean(-2, keepdim=True)
    any_row = (prediction.mean - centre).square() + (target.mean - centre).square().mean(-2, keepdim=True)
    own_row = (prediction.mean - target.mean).square()
    variance = (2 * target.log_std).exp()
    excess = any_row + variance.mean(-2, keepdim=True) - own_row - variance
    return (excess / (2 * (2 * prediction.log_std).exp())).mean()


def nce_loss(scores: Tensor) -> Tensor:
    """Eq. 10, from scores (..., i, j) of row i's action and next latent with row j's current latent."""
    return -scores.log_softmax(-1).diagonal(dim1=-2, dim2=-1).mean()


@fused
def rec_loss(decoded: Tensor, stack: Tensor) -> Tensor:
    """Eq. 11 with a fixed variance, on 5-bit pixels. A sum over pixels, not a mean, would fill z with video.

    The authors dither each pixel within its bin. Its centre gives the exact expectation of their gradient.
    """
    bins = (stack.flatten() / 8).floor()
    return (decoded.flatten() - ((bins + 0.5) / 32 - 0.5)).square().mean()


class HistoryTransition(nn.Module):
    """q(z_{k+1} | z_k, a_k, h_k) of Eq. 4, with the GRU history of Eq. 5."""

    def __init__(self, latent: int, actions: int, units: int):
        super().__init__()
        widths = (latent + actions, units, units, units)
        self.embed = nn.Sequential(*(m for width in widths for m in (nn.Linear(width, units), nn.ELU())))
        self.history = nn.GRUCell(units, units)
        self.out = nn.Linear(2 * units, 2 * latent)

    def forward(self, latent: Tensor, action: Tensor) -> Gaussian:
        """Each of the (L, B) steps is predicted from the history before it, which starts at zero."""
        embedded = self.embed(torch.cat([latent, action], -1))
        histories = [torch.zeros_like(embedded[0])]
        for step in embedded[:-1]:
            histories.append(self.history(step, histories[-1]))
        mean, spread = self.out(torch.cat([embedded, torch.stack(histories)], -1)).chunk(2, -1)
        return Gaussian(mean, spread.tanh())


class DePre(Auxiliary):
    uses = ("reconstruction", "negatives")

    def __init__(self, settings: Settings, config: Config, actions: int):
        super().__init__(settings, config, actions)
        if config.replay.batch_length < 2 or not config.sac.stochastic:
            raise UserError("objectives.depre needs a replay.batch_length of at least 2, and sac.stochastic")
        latent, units, self.window = config.sac.latent, settings.units, config.replay.batch_length
        self.transition = HistoryTransition(latent, actions, units)
        self.decoder = StackDecoder(config.sac, config.env.image_size)
        self.merge = nn.Sequential(nn.Linear(latent + actions, units), nn.ELU(), nn.Linear(units, latent))  # c
        self.bilinear = nn.Parameter(torch.eye(latent) / math.sqrt(latent))  # W
        initialise(self.merge)
        if settings.club_trains != "encoder" and 0 < settings.club >= settings.ltc:
            warnings.warn("with club >= ltc, nothing rewards the transition model for predicting", stacklevel=1)

    def decays(self) -> dict[nn.Module, float]:
        return {self.decoder: self.settings.decoder_decay}

    def predict(self, latent: Tensor, action: Tensor, trains: Route) -> Gaussian:
        """q, with a gradient for the encoder, the transition model, or both."""
        if trains == "encoder":
            frozen = {name: weight.detach() for name, weight in self.transition.named_parameters()}
            return torch.func.functional_call(self.transition, frozen, (latent, action))
        return self.transition(latent.detach() if trains == "transition" else latent, action)

    def losses(self, seen: Encoded, generator: torch.Generator) -> tuple[Named, Named]:
        settings, target = self.settings, seen.target
        latent, following = seen.posterior.sample(generator), target.sample(generator)
        routes = dict.fromkeys((settings.ltc_trains, settings.club_trains))
        prediction = {route: self.predict(latent, seen.action, route) for route in routes}
        merged = self.merge(torch.cat([following, seen.action], -1))
        scores = merged @ (latent @ self.bilinear).mT
        terms = {
            "ltc": ltc_loss(target, prediction[settings.ltc_trains]),
            "club": club_loss(target, prediction[settings.club_trains]),
            "nce": nce_loss(scores),
        }
        if settings.rec:  # on the last step only, to pay for one pass of the decoder
            terms["rec"] = rec_loss(self.decoder(latent[-1]), seen.stacks[-2])
        with torch.no_grad():
            return terms, self._diagnostics(seen, latent, prediction[settings.ltc_trains], scores)

    def _diagnostics(self, seen: Encoded, latent: Tensor, prediction: Gaussian, scores: Tensor) -> Named:
        target, rows = seen.target, torch.arange(scores.shape[-1], device=scores.device)
        misled = self.transition(latent, seen.action.roll(1, 1))
        copying = F.mse_loss(target.mean[:-1], target.mean[1:]).clamp(min=1e-12)
        return {
            "nce_accuracy": (scores.argmax(-1) == rows).float().mean(),
            "error_against_copying": F.mse_loss(prediction.mean[1:], target.mean[1:]) / copying,
            "ltc_gap_with_wrong_actions": ltc_loss(target, misled) - ltc_loss(target, prediction),
            "prediction_std_at_ceiling": (prediction.log_std > 0.95).float().mean(),
        }

    def imagine(self, seen: Encoded, context: int) -> Tensor | None:
        """Each predicted mean is fed back, with a history as long as in training."""
        if not self.settings.rec:
            return None
        latents = list(seen.encoder(seen.stacks[:context]).mean)
        for step in range(context, len(seen.stacks)):
            recent = slice(max(0, step - self.window), step)
            latents.append(self.transition(torch.stack(latents[recent]), seen.action[recent]).mean[-1])
        return self.decoder(torch.stack(latents))[..., -3:].float() + 0.5

    def pictures(self, seen: Encoded) -> Named:
        """From latent means: each frame decoded, and each frame as predicted from the window before it."""
        if not self.settings.rec:
            return {}
        predicted = self.transition(seen.posterior.mean, seen.action).mean[-1]
        latents = {"reconstruction": seen.target.mean[-1], "prediction": predicted}
        return {kind: self.decoder(latent)[..., -3:].float() + 0.5 for kind, latent in latents.items()}
