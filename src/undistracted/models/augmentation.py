"""Image augmentation."""

import torch
from torch import Tensor


def random_shift(images: Tensor, pixels: int, generator: torch.Generator) -> Tensor:
    """Shift each row of (T, B, H, W, C) by whole pixels, all its frames alike, repeating the edges."""
    if not pixels:
        return images
    _, rows, size, _, _ = images.shape
    shifts = torch.randint(-pixels, pixels + 1, (2, rows, 1), generator=generator, device=images.device)
    y, x = (torch.arange(size, device=images.device) + shifts).clamp(0, size - 1)
    row = torch.arange(rows, device=images.device)[:, None, None]
    pixel = ((row * size + y[:, :, None]) * size + x[:, None, :]).flatten()
    return torch.stack([frames.flatten(0, 2).index_select(0, pixel) for frames in images]).view(images.shape)
