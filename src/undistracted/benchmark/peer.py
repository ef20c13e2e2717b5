"""sheeprl's DreamerV3 update at our config's size and batch, for `undistracted bench` to time beside ours."""

from collections.abc import Callable

import gymnasium as gym
import hydra
import torch
from lightning.fabric import Fabric
from omegaconf import OmegaConf
from sheeprl.algos.dreamer_v3_5 import dreamer_v3_5 as peer
from sheeprl.utils.utils import dotdict

from undistracted.agents.base import Named
from undistracted.config import Config
from undistracted.models.distributions import ActionSpace
from undistracted.training.device import Hardware


def build(config: Config, actions: ActionSpace, device: str, precision: str) -> tuple:
    """Its fabric, config, world model, actor, critic and slow critic."""
    network, model = config.network, "algo.world_model"
    overrides = [
        "exp=dreamer_v3_5",
        "env=dummy",
        "algo.actor.unimix=0",  # the official code lists 1% but never applies it
        f"algo.horizon={config.behavior.horizon}",
        f"algo.dense_units={network.units}",
        f"algo.cnn_channels_multiplier={network.depth}",
        f"{model}.discrete_size={network.classes}",
        f"{model}.stochastic_size={network.latents}",
        f"{model}.kl_free_nats={config.losses.free_nats}",
        f"{model}.recurrent_model.recurrent_state_size={network.deter}",
        f"{model}.recurrent_model.hidden_size={network.hidden}",
    ]
    with hydra.initialize_config_module("sheeprl.configs", version_base="1.3"):
        cfg = dotdict({"algo": OmegaConf.to_container(hydra.compose("config", overrides).algo, resolve=True)})
    cfg.env, cfg.fabric = dotdict(num_envs=1), dotdict(precision=precision)
    fabric = Fabric(accelerator=device, devices=1, precision=precision)
    space = gym.spaces.Dict(rgb=gym.spaces.Box(0, 255, (3, config.env.image_size, config.env.image_size)))
    return fabric, cfg, *peer.build_agent(fabric, [actions.size], not actions.discrete, cfg, space)[:4]


def batch(window: Named) -> Named:
    flags = {"is_first": "is_first", "terminated": "is_terminal", "truncated": "is_last", "rewards": "reward"}
    data = {theirs: window[ours][..., None].float() for theirs, ours in flags.items()}
    data |= {"rgb": window["image"].movedim(-1, 2).contiguous(), "actions": window["action"]}
    return data | {key: window[key] for key in ("deter", "stoch")}


def update_function(config: Config, actions: ActionSpace, hardware: Hardware, window: Named) -> Callable[[], None]:
    """Uncompiled, which is its default, and without sampling or logging."""
    precision = "bf16-mixed" if hardware.dtype == torch.bfloat16 else "32-true"
    fabric, cfg, world, actor, critic, slow = build(config, actions, hardware.device.type, precision)
    weights = [*world.parameters(), *actor.parameters(), *critic.parameters()]
    optimizer = fabric.setup_optimizers(hydra.utils.instantiate(cfg.algo.optimizer, params=weights, _convert_="all"))
    moments, data = peer.Moments(0.99, 1.0, 0.05, 0.95).to(fabric.device), fabric.to_device(batch(window))

    def update() -> None:
        peer.train(fabric, cfg, world, actor, critic, slow, optimizer, moments, dict(data), None, [actions.size])
        peer.update_target_critic(critic, slow, config.behavior.slow_critic_rate)

    return update
