"""2x2 max pooling that compiles to one pass each way, and keeps only the winners' positions for the gradient."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from undistracted.models.fast.fusion import compiles, compiling, fused


def max_pool(x: Tensor, bias: Tensor) -> Tensor:
    """Pool images (N, H, W, C), then add a bias, which commutes with the maximum and has fewer pixels to visit."""
    if compiles():  # otherwise it is the slower of the two
        return _MaxPool.apply(x, bias)
    return F.max_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1) + bias


class _MaxPool(torch.autograd.Function):
    """Of equal pixels the first gets the gradient, as in torch's own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor) -> Tensor:
        pooled, winner = _choose(x.detach(), bias.detach())
        ctx.save_for_backward(winner)
        return pooled

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor]:
        with compiling(True):  # on a GPU, this runs in another thread
            return _route(dy.contiguous(), *ctx.saved_tensors)


@fused
def _choose(x: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    best, *others = (x[:, i::2, j::2] for i in (0, 1) for j in (0, 1))
    winner = torch.zeros_like(best)  # floats, which vectorise together with the pixels
    for position, pixel in enumerate(others, 1):
        winner, best = torch.where(pixel > best, position, winner), torch.maximum(best, pixel)
    return best + bias, winner


@fused
def _route(dy: Tensor, winner: Tensor) -> tuple[Tensor, Tensor]:
    position = torch.arange(4, dtype=dy.dtype, device=dy.device).view(2, 1, 2, 1)
    dx = torch.where(winner[:, :, None, :, None] == position, dy[:, :, None, :, None], 0)
    return dx.flatten(3, 4).flatten(1, 2), dy.sum((0, 1, 2))
