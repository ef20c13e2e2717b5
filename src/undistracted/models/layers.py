"""DreamerV3's building blocks."""

import copy
from collections.abc import Iterable
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.models.fast.pooling import max_pool


class Tape(Protocol):
    """Computes a linear layer on its behalf; see scan.py."""

    def __call__(self, layer: "Linear", x: Tensor) -> Tensor: ...


class Affine(nn.Module):
    """A weight and a bias, both held in the precision of the computation."""

    def __init__(self, shape: tuple[int, ...], fan_in: int, outputs: int, outscale: float = 1.0):
        super().__init__()
        weight = nn.init.trunc_normal_(torch.empty(shape), a=-2, b=2)  # its deviation is 1 / 1.1368
        self.weight = nn.Parameter(weight * (1.1368 * outscale / fan_in**0.5))
        self.bias = nn.Parameter(torch.zeros(outputs))


def lower_precision(network: nn.Module, dtype: torch.dtype) -> None:
    """Of the layers that have float32 masters, in an optimiser or a `Slow`. In others, small steps would round away."""
    slow = {layer for module in network.modules() if isinstance(module, Slow) for layer in module.modules()}
    for layer in network.modules():
        if isinstance(layer, Affine) and (layer.weight.requires_grad or layer in slow):
            layer.weight.data, layer.bias.data = layer.weight.to(dtype), layer.bias.to(dtype)
        elif dtype != torch.float32 and type(layer).__module__.startswith("torch.") and [*layer.parameters(False)]:
            layer.register_forward_pre_hook(_in_float32)


def _in_float32(layer: nn.Module, inputs: tuple) -> tuple:
    """For torch's own layers, as in a user's objective."""
    return tuple(x.float() if isinstance(x, Tensor) and x.is_floating_point() else x for x in inputs)


