"""Encoders of the project's own. The key `encoder.NAME` selects `encoders/NAME.py`.

Such a module defines one subclass of `Encoder`, and may define a `Section` called `Settings`.
"""

from typing import Any

import torch
from torch import Tensor, nn

from undistracted.config import Config
from undistracted.models import plugins
from undistracted.schema import UserError


class Encoder(nn.Module):
    def __init__(self, settings: Any, channels: int, image_size: int):
        super().__init__()
        self.settings = settings

    def forward(self, pixels: Tensor) -> Tensor:
        """Features (N, ...), which are flattened, of float32 images (N, channels, H, W) in [0, 1]."""
        raise NotImplementedError


INTERFACES = (Encoder,)


class OwnEncoder(nn.Module):
    """The project's encoder, with the shapes of ours: bytes (..., H, W, channels) to (..., width)."""

    def __init__(self, config: Config, channels: int):
        super().__init__()
        ((name, values),) = config.encoder.items()
        size = config.env.image_size
        self.network = plugins.build("encoders", name, values, channels, size).eval()
        if not any(weight.requires_grad for weight in self.network.parameters()):
            raise UserError(f"encoder.{name} has no weight to train; end it with a layer that has")
        with torch.no_grad():
            self.width = self(torch.zeros(2, size, size, channels)).shape[-1]

    def forward(self, image: Tensor) -> Tensor:
        features = self.network(image.flatten(0, -4).permute(0, 3, 1, 2).contiguous().float() / 255)
        return features.reshape(*image.shape[:-3], -1)
