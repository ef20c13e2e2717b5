"""The first Dreamer's encoder and decoder: unpadded convolutions of stride 2, four of them if the image has room."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.config import WorldSettings
from undistracted.models.fast.fusion import fused
from undistracted.models.layers import Affine, Linear, convolve, convolve_transposed, fold_patches, unfold_patches

GAIN = 2**0.5  # He's, which keeps the size of a signal through the activations
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": F.relu, "elu": F.elu}


@fused
def centred(image: Tensor) -> Tensor:
    return image / 255 - 0.5


class StridedConv(Affine):
    """A 4x4 convolution of stride 2, and the activation."""

    def __init__(self, inputs: int, outputs: int, activation: str):
        super().__init__((outputs, 4, 4, inputs), 16 * inputs, outputs, GAIN)
        self.activation = ACTIVATIONS[activation]

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1] > 3:
            return self.activation(convolve(x, self.weight, self.bias, stride=2))
        # Three channels leave vector units idle, and the same sums over 2x2 patches have twelve.
        side = x.shape[1] // 2 * 2
        patches = fold_patches(x[:, :side, :side].to(self.weight.dtype))
        return self.activation(convolve(patches, fold_patches(self.weight), self.bias))


class StridedDeconv(Affine):
    """A transposed convolution of stride 2."""

    def __init__(self, inputs: int, outputs: int, kernel: int, taps: int, gain: float = GAIN):
        """`taps` is how many input pixels reach an output pixel."""
        super().__init__((outputs, kernel, kernel, inputs), taps * inputs, outputs, gain)

    def forward(self, x: Tensor) -> Tensor:
        outputs, kernel, _, inputs = self.weight.shape
        if x.shape[1] == 1:  # a single pixel draws the whole filter
            drawn = x.flatten(1) @ self.weight.permute(1, 2, 0, 3).reshape(-1, inputs).T
            return drawn.view(-1, kernel, kernel, outputs) + self.bias
        if outputs > 8:
            return convolve_transposed(x, self.weight.permute(3, 0, 1, 2), self.bias, stride=2)
        # So few channels leave vector units idle. The same sums at stride 1 draw a 2x2 patch, with four times as many.
        odd, reach, side = kernel % 2, (kernel + 1) // 2, 2 * x.shape[1] + kernel - 2
        taps = F.pad(self.weight, (0, 0, 0, odd, 0, odd)).view(outputs, reach, 2, reach, 2, inputs)
        patches = convolve_transposed(x, taps.permute(5, 2, 4, 0, 1, 3).flatten(1, 3), self.bias.repeat(4), stride=1)
        return unfold_patches(patches, 2)[:, :side, :side]


class MeanImage(nn.Module):
    """The mean of the frames trained on so far, and their variance around it.

    A small body on a still background is a faint signal on a large constant, and these networks have no norms. Without
    this, a short run spends itself on the constant. It is no part of the published methods.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, image_size: int):
        super().__init__()
        self.register_buffer("mean", torch.zeros(image_size, image_size, 3))
        self.register_buffer("variance", torch.ones(()))

    @fused
    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean).mul_(torch.rsqrt(self.variance + 1e-3))


def track_frames(network: nn.Module, pixels: Tensor, rate: Tensor) -> None:
    """Move every `MeanImage` of a network towards these (N, H, W, 3) frames."""
    if images := [module for module in network.modules() if isinstance(module, MeanImage)]:
        mean = images[0].mean.lerp(pixels.mean(0), rate)
        variance = images[0].variance.lerp((pixels - mean).square().mean(), rate)
        for image in images:
            image.mean.copy_(mean)
            image.variance.copy_(variance)


def _sides(image_size: int) -> list[int]:
    """Of the encoder's maps: 31, 14, 6 and 2 for 64 pixels."""
    sides = [image_size]
    while len(sides) <= 4 and sides[-1] >= 4:
        sides.append(sides[-1] // 2 - 1)
    return sides[1:]


def embed_width(settings: WorldSettings, image_size: int) -> int:
    sides = _sides(image_size)
    return settings.depth * 2 ** (len(sides) - 1) * sides[-1] ** 2


class ConvEncoder(nn.Module):
    """Pixels (..., H, W, 3) to embeddings e, through an `early` and a `late` half."""

    def __init__(self, settings: WorldSettings, image_size: int):
        super().__init__()
        widths = [3] + [settings.depth * 2**i for i in range(len(_sides(image_size)))]
        layers = [StridedConv(a, b, settings.activation) for a, b in zip(widths, widths[1:])]
        self.early = nn.Sequential(
            MeanImage(image_size) if settings.standardise else nn.Identity(), *layers[: len(layers) // 2]
        )
        self.late = nn.Sequential(*layers[len(layers) // 2 :], nn.Flatten())
        self.width = embed_width(settings, image_size)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.late(self.early(pixels.flatten(0, -4))).unflatten(0, pixels.shape[:-3])


class ConvDecoder(nn.Module):
    """Vectors to images (..., H, W, channels). Its kernels are 5, 5, 6, 6 for 64 pixels, and 7, 6, 6, 6 for 84."""

    def __init__(
        self, settings: WorldSettings, image_size: int, inputs: int, channels: int = 3, activate_first: bool = False
    ):
        super().__init__()
        self.activation, self.activate_first = ACTIVATIONS[settings.activation], activate_first
        side, layers = image_size, list[StridedDeconv]()
        for i in range(len(_sides(image_size)) - 1):  # from the image inwards
            kernel = 6 - side % 2
            layers.append(StridedDeconv(settings.depth * 2**i, channels, kernel, kernel**2 // 4, GAIN if i else 0.1))
            side, channels = (side - kernel) // 2 + 1, settings.depth * 2**i
        width = embed_width(settings, image_size)
        self.linear = Linear(inputs, width)
        self.layers = nn.ModuleList([StridedDeconv(width, channels, side, taps=1), *reversed(layers)])
        self.background = MeanImage(image_size) if settings.standardise else None

    def forward(self, vector: Tensor) -> Tensor:
        x = self.linear(vector.flatten(0, -2))[:, None, None]
        for i, layer in enumerate(self.layers):
            x = layer(self.activation(x) if i or self.activate_first else x)
        x = x + F.pad(self.background.mean, (0, x.shape[-1] - 3)) if self.background else x.float()
        return x.unflatten(0, vector.shape[:-1])
