"""A recurrence whose weight gradients are computed once for the whole sequence.

Plain autograd builds and adds a full weight gradient at each of the T steps, from only B rows. Here
each step multiplies by a detached weight and adds its own view of the bias. The gradients of those
views are the layer's output gradients, so one product over T * B rows gives the weight's.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from undistracted.models.fast.fusion import fused
from undistracted.models.layers import Linear

Tensors = tuple[Tensor, ...]
Step = Callable[..., tuple[Tensors, Tensors]]


def scan(step: Step, layers: Sequence[Linear], state: Tensors, inputs: Tensors) -> list[Tensor]:
    """Run `state, extras = step(state, *inputs[t], tape)` and stack (*state, *extras) over time.

    The step must pass `tape` to each of `layers` exactly once.
    """
    shape = inputs[0].shape[:2]
    seen: list[list[Tensor]] = [[] for _ in layers]
    biases = [_Deferred.apply(m.weight, m.bias, m, xs, shape).unbind() for m, xs in zip(layers, seen)]
    state = tuple(x if x.requires_grad else x.detach().requires_grad_() for x in state)  # one graph for all t
    outputs = []
    for step_biases, step_inputs in zip(zip(*biases), zip(*(x.unbind() for x in inputs))):
        state, extras, layer_inputs = _taped(step, layers, step_biases, state, step_inputs)
        outputs.append((*state, *extras))
        for xs, x in zip(seen, layer_inputs):
            xs.append(x.detach())
    return [torch.stack(sequence) for sequence in zip(*outputs)]


@fused
def _taped(
    step: Step, layers: Sequence[Linear], biases: Tensors, state: Tensors, inputs: Tensors
) -> tuple[Tensors, Tensors, list[Tensor]]:
    bias_of, input_of = dict(zip(layers, biases)), {}

    def tape(layer: Linear, x: Tensor) -> Tensor:
        input_of[layer] = x.detach()
        return layer.product(x, layer.weight.detach()) + bias_of[layer]

    state, extras = step(state, *inputs, tape)
    return state, extras, [input_of[layer] for layer in layers]


class _Deferred(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, layer: Linear, seen: list, shape: tuple) -> Tensor:
        ctx.layer, ctx.seen = layer, seen
        return bias.expand(*shape, -1)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple:
        x = torch.cat([ctx.layer.by_block(step) for step in ctx.seen], 1)  # whole blocks, which need no transposing
        return x.mT @ ctx.layer.by_block(dy).contiguous(), dy.sum((0, 1)), None, None, None
