"""sheeprl's updates at our config's sizes and batch, timed beside ours.

    python benchmarks/sheeprl_peer.py method=dreamer_v3 size=12m

They run uncompiled, which is sheeprl's default, on one batch, and without sampling or logging.
"""

import json
import sys
from collections.abc import Callable
from importlib import import_module
from itertools import count
from statistics import median
from typing import Any

import gymnasium as gym
import hydra
import torch
from lightning.fabric import Fabric
from omegaconf import OmegaConf
from sheeprl.algos.dreamer_v3_5 import dreamer_v3_5
from sheeprl.algos.sac_ae import sac_ae
from sheeprl.utils.utils import dotdict

from undistracted.agents.sac import stack_frames
from undistracted.benchmark import timed
from undistracted.benchmark.measure import bench, update_cycle
from undistracted.compose import compose, parse_overrides
from undistracted.config import Config
from undistracted.models import Named
from undistracted.models.distributions import ActionSpace
from undistracted.training.device import Hardware
from undistracted.training.trainer import Trainer

Update = Callable[[], None]


def _set_up(
    name: str, settings: dict[str, Any], config: Config, device: str, precision: str, channels: int = 3
) -> tuple:
    """Its fabric, its config with these settings under `algo`, and the space of observations."""
    overrides = [f"exp={name}", "env=dummy", "algo.cnn_keys.encoder=[rgb]", "algo.mlp_keys.encoder=[]"]
    overrides += ["algo.mlp_keys.decoder=[]"]
    with hydra.initialize_config_module("sheeprl.configs", version_base="1.3"):
        whole = hydra.compose("config", overrides + [f"algo.{key}={value}" for key, value in settings.items()])
    cfg = dotdict({key: OmegaConf.to_container(whole[key], resolve=True) for key in ("algo", "distribution")})
    size = config.env.image_size
    cfg.env, cfg.fabric = dotdict(num_envs=1, screen_size=size), dotdict(precision=precision)
    space = gym.spaces.Dict(rgb=gym.spaces.Box(0, 255, (channels, size, size)))
    return Fabric(accelerator=device, devices=1, precision=precision), cfg, space


def _optimizer(fabric: Fabric, settings: Any, weights: Any) -> Any:
    return fabric.setup_optimizers(hydra.utils.instantiate(settings, params=weights, _convert_="all"))


def build(config: Config, actions: ActionSpace, device: str, precision: str) -> tuple:
    """DreamerV3's fabric, config, world model, actor, critic and slow critic."""
    network = config.network
    settings = {
        "actor.unimix": 0,  # the official code lists 1% but never applies it
        "horizon": config.behavior.horizon,
        "dense_units": network.units,
        "cnn_channels_multiplier": network.depth,
        "world_model.discrete_size": network.classes,
        "world_model.stochastic_size": network.latents,
        "world_model.kl_free_nats": config.losses.free_nats,
        "world_model.recurrent_model.recurrent_state_size": network.deter,
        "world_model.recurrent_model.hidden_size": network.hidden,
    }
    fabric, cfg, space = _set_up("dreamer_v3_5", settings, config, device, precision)
    return fabric, cfg, *dreamer_v3_5.build_agent(fabric, [actions.size], not actions.discrete, cfg, space)[:4]


def batch(window: Named) -> Named:
    flags = {"is_first": "is_first", "terminated": "is_terminal", "truncated": "is_last", "rewards": "reward"}
    data = {theirs: window[ours][..., None].float() for theirs, ours in flags.items()}
    data |= {"rgb": window["image"].movedim(-1, 2).contiguous(), "actions": window["action"]}
    return data | {key: window[key] for key in ("deter", "stoch") if key in window}


def _dreamer_v3(config: Config, actions: ActionSpace, device: str, precision: str, window: Named) -> Update:
    fabric, cfg, world, actor, critic, slow = build(config, actions, device, precision)
    optimizer = _optimizer(fabric, cfg.algo.optimizer, [*world.parameters(), *actor.parameters(), *critic.parameters()])
    moments, data = dreamer_v3_5.Moments(0.99, 1.0, 0.05, 0.95).to(fabric.device), fabric.to_device(batch(window))

    def update() -> None:
        dreamer_v3_5.train(
            fabric, cfg, world, actor, critic, slow, optimizer, moments, dict(data), None, [actions.size]
        )
        dreamer_v3_5.update_target_critic(critic, slow, config.behavior.slow_critic_rate)

    return update


