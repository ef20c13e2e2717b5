"""The convolutional networks of the SAC learner: an encoder of frame stacks, and its decoder."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from undistracted.config import Config, SACSettings
from undistracted.models.encoders import OwnEncoder
from undistracted.models.fast.fusion import fused
from undistracted.models.layers import convolve_transposed


class Gaussian(NamedTuple):
    mean: Tensor
    log_std: Tensor

    def sample(self, generator: torch.Generator) -> Tensor:
        return self.shifted(torch.randn(self.mean.shape, generator=generator, device=self.mean.device))

    def shifted(self, noise: Tensor) -> Tensor:
        """The sample that standard normal noise gives."""
        return self.mean + self.log_std.exp() * noise

    def diagnostics(self) -> dict[str, Tensor]:
        return {
            "signal_to_noise": self.mean.var(0).sum() / (2 * self.log_std).exp().mean(0).sum(),
            "latent_std_at_floor": (self.log_std < -0.95).float().mean(),
        }


class Point(NamedTuple):
    """A deterministic latent."""

    mean: Tensor

    def sample(self, generator: torch.Generator) -> Tensor:
        return self.mean

    def diagnostics(self) -> dict[str, Tensor]:
        return {"latent_spread": self.mean.std(0).mean()}


def initialise(network: nn.Module) -> None:
    """Orthogonal weights and zero biases. A convolution starts as its centre tap alone."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight)
        elif isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.orthogonal_(nn.init.zeros_(layer.weight).data[:, :, 1, 1], gain=2**0.5)
        else:
            continue
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


class MixedPrecision(nn.Module):
    """A network with enough arithmetic to be worth computing in low precision. Its weights stay float32."""

    dtype = torch.float32

    def lowered(self, x: Tensor) -> AbstractContextManager:
        low = self.dtype != torch.float32
        return torch.autocast(x.device.type, self.dtype, cache_enabled=False) if low else nullcontext()


def _scaled(pixels: Tensor, dtype: torch.dtype, centred: bool) -> Tensor:
    x = pixels.to(dtype, copy=True)
    return x.sub_(128).div_(64) if centred else x.div_(255)


class Trunk(MixedPrecision):
    """Stacks (..., H, W, 3 * frames) of pixels from 0 to 255, to flat features."""

    def __init__(self, settings: SACSettings, image_size: int):
        super().__init__()
        layers: list[nn.Module] = []
        for i, stride in enumerate(settings.strides):
            layers += [nn.Conv2d(settings.channels if i else 3 * settings.frames, settings.channels, 3, stride)]
            layers += [nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers)
        self.width = settings.channels * settings.sides(image_size)[-1] ** 2
        self.edges = settings.filters == "edges"

    @torch.no_grad()
    def start_on_edges(self) -> None:
        """Whole filters, of which the first sum to 0. A thin body is all edges, and most of a video is smooth."""
        first, *_ = filters = [layer.weight for layer in self.layers if isinstance(layer, nn.Conv2d)]
        for weight in filters:
            nn.init.orthogonal_(weight, gain=2**0.5)
        first -= first.mean((2, 3), keepdim=True)

    def forward(self, stack: Tensor) -> Tensor:
        # A CPU that computes in float32 seldom has AVX-512, and compiled code loads bytes slowly without that.
        scaled = _scaled if self.dtype == torch.float32 else fused(_scaled)
        with self.lowered(stack):
            x = self.layers(scaled(stack.flatten(0, -4), self.dtype, self.edges).permute(0, 3, 1, 2))
        return x.permute(0, 2, 3, 1).reshape(*stack.shape[:-3], -1)


class LatentHead(MixedPrecision):
    """Features to z, or to a distribution over z whose deviation lies between 1/e and e."""

    def __init__(self, settings: SACSettings, features: int):
        super().__init__()
        self.stochastic = settings.stochastic
        outputs = settings.latent * (1 + self.stochastic)
        self.linear, self.norm = nn.Linear(features, outputs), nn.LayerNorm(outputs)

    def forward(self, features: Tensor) -> Gaussian | Point:
        with self.lowered(features):
            x = self.linear(features)
        x = self.norm(x.float())
        if not self.stochastic:
            return Point(x)
        mean, spread = x.chunk(2, -1)
        return Gaussian(mean, spread.tanh())


class StackEncoder(nn.Module):
    """p(z | o)."""

    def __init__(self, config: Config):
        super().__init__()
        settings = config.sac
        self.trunk = (
            OwnEncoder(config, 3 * settings.frames) if config.encoder else Trunk(settings, config.env.image_size)
        )
        self.head = LatentHead(settings, self.trunk.width)
        initialise(self.head if config.encoder else self)
        if isinstance(self.trunk, Trunk) and self.trunk.edges:
            self.trunk.start_on_edges()

    def forward(self, stack: Tensor) -> Gaussian | Point:
        return self.head(self.trunk(stack))


class TransposedConv(nn.ConvTranspose2d):
    def forward(self, x: Tensor, output_size: object = None) -> Tensor:
        """Channels last."""
        return convolve_transposed(x, self.weight, cast(Tensor, self.bias), self.stride[0], self.output_padding[0])


class StackDecoder(MixedPrecision):
    """r(o | z): the trunk's mirror image. Pixels come out near [-0.5, 0.5], in the precision of the computation."""

    def __init__(self, settings: SACSettings, image_size: int):
        super().__init__()
        sides, channels = settings.sides(image_size), settings.channels
        self.grid = (sides[-1], sides[-1], channels)
        self.linear = nn.Linear(settings.latent, channels * sides[-1] ** 2)
        layers: list[nn.Module] = []
        for i, stride in reversed(list(enumerate(settings.strides))):
            outputs, uncovered = channels if i else 3 * settings.frames, (sides[i] - 3) % stride
            layers += [nn.ReLU(), TransposedConv(channels, outputs, 3, stride, output_padding=uncovered)]
        self.layers = nn.Sequential(*layers)
        initialise(self)

    def forward(self, latent: Tensor) -> Tensor:
        with self.lowered(latent):
            x = self.layers(self.linear(latent).view(-1, *self.grid))
        return x.unflatten(0, latent.shape[:-1])
