"""DreamerV3's image encoder and decoder."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Network
from undistracted.models.dreamer.tiles import TileDecoder, TileEncoder
from undistracted.models.fast.fusion import fused
from undistracted.models.layers import MLP, Conv, Linear, PatchConv, RMSNorm, UpConv

CHANNELS = (2, 3, 4, 4)  # of the four stages, in units of the network's depth
LIGHT = ((2, 8, 4), (4, 4, 2), (4, 4, 2))  # channels, kernel and stride; nothing runs above 16x16


@fused
def _centred(image: Tensor, dtype: torch.dtype) -> Tensor:
    return image.float().div_(255).sub_(0.5).to(dtype)


@fused
def _activated(norm: nn.Module, x: Tensor) -> Tensor:
    return F.silu(norm(x))


class Encoder(nn.Module):
    """uint8 images (..., H, W, 3) to embeddings u (..., E)."""

    def __init__(self, network: Network, image_size: int):
        super().__init__()
        self.pool = network.vision == "full"
        stages = [(m, 5, 1) for m in CHANNELS] if self.pool else LIGHT
        widths = [3] + [network.depth * m for m, _, _ in stages]
        self.convs = nn.ModuleList(Conv(a, b, *stage[1:]) for a, b, stage in zip(widths, widths[1:], stages))
        self.norms = nn.ModuleList(RMSNorm(width) for width in widths[1:])
        self.width = widths[-1] * (image_size // 16) ** 2

    def forward(self, image: Tensor) -> Tensor:
        x = _centred(image.flatten(0, -4), next(self.parameters()).dtype)
        for conv, norm in zip(cast(list[Conv], self.convs), self.norms):
            x = _activated(norm, conv.pooled(x) if self.pool else conv(x))
        return x.reshape(*image.shape[:-3], -1)


class Decoder(nn.Module):
    """Model states to images in [0, 1]."""

    def __init__(self, network: Network, image_size: int):
        super().__init__()
        full = network.vision == "full"
        widths = [network.depth * m for m in reversed(CHANNELS if full else [m for m, _, _ in LIGHT])]
        self.side, self.blocks = image_size // 16, network.blocks
        grid = widths[0] * self.side**2
        self.from_deter = Linear(network.deter, grid, blocks=network.blocks)
        self.from_stoch = MLP(network.latents * network.classes, 2 * network.units, 1, grid)
        self.norms = nn.ModuleList(RMSNorm(width) for width in widths)
        self.convs = nn.ModuleList(UpConv(a, b) for a, b in zip(widths, widths[1:]))
        self.convs.append(UpConv(widths[-1], 3) if full else PatchConv(widths[-1], 3, side=4))

    def forward(self, deter: Tensor, stoch: Tensor) -> Tensor:
        return self.logits(deter, stoch).float().sigmoid()

    @fused
    def logits(self, deter: Tensor, stoch: Tensor) -> Tensor:
        # Each block of h draws a whole map; the maps are stacked along the channels.
        maps = self.from_deter(deter.flatten(0, -2)).unflatten(-1, (self.blocks, self.side, self.side, -1))
        x = maps.movedim(1, 3).flatten(3)
        x = x + self.from_stoch(stoch.flatten(0, -2)).view_as(x)
        for norm, conv in zip(self.norms, self.convs):
            x = conv(F.silu(norm(x)))
        return x.unflatten(0, deter.shape[:-1])

    @staticmethod
    def pixels(image: Tensor) -> Tensor:
        """An image's values, in the order of the logits."""
        return image


AnyDecoder = Decoder | TileDecoder


def make_encoder(network: Network, image_size: int) -> Encoder | TileEncoder:
    return (TileEncoder if network.vision == "tiles" else Encoder)(network, image_size)


def make_decoder(network: Network, image_size: int) -> AnyDecoder:
    return (TileDecoder if network.vision == "tiles" else Decoder)(network, image_size)
