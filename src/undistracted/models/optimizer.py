"""Optimisers that keep float32 masters of the working weights: LaProp, and Adam with a clipped norm."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from undistracted.config import Optimizer, PathwiseSettings
from undistracted.models.adam import Adam
from undistracted.models.fast.fusion import fused


class MasterWeightOptimizer(nn.Module):
    """One group of weights with one rate. Masters and moments are flat, so a step is one pass."""

    master: Tensor
    gradient: Tensor

    def __init__(self, weights: Sequence[Tensor]):
        super().__init__()
        self.weights = list(weights)
        self.register_buffer("master", nn.utils.parameters_to_vector(weights).detach())
        self.register_buffer("gradient", torch.zeros_like(self.master), persistent=False)
        self.masters, self.gradients = self._by_weight(self.master), self._by_weight(self.gradient)

    def _by_weight(self, flat: Tensor) -> list[Tensor]:
        return [x.view_as(w) for x, w in zip(flat.split([w.numel() for w in self.weights]), self.weights)]

    def _publish(self) -> None:
        for weight, master in zip(self.weights, self.masters):
            weight.copy_(master)


class LaProp(MasterWeightOptimizer):
    """With adaptive gradient clipping."""

    momentum: Tensor
    variance: Tensor
    updates: Tensor

    def __init__(self, weights: Sequence[Tensor], rate: float, settings: Optimizer):
        super().__init__(weights)
        self.rate, self.settings = rate, settings
        self.register_buffer("momentum", torch.zeros_like(self.master))
        self.register_buffer("variance", torch.zeros_like(self.master))
        self.register_buffer("updates", self.master.new_zeros((), dtype=torch.long))

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> Tensor:
        """Apply one gradient per weight, and return their norm before clipping."""
        norms = torch.stack(torch._foreach_norm(list(gradients), dtype=torch.float32))
        limits = self.settings.clip * torch.stack(torch._foreach_norm(self.masters)).clamp(min=1e-3)
        for gradient, excess, clipped in zip(gradients, (norms / limits).clamp(min=1).split(1), self.gradients):
            torch.div(gradient, excess, out=clipped)

        warmup = (self.updates / self.settings.warmup_updates).clamp(max=1)
        self.updates += 1
        size = self.rate * warmup / (1 - self.settings.beta1**self.updates)
        self._descend(size, 1 / (1 - self.settings.beta2**self.updates))
        self._publish()
        return norms.norm()

    @fused
    def _descend(self, size: Tensor, debias: Tensor) -> None:
        # Unlike Adam, LaProp normalises the gradient first and takes the momentum of the result.
        self.variance.lerp_(self.gradient.square(), 1 - self.settings.beta2)
        normalised = self.gradient / (self.variance * debias).sqrt_().add_(self.settings.epsilon)
        self.momentum.lerp_(normalised, 1 - self.settings.beta1)
        self.master.addcmul_(self.momentum, -size)


class ClippedAdam(MasterWeightOptimizer):
    def __init__(self, weights: Sequence[Tensor], rate: float, settings: PathwiseSettings):
        super().__init__(weights)
        self.settings, self.adam = settings, Adam([self.master], rate, epsilon=settings.epsilon)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> Tensor:
        """Apply one gradient per weight, and return their norm before clipping."""
        for flat, gradient in zip(self.gradients, gradients):
            flat.copy_(gradient)
        norm = self.gradient.norm()
        if self.settings.decay:  # unlike AdamW's, it is not scaled by the rate
            self.master *= 1 - self.settings.decay
        self.adam.step([self.gradient.div_((norm / self.settings.clip).clamp(min=1))])
        self._publish()
        return norm


@contextmanager
def masters_in_place(optimizers: Iterable[MasterWeightOptimizer]) -> Iterator[None]:
    """Within it, weights are their masters. So an average of them loses no small step, and an edit of them lasts."""
    swapped = [
        (w, w.data, master) for optimizer in optimizers for w, master in zip(optimizer.weights, optimizer.masters)
    ]
    for weight, _, master in swapped:
        weight.data = master
    try:
        yield
    finally:
        for weight, working, master in swapped:
            weight.data = working.copy_(master)


def descend(loss: Tensor, *optimizers: Adam | LaProp | ClippedAdam) -> list[Any]:
    """One step of each optimiser, and what each returns. No other weight's gradient is computed."""
    weights = [weight for optimizer in optimizers for weight in optimizer.weights]
    gradients = dict(zip(weights, torch.autograd.grad(loss, weights, materialize_grads=True)))
    return [optimizer.step([gradients[weight] for weight in optimizer.weights]) for optimizer in optimizers]
