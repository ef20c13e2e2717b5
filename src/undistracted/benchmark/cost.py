"""A rough forecast of a study's time on this machine, from its arithmetic and the figures of docs/speed.md."""

from collections.abc import Iterable

import torch

from undistracted import agents
from undistracted.benchmark.flops import peak_flops, update_flops
from undistracted.config import Config
from undistracted.envs import splits
from undistracted.models.distributions import ActionSpace
from undistracted.training import device

ACTIONS = ActionSpace(6, discrete=False)  # their number hardly changes the cost
STAGE_SECONDS = 15  # starting a run's two notebooks


def forecast(configs: Iterable[Config]) -> str:
    seconds, flops, names = 0.0, dict[str, float](), set[str]()
    for config in configs:
        decisions = config.env_steps // config.env.action_repeat
        with torch.device("meta"):
            updates = agents.build(config, ACTIONS).updates_due(decisions, decisions)
        hardware = device.set_up(config.runtime, updates)
        names.add(str(hardware.describe()["device"]))
        seconds += STAGE_SECONDS + _decisions(config) * _decision_seconds(config, hardware.device.type)
        if updates:
            model = repr((config.network, config.sac, [*config.objectives], config.replay, config.behavior, config.env))
            flops[model] = flops.get(model) or update_flops(config, ACTIONS)
            ideal = flops[model] / peak_flops(hardware.device, hardware.dtype)
            seconds += updates * ideal / (0.4 if ideal > 0.5 else 0.17)  # small layers reach less of the peak
    return f"From scratch, one run at a time, it takes very roughly {_duration(seconds)} on {', '.join(sorted(names))}."


def _decisions(config: Config) -> float:
    """Those of training and of evaluation during it, taking an episode as 1,000 steps."""
    evaluations = config.env_steps // config.evaluation.every if config.evaluation.every else 0
    played = 1000 * evaluations * config.evaluation.episodes * len(splits(config))
    return (config.env_steps + played) / config.env.action_repeat


def _decision_seconds(config: Config, device_type: str) -> float:
    if config.task == "crafter":
        return 0.0008
    shadows = config.env.effects and config.background == "standard"
    return 0.015 if shadows and device_type == "cpu" else 0.004


def _duration(seconds: float) -> str:
    unit, name = next((x for x in ((86_400, "days"), (3600, "hours")) if seconds >= 2 * x[0]), (60, "minutes"))
    return f"{max(2, round(seconds / unit)):,} {name}"
