"""A small encoder and decoder for Crafter, whose frame is a grid of 9x9 tiles. All tiles share their weights."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import Network
from undistracted.models.fast.fusion import fused
from undistracted.models.layers import MLP, Dense, RMSNorm

GRID = 9  # tiles a side, the inventory's two rows included


def _layout(image_size: int) -> tuple[int, int]:
    """A tile's side, and the black margin above and to the left of the grid."""
    return image_size // GRID, image_size % GRID // 2


def cut_tiles(image: Tensor) -> Tensor:
    """Images (..., H, W, 3) as (..., 81, a tile's values). Compiled, this would go value by value."""
    side, margin = _layout(image.shape[-2])
    rows = image.flatten(-2).narrow(-2, margin, GRID * side).narrow(-1, 3 * margin, 3 * GRID * side)
    tiles = rows.unflatten(-1, (GRID, -1)).unflatten(-3, (GRID, -1)).transpose(-3, -2)
    return tiles.reshape(*image.shape[:-3], GRID**2, -1)


def join_tiles(tiles: Tensor, image_size: int) -> Tensor:
    side, margin = _layout(image_size)
    grid = tiles.unflatten(-1, (side, -1)).unflatten(-3, (GRID, GRID)).transpose(-3, -2)
    edges = (margin, image_size - GRID * side - margin)
    return F.pad(grid.reshape(*tiles.shape[:-2], GRID * side, GRID * side, 3), (0, 0, *edges, *edges))


class TileEncoder(nn.Module):
    """uint8 images (..., H, W, 3) to embeddings u (..., E), with 2 * depth values for each tile."""

    def __init__(self, network: Network, image_size: int):
        super().__init__()
        side, depth = _layout(image_size)[0], network.depth
        self.layers = nn.Sequential(Dense(3 * side**2, 4 * depth), Dense(4 * depth, 2 * depth))
        self.width = GRID**2 * 2 * depth

    def forward(self, image: Tensor) -> Tensor:
        return self._embed(cut_tiles(image))

    @fused
    def _embed(self, tiles: Tensor) -> Tensor:
        return self.layers(tiles / 255 - 0.5).flatten(-2)


class TileDecoder(nn.Module):
    """Model states to images in [0, 1]: the encoder's mirror image."""

    def __init__(self, network: Network, image_size: int):
        super().__init__()
        side, depth, self.image_size = _layout(image_size)[0], network.depth, image_size
        features = network.deter + network.latents * network.classes
        self.codes = MLP(features, 2 * network.units, 1, GRID**2 * 2 * depth)
        self.norm, self.draw = RMSNorm(2 * depth), MLP(2 * depth, 4 * depth, 1, 3 * side**2)

    def forward(self, deter: Tensor, stoch: Tensor) -> Tensor:
        return join_tiles(self.logits(deter, stoch).float().sigmoid(), self.image_size)

    @fused
    def logits(self, deter: Tensor, stoch: Tensor) -> Tensor:
        codes = self.codes(torch.cat([deter, stoch], -1)).unflatten(-1, (GRID**2, -1))
        return self.draw(F.silu(self.norm(codes)))

    @staticmethod
    def pixels(image: Tensor) -> Tensor:
        """An image's values, in the order of the logits."""
        return cut_tiles(image)
