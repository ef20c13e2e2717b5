"""A rough forecast of a study's time on this machine, from its arithmetic and the figures of docs/speed.md."""

import pandas as pd
import torch
from tabulate import tabulate

from undistracted import agents
from undistracted.benchmark.flops import peak_flops, update_flops
from undistracted.config import Config
from undistracted.envs import splits
from undistracted.models.distributions import ActionSpace
from undistracted.training import device

ACTIONS = ActionSpace(6, discrete=False)  # their number hardly changes the cost
STAGE_SECONDS = 15  # starting a run's two notebooks


def estimate(runs: dict[str, Config]) -> pd.DataFrame:
    """A row for each run."""
    rows, flops = [], dict[str, float]()
    for name, config in runs.items():
        decisions = config.env_steps // config.env.action_repeat
        with torch.device("meta"):
            updates = agents.build(config, ACTIONS).updates_due(decisions, decisions)
        hardware = device.set_up(config.runtime, updates)
        seconds = STAGE_SECONDS + _decisions(config) * _decision_seconds(config, hardware.device.type)
        parts = (config.network, config.world, config.pathwise, config.sac, config.replay, config.behavior)
        model = repr((updates > 0, config.learner, [*config.objectives], config.env.image_size, *parts))
        if model not in flops:
            flops[model] = update_flops(config, ACTIONS) if updates else 0
        ideal = flops[model] / peak_flops(hardware.device, hardware.dtype)
        seconds += updates * ideal / (0.4 if ideal > 0.5 else 0.17)  # small layers reach less of the peak
        rows.append(
            {"run": name, "method": config.method, "env_steps": config.env_steps, "updates": updates}
            | {"update_gflop": flops[model] / 1e9, "hours": seconds / 3600, "device": hardware.describe()["device"]}
        )
    return pd.DataFrame(rows)


def forecast(costs: pd.DataFrame) -> str:
    groups = costs.groupby("method", sort=False).hours
    table = tabulate([(name, len(own), _duration(own.sum())) for name, own in groups], ("Method", "Runs", "Time"))
    total, devices = _duration(costs.hours.sum()), ", ".join(costs.device.unique())
    return f"{table}\nFrom scratch, one run at a time, it takes very roughly {total} on {devices}."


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


def _duration(hours: float) -> str:
    seconds = 3600 * hours
    unit, name = next((x for x in ((86_400, "days"), (3600, "hours")) if seconds >= 2 * x[0]), (60, "minutes"))
    return f"{max(2, round(seconds / unit)):,} {name}"
