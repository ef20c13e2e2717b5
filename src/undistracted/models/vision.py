"""DreamerV3's image encoder and decoder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Network
from undistracted.models.fusion import fused
from undistracted.models.layers import MLP, Conv, Linear, RMSNorm, UpConv

CHANNELS = (2, 3, 4, 4)  # of the four stages, in units of the network's depth


class Encoder(nn.Module):
    """uint8 images (..., H, W, 3) to embeddings u (..., E)."""

    def __init__(self, network: Network, image_size: int):
        super().__init__()
        widths = [3] + [network.depth * m for m in CHANNELS]
        self.pool = network.downsample == "pool"
        kernel, stride = (5, 1) if self.pool else (4, 2)
        self.convs = nn.ModuleList(Conv(a, b, kernel, stride) for a, b in zip(widths, widths[1:]))
        self.norms = nn.ModuleList(RMSNorm(width) for width in widths[1:])
        self.width = widths[-1] * (image_size // 16) ** 2

    @fused
    def forward(self, image: Tensor) -> Tensor:
        x = image.flatten(0, -4) / 255 - 0.5
        for conv, norm in zip(self.convs, self.norms):
            x = F.silu(norm(conv(x, self.pool)))
        return x.reshape(*image.shape[:-3], -1)


class Decoder(nn.Module):
    """Model states to images in [0, 1]."""

    def __init__(self, network: Network, image_size: int):
        super().__init__()
        widths = [network.depth * m for m in reversed(CHANNELS)] + [3]
        self.side, self.blocks = image_size // 16, network.blocks
        grid = widths[0] * self.side**2
        self.from_deter = Linear(network.deter, grid, blocks=network.blocks)
        self.from_stoch = MLP(network.latents * network.classes, 2 * network.units, 1, grid)
        self.norms = nn.ModuleList(RMSNorm(width) for width in widths[:-1])
        self.convs = nn.ModuleList(UpConv(a, b) for a, b in zip(widths, widths[1:]))

    def forward(self, deter: Tensor, stoch: Tensor) -> Tensor:
        # Each block of h draws a whole map; the maps are stacked along the channels.
        maps = self.from_deter(deter.flatten(0, -2)).unflatten(-1, (self.blocks, self.side, self.side, -1))
        x = maps.movedim(1, 3).flatten(3)
        x = x + self.from_stoch(stoch.flatten(0, -2)).view_as(x)
        for norm, conv in zip(self.norms, self.convs):
            x = conv(F.silu(norm(x)))
        return torch.sigmoid(x.float()).unflatten(0, deter.shape[:-1])
