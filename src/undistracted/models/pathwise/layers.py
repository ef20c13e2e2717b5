"""ELU networks and recurrent cells."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.models.layers import Linear, Tape


def frozen(layer: Linear, x: Tensor) -> Tensor:
    """A tape through which gradients reach a layer's input and not its weights."""
    return layer.product(x, layer.weight.detach()) + layer.bias.detach()


class Head(nn.Module):
    """`layers` hidden layers and a linear output, in float32."""

    def __init__(self, inputs: int, units: int, layers: int, outputs: int):
        super().__init__()
        self.hidden = nn.ModuleList(Linear(units if i else inputs, units) for i in range(layers))
        self.out = Linear(units, outputs)

    def forward(self, x: Tensor, tape: Tape | None = None) -> Tensor:
        for layer in self.hidden:
            x = F.elu(layer(x, tape))
        return self.out(x, tape).float()


class StandardGRU(nn.Module):
    """A cell returns the next h, and after it the logits of any gates that it samples."""

    gates = 0  # how many it samples

    def __init__(self, inputs: int, width: int):
        super().__init__()
        self.from_input, self.from_state = Linear(inputs, 3 * width), Linear(width, 3 * width)

    def forward(self, x: Tensor, deter: Tensor, noise: object, tape: Tape | None = None) -> tuple[Tensor, ...]:
        x_reset, x_keep, x_candidate = self.from_input(x, tape).float().chunk(3, -1)
        h_reset, h_keep, h_candidate = self.from_state(deter, tape).float().chunk(3, -1)
        candidate = torch.tanh(x_candidate + torch.sigmoid(x_reset + h_reset) * h_candidate)
        return (torch.lerp(candidate, deter, torch.sigmoid(x_keep + h_keep)),)


class NormalisedGRU(nn.Module):
    """DreamerV2's: one linear map and one LayerNorm for all three parts."""

    gates = 0

    def __init__(self, inputs: int, width: int):
        super().__init__()
        self.linear, self.norm = Linear(inputs + width, 3 * width), nn.LayerNorm(3 * width, eps=1e-3)

    def forward(self, x: Tensor, deter: Tensor, noise: object, tape: Tape | None = None) -> tuple[Tensor, ...]:
        reset, candidate, update = self.norm(self.linear(torch.cat([x, deter], -1), tape).float()).chunk(3, -1)
        return (torch.lerp(deter, torch.tanh(reset.sigmoid() * candidate), torch.sigmoid(update - 1)),)


class SparseGRU(nn.Module):
    """VSG's (Jain et al., arXiv 2210.11698): a sampled binary gate replaces a unit, or leaves it exactly as it was."""

    def __init__(self, inputs: int, width: int):
        super().__init__()
        self.linear, self.gates = Linear(inputs + width, 3 * width), width

    def forward(self, x: Tensor, deter: Tensor, noise: Tensor, tape: Tape | None = None) -> tuple[Tensor, ...]:
        reset, candidate, update = self.linear(torch.cat([x, deter], -1), tape).float().chunk(3, -1)
        chance = torch.sigmoid(update - 1)
        gate = (noise < chance) + (chance - chance.detach())
        return gate * torch.tanh(reset.sigmoid() * candidate) + (1 - gate) * deter, update - 1


Cell = StandardGRU | NormalisedGRU | SparseGRU
CELLS: dict[str, type[Cell]] = {"standard": StandardGRU, "normalised": NormalisedGRU, "sparse": SparseGRU}