def _pathwise(config: Config, actions: ActionSpace, device: str, precision: str, window: Named) -> Update:
    world, behavior, second = config.world, config.pathwise, config.method == "dreamer_v2"
    model = {
        "stochastic_size": world.stoch,
        "encoder.cnn_channels_multiplier": world.depth,
        "recurrent_model.recurrent_state_size": world.deter,
        "recurrent_model.dense_units": world.hidden,
        "transition_model.hidden_size": world.hidden,
        "representation_model.hidden_size": world.hidden,
        "reward_model.mlp_layers": world.reward_layers,
        "reward_model.dense_units": world.units,
    } | ({"discrete_size": world.classes, "use_continues": False} if second else {})
    settings = {f"world_model.{key}": value for key, value in model.items()}
    settings |= {"horizon": behavior.horizon, "dense_units": behavior.units}
    settings |= {"actor.mlp_layers": behavior.actor_layers, "critic.mlp_layers": behavior.critic_layers}
    settings |= {
        "per_rank_batch_size": config.replay.batch_size,
        "per_rank_sequence_length": config.replay.batch_length,
    }
    fabric, cfg, space = _set_up(config.method, settings, config, device, precision)
    peer = import_module(f"sheeprl.algos.{config.method}.{config.method}")
    networks = peer.build_agent(fabric, [actions.size], True, cfg, space)[:-1]
    parts = zip(("world_model", "actor", "critic"), networks)
    optimizers = [_optimizer(fabric, cfg.algo[name].optimizer, network.parameters()) for name, network in parts]
    data = fabric.to_device({key: x[1:] for key, x in batch(window).items()})
    return lambda: peer.train(fabric, *networks, *optimizers, dict(data), None, cfg, *[[actions.size]] * second)


def _sac_ae(config: Config, actions: ActionSpace, device: str, precision: str, window: Named) -> Update:
    """SAC-AE beside a method with an objective, and without its decoder beside plain SAC."""
    sac, rows = config.sac, config.replay.batch_size
    settings = {"encoder.features_dim": sac.latent, "hidden_size": sac.units}
    settings |= {"decoder.per_rank_update_freq": 1 if config.objectives else 10**9}
    fabric, cfg, space = _set_up("sac_ae", settings, config, device, precision, 3 * sac.frames)
    agent, encoder, decoder, _ = sac_ae.build_agent(fabric, cfg, space, gym.spaces.Box(-1, 1, (actions.size,)))
    parts = {"actor": agent.actor, "critic": agent.critic, "alpha": None, "encoder": encoder, "decoder": decoder}
    optimizers = [
        _optimizer(fabric, cfg.algo[name].optimizer, [agent.log_alpha] if part is None else part.parameters())
        for name, part in parts.items()
    ]
    stacks = stack_frames(window["image"], window["is_first"], sac.frames)[:2, :rows].movedim(-1, 2).contiguous()
    data = {key: x[sac.frames, :rows] for key, x in batch(window).items()} | dict(zip(("rgb", "next_rgb"), stacks))
    data, updates = fabric.to_device({key: x.float() for key, x in data.items()}), count(1)
    return lambda: sac_ae.train(fabric, agent, encoder, decoder, *optimizers, data, None, next(updates), cfg)


def update_function(config: Config, actions: ActionSpace, hardware: Hardware, window: Named) -> Update | None:
    """None if sheeprl has no such method, or cannot take these shapes."""
    precision = "bf16-mixed" if hardware.dtype == torch.bfloat16 else "32-true"
    arguments = (config, actions, hardware.device.type, precision, window)
    if config.method == "dreamer_v3" and config.network.vision == "full":
        return _dreamer_v3(*arguments)
    if config.method in ("dreamer_v1", "dreamer_v2") and config.env.image_size == 64:
        return _pathwise(*arguments)
    if config.learner == "sac" and (config.sac.strides, config.sac.channels) == ((2, 1, 1, 1), 32):
        return _sac_ae(*arguments)
    return None


def beside_peer(trainer: Trainer, seconds: float) -> dict[str, float]:
    """Ours and sheeprl's take turns, so that a machine whose speed drifts treats them alike."""
    window, phases = trainer.replay.read(trainer.sampler.sample()), trainer.agent.phases
    if not (update := update_function(trainer.config, trainer.agent.actions, trainer.hardware, window)):
        return {}

    def theirs() -> None:
        for _ in range(phases):
            update()

    theirs()
    turns: list[tuple[float, float]] = []
    while len(turns) < 5 or sum(map(sum, turns)) < seconds:
        turns.append((timed(lambda: update_cycle(trainer)), timed(theirs)))
    return {
        "sheeprl_update_seconds": median(peer for _, peer in turns) / phases,
        "times_as_fast_as_sheeprl": median(peer / ours for ours, peer in turns),
    }


if __name__ == "__main__":
    print(json.dumps(bench(compose({"scale": "paper"} | parse_overrides(sys.argv[1:])), beside=beside_peer), indent=2))
