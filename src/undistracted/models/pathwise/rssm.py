"""State-space models built from a cell and a latent. They advance by an action, then correct by an embedding."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import WorldSettings
from undistracted.models.fast.scan import Tensors, scan
from undistracted.models.layers import Linear, Tape
from undistracted.models.pathwise.latents import latent_of
from undistracted.models.pathwise.layers import CELLS, Cell, Head


class FilteredStates(NamedTuple):
    states: Tensor  # (T, B, width)
    extras: list[Tensor]  # whatever `observe_step` gave beside them


def linear_layers(*modules: nn.Module) -> list[Linear]:
    return [layer for module in modules for layer in module.modules() if isinstance(layer, Linear)]


class Filter(nn.Module):
    """Runs a subclass's two kinds of step along sequences. `forward` is the step that sees no frame."""

    width: int

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        raise NotImplementedError

    def observe_step(
        self, state: Tensors, action: Tensor, embed: Tensor, noise: Tensor, tape: Tape | None = None
    ) -> tuple[Tensors, Tensors]:
        raise NotImplementedError

    def taped(self) -> list[Linear]:
        """The layers to which `observe_step` passes its tape."""
        raise NotImplementedError

    def observe(self, action: Tensor, embed: Tensor, generator: torch.Generator) -> FilteredStates:
        """From an all-zero state. Once the embeddings run out, the prior continues under the actions."""
        noise, seen = self.noise(action.shape[:2], generator), len(embed)
        start = noise.new_zeros(action.shape[1], self.width)
        states, *extras = scan(self.observe_step, self.taped(), (start,), (action[:seen], embed, noise[:seen]))
        for step in range(seen, len(action)):
            states = torch.cat([states, self(states[-1], action[step], noise[step])[None]])
        return FilteredStates(states, extras)


class Transition(Filter):
    """The recurrence and the prior."""

    def __init__(self, settings: WorldSettings, actions: int):
        super().__init__()
        self.latent, self.deter = latent_of(settings), settings.deter
        self.width = settings.deter + self.latent.width
        self.embed = Linear(self.latent.width + actions, settings.hidden)
        self.cell: Cell = CELLS[settings.cell](settings.hidden, settings.deter)
        self.prior = Head(settings.deter, settings.hidden, 1, self.latent.outputs)

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        """For z, and then for the cell's gates."""
        draws = ((self.latent.noise, self.latent.width), (torch.rand, self.cell.gates))
        device = self.embed.weight.device
        return torch.cat([draw(*shape, size, generator=generator, device=device) for draw, size in draws], -1)

    def advance(self, state: Tensor, action: Tensor, noise: Tensor, tape: Tape | None = None) -> Tensors:
        """h_t from (h, z, a)_{t-1}, and the logits of any sampled gates."""
        deter, stoch = state.tensor_split([self.deter], -1)
        x = F.elu(self.embed(torch.cat([stoch, action], -1), tape))
        return self.cell(x, deter, noise[..., self.latent.width :], tape)

    def sample(self, deter: Tensor, stats: Tensor, noise: Tensor) -> Tensor:
        return torch.cat([deter, self.latent.sample(stats, noise[..., : self.latent.width])], -1)

    def forward(self, state: Tensor, action: Tensor, noise: Tensor, tape: Tape | None = None) -> Tensor:
        deter, *_ = self.advance(state, action, noise, tape)
        return self.sample(deter, self.prior(deter, tape), noise)

    def priors(self, states: Tensor) -> Tensor:
        return self.prior(states[..., : self.deter])

    def taped(self) -> list[Linear]:
        return linear_layers(self.embed, self.cell)


class PathwiseRSSM(Transition):
    """Its extras are the posterior's stats, and the logits of any sampled gates."""

    def __init__(self, settings: WorldSettings, actions: int, embed: int):
        super().__init__(settings, actions)
        self.posterior = Head(settings.deter + embed, settings.hidden, 1, self.latent.outputs)

    def observe_step(
        self, state: Tensors, action: Tensor, embed: Tensor, noise: Tensor, tape: Tape | None = None
    ) -> tuple[Tensors, Tensors]:
        deter, *gates = self.advance(state[0], action, noise, tape)
        posterior = self.posterior(torch.cat([deter.to(embed.dtype), embed], -1), tape)
        return (self.sample(deter, posterior, noise),), (posterior, *gates)

    def taped(self) -> list[Linear]:
        return super().taped() + linear_layers(self.posterior)
