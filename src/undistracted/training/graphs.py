"""CUDA graphs, which launch thousands of small kernels at the cost of one."""

from collections.abc import Callable
from typing import Any

import torch

from undistracted.models import Named


class Graphed:
    """A function of fixed shapes on a stream of its own: called a few times, then captured and replayed."""

    WARM_CALLS = 2  # compilation, tuning and workspaces must happen before the capture

    def __init__(self, function: Callable[[Named], Any], generator: torch.Generator | None = None, priority: int = 0):
        self.function, self.generator, self.calls = function, generator, 0
        self.stream, self.graph = torch.cuda.Stream(priority=priority), torch.cuda.CUDAGraph()
        self.inputs: Named = {}

    def __call__(self, inputs: Named) -> Any:
        self.inputs = self.inputs or {key: torch.empty_like(x, device="cuda") for key, x in inputs.items()}
        for key, x in inputs.items():
            self.inputs[key].copy_(x, non_blocking=True)
        self.stream.wait_stream(torch.cuda.current_stream())
        if self.calls == self.WARM_CALLS:
            if self.generator is not None:
                self.graph.register_generator_state(self.generator)
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.outputs = self.function(self.inputs)
        with torch.cuda.stream(self.stream):
            if self.calls < self.WARM_CALLS:
                self.outputs = self.function(self.inputs)
            else:
                self.graph.replay()
        self.calls += 1
        return self.outputs

    def join(self) -> None:
        torch.cuda.current_stream().wait_stream(self.stream)

    def wait_for(self, inputs: Named) -> Any:
        """Call it, and make later work on the current stream wait for the result."""
        outputs = self(inputs)
        self.join()
        return outputs
