"""torch's fused Adam, with its state in buffers so that it is saved and moved with the agent."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Adam(nn.Module):
    moments: Tensor
    steps: Tensor

    def __init__(
        self, weights: Iterable[Tensor], rate: float, beta1: float = 0.9, decay: float = 0.0, epsilon: float = 1e-8
    ):
        super().__init__()
        self.weights, self.rate, self.beta1, self.decay, self.epsilon = list(weights), rate, beta1, decay, epsilon
        sizes = [weight.numel() for weight in self.weights]
        self.register_buffer("moments", self.weights[0].new_zeros(2, sum(sizes)))
        self.register_buffer("steps", self.weights[0].new_zeros(len(sizes)))
        self._moments = [[x.view_as(w) for x, w in zip(row.split(sizes), self.weights)] for row in self.moments]
        self._steps = list(self.steps)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        adam(
            list(self.weights),
            [gradient.contiguous() for gradient in gradients],
            self._moments[0],
            self._moments[1],
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=self.beta1,
            beta2=0.999,
            lr=self.rate,
            weight_decay=self.decay,
            eps=self.epsilon,
            maximize=False,
        )