class Linear(Affine):
    """A linear layer, block-diagonal if `blocks` > 1. The fan-in is the whole input either way."""

    def __init__(self, inputs: int, outputs: int, outscale: float = 1.0, blocks: int = 1):
        super().__init__((blocks, inputs // blocks, outputs // blocks), inputs, outputs, outscale)
        self.blocks = blocks

    def forward(self, x: Tensor, tape: Tape | None = None) -> Tensor:
        x = x.to(self.weight.dtype)
        return self.product(x, self.weight) + self.bias if tape is None else tape(self, x)

    def product(self, x: Tensor, weight: Tensor) -> Tensor:
        if self.blocks == 1:
            return x @ weight.squeeze(0)
        return (self.by_block(x) @ weight).transpose(0, 1).reshape(*x.shape[:-1], -1)

    def by_block(self, x: Tensor) -> Tensor:
        """(..., width) as (blocks, rows, width / blocks)."""
        return x.reshape(-1, self.blocks, x.shape[-1] // self.blocks).transpose(0, 1)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1, padding: int = 0) -> Tensor:
    """Images (N, H, W, C) and filters are both channels-last."""
    x, weight = x.to(weight.dtype).permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2)
    return F.conv2d(x, weight, bias, stride, padding).permute(0, 2, 3, 1)


def convolve_transposed(x: Tensor, weight: Tensor, bias: Tensor, stride: int, uncovered: int = 0) -> Tensor:
    """Images are channels-last, and filters (inputs, outputs, k, k). `uncovered` more rows and columns get the bias."""
    weight = weight.contiguous(memory_format=torch.channels_last)
    y = F.conv_transpose2d(x.permute(0, 3, 1, 2), weight, None, stride, output_padding=uncovered).permute(0, 2, 3, 1)
    # Given the bias, oneDNN can take a path that is ten times slower. And added row by row, it fills vector units.
    return (y.flatten(2) + bias.to(y.dtype).repeat(y.shape[2])).view(y.shape)


class Conv(Affine):
    """A convolution, padded so that only its stride shrinks the image."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 5, stride: int = 1):
        super().__init__((outputs, kernel, kernel, inputs), kernel * kernel * inputs, outputs)
        self.stride = stride

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        return convolve(x, weight, stride=self.stride, padding=(weight.shape[1] - self.stride) // 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.convolve(x, self.weight) + self.bias

    def pooled(self, x: Tensor) -> Tensor:
        """The convolution, then the maximum of each 2x2 patch."""
        if x.shape[-1] > 3:
            return max_pool(self.convolve(x, self.weight), self.bias)
        # Three channels leave vector units idle. So compute a patch's four outputs side by side, from 2x2 patches.
        placed = [F.pad(self.weight, (0, 0, j, 1 - j, i, 1 - i)) for i in (0, 1) for j in (0, 1)]
        patches = self.convolve(fold_patches(x), fold_patches(torch.cat(placed)))
        return max_pool(patches.reshape(-1, 2, 2, len(self.bias)), self.bias).view(*patches.shape[:3], -1)


class UpConv(Conv):
    """Nearest-neighbour upsampling by 2, then a 5x5 convolution.

    Each of a pixel's four children sees only its 3x3 neighbours, so the same function is one 3x3
    convolution at the low resolution, with 9/25 of the arithmetic.
    """

    fold: Tensor

    def __init__(self, inputs: int, outputs: int):
        super().__init__(inputs, outputs)
        neighbour = (torch.arange(2)[:, None] + torch.arange(5)) // 2  # by child and tap
        self.register_buffer("fold", F.one_hot(neighbour, 3), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        fold = self.fold.to(self.weight.dtype)
        weight = torch.einsum("pka,qlb,okli->pqoabi", fold, fold, self.weight).flatten(0, 2)
        return unfold_patches(self.convolve(x, weight.contiguous()) + self.bias.repeat(4), 2)


class PatchConv(Conv):
    """A 3x3 convolution that draws a square patch for each pixel."""

    def __init__(self, inputs: int, outputs: int, side: int):
        super().__init__(inputs, side * side * outputs, kernel=3)
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        return unfold_patches(super().forward(x), self.side)


def fold_patches(x: Tensor) -> Tensor:
    """(N, H, W, C) as (N, H / 2, W / 2, 4 C)."""
    n, height, width, _ = x.shape
    return torch.cat(x.reshape(n, height // 2, 2, width // 2, -1).unbind(2), -1)


def unfold_patches(x: Tensor, side: int) -> Tensor:
    n, height, width, _ = x.shape
    return x.unflatten(-1, (side, side, -1)).transpose(2, 3).reshape(n, side * height, side * width, -1)


class RMSNorm(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        y = x.float()
        return (y * torch.rsqrt(y.square().mean(-1, keepdim=True) + 1e-4) * self.gain).to(x.dtype)


class BatchNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.float()).to(x.dtype)


class Dense(nn.Module):
    """Linear, norm, SiLU."""

    def __init__(self, inputs: int, outputs: int, blocks: int = 1, norm: type[nn.Module] = RMSNorm):
        super().__init__()
        self.linear = Linear(inputs, outputs, blocks=blocks)
        self.norm = norm(outputs)

    def forward(self, x: Tensor, tape: Tape | None = None) -> Tensor:
        return F.silu(self.norm(self.linear(x, tape)))


class MLP(nn.Module):
    """`layers` dense layers and a linear output."""

    def __init__(self, inputs: int, units: int, layers: int, outputs: int, outscale: float = 1.0):
        super().__init__()
        self.hidden = nn.Sequential(*(Dense(units if i else inputs, units) for i in range(layers)))
        self.out = Linear(units, outputs, outscale)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.hidden(x))


@torch.no_grad()
def move_towards(averages: Iterable[Tensor], latest: Iterable[Tensor], rate: Tensor | float) -> None:
    """One step of an exponential moving average."""
    for average, x in zip(averages, latest):
        average.lerp_(x.to(average.dtype), rate)


class Slow(nn.Module):
    """A copy of a network whose weights follow it as a moving average, kept in float32."""

    average: Tensor

    def __init__(self, source: nn.Module, rate: float):
        super().__init__()
        self.network, self.rate = copy.deepcopy(source).requires_grad_(False), rate
        self.register_buffer("average", nn.utils.parameters_to_vector(source.parameters()).detach())

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x.detach())

    @torch.no_grad()
    def follow(self, source: nn.Module, rate: Tensor | None = None) -> None:
        latest = nn.utils.parameters_to_vector(source.parameters())
        move_towards([self.average], [latest], self.rate if rate is None else rate)
        weights = list(self.network.parameters())
        for weight, average in zip(weights, self.average.split([w.numel() for w in weights])):
            weight.copy_(average.view_as(weight))
