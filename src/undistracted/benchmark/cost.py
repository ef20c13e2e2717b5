"""A rough forecast of a study's time, memory and disk, from its arithmetic and the figures of docs/speed.md."""

from collections import defaultdict
from typing import NamedTuple

import torch
from tabulate import tabulate

from undistracted import agents
from undistracted.benchmark import peak_flops
from undistracted.benchmark.workload import workload
from undistracted.config import Config
from undistracted.envs import splits
from undistracted.training import device
from undistracted.training.limits import PROCESS_BYTES

STAGE_SECONDS = 15  # starting a run's two notebooks
H100_FLOPS = 7.9e14  # in large bfloat16 matrix products
# Guesses, until a GPU has been timed: the seconds that an operation takes to launch, without and with CUDA graphs.
LAUNCH_SECONDS = {False: 6e-6, True: 1.5e-6}


class Needs(NamedTuple):
    """In bytes."""

    model: int  # weights, optimisers and activations, on the run's device
    replay: int
    snapshot: int  # saving takes as much again
    records: int  # what stays without it

    @property
    def memory(self) -> int:
        return PROCESS_BYTES + self.model + self.replay


def needs(config: Config) -> Needs:
    work = workload(config)
    state, replay = device.BYTES_PER_WEIGHT * work.weights, work.record_bytes * config.expected_records
    return Needs(state + work.activation_bytes, replay, state + replay, 4 * work.weights)


class Cost(NamedTuple):
    run: str
    variant: str
    method: str
    env_steps: int
    updates: int
    update_gflop: float
    hours: float
    device: str
    estimated_h100_hours: float
    memory_gb: float
    gpu_memory_gb: float
    disk_gb: float  # when it has finished
    saving_gb: float  # what it takes beyond that while it trains


def estimate(name: str, variant: str, config: Config) -> Cost:
    updates, own = agents.planned_updates(config), needs(config)
    hardware = device.set_up(config.runtime)
    here = _hours(config, updates, hardware.device.type, hardware.dtype, peak_flops(hardware.device, hardware.dtype))
    kept = own.snapshot * config.runtime.keep_snapshot
    sizes = (own.memory, own.model, kept + 2 * own.records, 2 * own.snapshot - kept)  # the store copies the records
    return Cost(
        *(name, variant, config.method, config.env_steps, updates, workload(config).flops / 1e9),
        *(here, str(hardware.describe()["device"]), _hours(config, updates, "cuda", torch.bfloat16, H100_FLOPS)),
        *(size / 1e9 for size in sizes),
    )


def _hours(config: Config, updates: int, device_type: str, dtype: torch.dtype, peak: float) -> float:
    work = workload(config)
    ideal = work.flops / peak
    if device_type == "cuda":
        update = ideal / 0.4 + work.operations * LAUNCH_SECONDS[config.runtime.cuda_graphs]
    else:  # small layers reach less of bfloat16's peak, which is several times as high as float32's
        update = ideal / (0.17 if dtype == torch.bfloat16 and ideal <= 0.5 else 0.4)
    return (STAGE_SECONDS + _decisions(config) * _decision_seconds(config, device_type) + updates * update) / 3600


def _decisions(config: Config) -> float:
    """Those of training and of evaluation during it, taking an episode as 1,000 steps."""
    evaluations = config.env_steps // config.evaluation.every if config.evaluation.every else 0
    played = 1000 * evaluations * config.evaluation.episodes * len(splits(config))
    return (config.env_steps + played) / config.env.action_repeat


def _decision_seconds(config: Config, device_type: str) -> float:
    if config.task == "crafter" or config.env.meshes == "coarse" or device_type == "cuda":
        return 0.0008
    return 0.015 if config.env.effects and config.background == "standard" else 0.004


def forecast(costs: list[Cost]) -> str:
    """Times and disk add up over runs. Memory is that of the largest."""
    by_variant = defaultdict(list)
    for cost in costs:
        by_variant[cost.variant].append(cost)
    rows = [
        (name, len(own), sum(x.hours for x in own), sum(x.estimated_h100_hours for x in own))
        + (max(x.memory_gb for x in own), max(x.gpu_memory_gb for x in own), sum(x.disk_gb for x in own))
        for name, own in [*by_variant.items(), ("In all", costs)]
    ]
    columns = ("Variant", "Runs", "Hours here", "H100 hours*", "Memory GB", "GPU memory GB", "Disk GB")
    table = tabulate(rows, columns, floatfmt=("", "", ",.2f", ",.2f", ".1f", ".1f", ",.2f"))
    return (
        f"{table}\n* An estimate that has not been checked on a GPU.\n"
        "Memory is for one run, with its replay, which moves to a GPU that has room. "
        f"Each run in progress needs up to {max(x.saving_gb for x in costs):.1f} GB more disk.\n"
        f"From scratch and one run at a time, it takes very roughly {_duration(rows[-1][2])} on {costs[0].device}."
    )


def _duration(hours: float) -> str:
    seconds = 3600 * hours
    unit, name = next((x for x in ((86_400, "days"), (3600, "hours")) if seconds >= 2 * x[0]), (60, "minutes"))
    return f"{max(2, round(seconds / unit)):,} {name}"
