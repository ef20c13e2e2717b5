"""What an update asks of a machine, counted on tensors that have shapes and no values.

Counting takes seconds, so the papers' own models are listed in workloads.json. Running this module rewrites that file.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from undistracted import agents
from undistracted.compose import choices, compose, method_settings
from undistracted.config import Config
from undistracted.envs.tasks import find_task
from undistracted.files import write_json
from undistracted.models.distributions import ActionSpace
from undistracted.training.trainer import blank_window

ACTIONS = ActionSpace(6, discrete=False)  # their number hardly changes the cost
LISTED = Path(__file__).with_name("workloads.json")


class Workload(NamedTuple):
    flops: float  # of an update's matrix products and convolutions
    operations: float  # its calls of torch that are more than views
    weights: int
    activation_bytes: int  # that it keeps for its gradients, in float32
    record_bytes: int  # of one step in replay


def count(config: Config, actions: ActionSpace = ACTIONS) -> Workload:
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils.flop_counter import FlopCounterMode

    class Operations(TorchDispatchMode):
        total = 0

        def __torch_dispatch__(self, operation: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
            self.total += not operation.is_view
            return operation(*args, **kwargs or {})

    with torch.device("meta"):
        agent = agents.build(config, actions)
        agent.prepare(torch.device("meta"), torch.float32)
        window = blank_window(agent)
    weights, record = [w for w in agent.parameters() if w.requires_grad], sum(x[0, 0].nbytes for x in window.values())
    kept: set[torch.UntypedStorage] = set()

    def keep(x: Tensor) -> Tensor:
        kept.add(x.untyped_storage())
        return x.detach()

    hooks, largest = torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x), 0
    with FlopCounterMode(display=False) as counter, Operations() as operations, hooks:
        for late in range(10**9, 10**9 + agent.phases * agent.learns):  # a run's first updates may be of another kind
            agent.update(window, torch.Generator(), agent.phase(late))
            largest = max(largest, sum(x.nbytes() for x in kept - {w.untyped_storage() for w in weights}))
            kept.clear()
    per_update = (counter.get_total_flops() / agent.phases, operations.total / agent.phases)
    return Workload(*per_update, sum(w.numel() for w in weights), largest, record)


def _model(config: Config) -> tuple:
    """The settings that a workload depends on."""
    parts = (config.network, config.pathwise, config.sac, config.replay, config.behavior)
    return config.learner, repr((config.objectives, config.encoder, config.world)), config.env.image_size, *parts


def listed_name(config: Config) -> str:
    return f"{config.method} on {find_task(config.task).presets}"


@cache
def _paper_model(method: str, task: str, background: str) -> tuple:
    return _model(compose({"method": method, "task": task, "background": background, "scale": "paper"}))


_known: dict[tuple, Workload] = {}


def workload(config: Config) -> Workload:
    if (model := _model(config)) not in _known:
        row = json.loads(LISTED.read_bytes()).get(listed_name(config))
        unchanged = row and model == _paper_model(config.method, config.task, config.background)
        _known[model] = Workload(**row) if unchanged else count(config)
    return _known[model]


def paper_configs() -> list[Config]:
    discrete = [method for method in choices("method") if method_settings(method)["learner"] in ("dreamer", "random")]
    pairs = [*((method, "crafter") for method in discrete), *((method, "cheetah_run") for method in choices("method"))]
    return [compose({"method": method, "task": task, "scale": "paper"}) for method, task in pairs]


if __name__ == "__main__":
    write_json(LISTED, {listed_name(config): count(config)._asdict() for config in paper_configs()})
