"""Pixel reconstruction (DreamerV3)."""

import torch
from torch import Tensor

from undistracted.models import Named
from undistracted.models.dreamer.vision import AnyDecoder, make_decoder
from undistracted.models.dreamer.world_model import Filtered, WorldModel
from undistracted.models.fast.fusion import fused
from undistracted.models.objectives import Objective
from undistracted.schema import Section, Weight


class Settings(Section):
    scale: Weight = 1.0


def reconstruction_loss(decoder: AnyDecoder, deter: Tensor, stoch: Tensor, image: Tensor) -> Tensor:
    """L_recon of Dreamer-CDP's Eq. 1: the squared error, summed over the image."""
    logits, pixels = (x.flatten(deter.dim() - 1) for x in (decoder.logits(deter, stoch), decoder.pixels(image)))
    return squared_error(logits, pixels)


@fused  # apart from the decoder, in whose graph it would go pixel by pixel
def squared_error(logits: Tensor, pixels: Tensor) -> Tensor:
    return (logits.float().sigmoid() - pixels / 255).square().sum(-1)


class Reconstruction(Objective):
    uses = ("reconstruction",)

    def __init__(self, settings: Settings, world: WorldModel):
        super().__init__(settings, world)
        self.decoder = make_decoder(world.config.network, world.config.env.image_size)

    def losses(self, seen: Filtered, world: WorldModel, generator: torch.Generator) -> tuple[Named, Named]:
        return {"rec": reconstruction_loss(self.decoder, *seen.state, seen.batch["image"])}, {}
