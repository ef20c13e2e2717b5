"""Tiny configs, agents, batches and tasks."""

import gymnasium as gym
import numpy as np
import torch

from undistracted import agents
from undistracted.compose import compose, method_settings
from undistracted.models.distributions import ActionSpace
from undistracted.schema import flatten

DISCRETE, CONTINUOUS = ActionSpace(5, True), ActionSpace(3, False)
TINY = {
    "env.count": 2,
    "env.image_size": 16,
    "network": {"deter": 32, "hidden": 16, "units": 16, "latents": 4, "classes": 4, "depth": 2},
    "replay": {"batch_size": 4, "batch_length": 6, "train_ratio": 4},
    "behavior": {"horizon": 3, "start_steps": 0},
    "runtime": {"device": "cpu", "precision": "float32", "compile": False},
}
TINY_SAC = {
    "task": "cartpole_swingup",
    "env": {"count": 2, "image_size": 16, "action_repeat": 1},
    "evaluation.every": 0,
    "replay.batch_size": 4,
    "sac": {"channels": 4, "strides": [2, 1], "latent": 6, "units": 16, "random_decisions": 20},
    "runtime": TINY["runtime"],
}
TINY_PATHWISE = {key: TINY_SAC[key] for key in ("task", "env", "evaluation.every", "runtime")} | {
    "replay": {"batch_size": 4, "batch_length": 6},
    "world": {"deter": 12, "hidden": 10, "stoch": 4, "classes": 3, "depth": 2, "units": 8},
    "pathwise": {"units": 8, "horizon": 3, "random_steps": 30, "first_updates": 5, "updates_per_step": 0.2},
}
PATHWISE = ("dreamer_v1", "dreamer_v2", "tia", "denoised_mdp", "vsg", "iso_dream", "tpc")
OWN = {
    "iso_dream": {"world.iso_dream": {"static_frames": 2, "blind_steps": 2}},
    "tpc": {"world.tpc.context_steps": 2},
    "spr": {"sac.auxiliary_rows": 3, "replay.batch_length": 3, "sac.random_decisions": 24},
}


def tiny(method="dreamer_cdp", scale="paper", **settings):
    """Keyword names use two underscores for a dot."""
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    base = {"sac": TINY_SAC, "pathwise": TINY_PATHWISE}.get(method_settings(method)["learner"], TINY)
    return compose({"method": method, "scale": scale} | flatten(base) | OWN.get(method, {}) | settings)


def cue_for(config):
    return lambda: Cue(discrete=not config.continuous_only)


def make_agent(config, actions=DISCRETE, perturb=True):
    """Fresh heads and biases are zero, which would hide most gradients; `perturb` moves them."""
    agent = agents.build(config, actions)
    noise = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for name, weight in agent.named_parameters() if perturb else ():
            weight += 0.05 * torch.randn(weight.shape, generator=noise)
            if name.endswith("out.bias") and len(weight) == 255:  # keep predictions away from the outer bins
                weight -= (torch.arange(255) - 127).abs() / 2
    return agent


def make_window(config, actions=DISCRETE, seed=0):
    """Random records (1 + T, B). In row 0 an episode dies at record 2; in row 1 one times out at 3."""
    shape, network = (config.replay.batch_length + 1, config.replay.batch_size), config.network
    size, generator = config.env.image_size, torch.Generator().manual_seed(seed)
    action = 0.8 * torch.randn(*shape, actions.size, generator=generator)
    if actions.discrete:
        action = torch.nn.functional.one_hot(action.argmax(-1), actions.size).float()
    window = {
        "image": torch.randint(256, (*shape, size, size, 3), generator=generator, dtype=torch.uint8),
        "action": action,
        "reward": torch.randn(shape, generator=generator),
        "deter": torch.randn(*shape, network.deter, generator=generator).tanh().bfloat16(),
        "stoch": torch.randint(network.classes, (*shape, network.latents), generator=generator).byte(),
    } | {flag: torch.zeros(shape, dtype=torch.bool) for flag in ("is_first", "is_last", "is_terminal")}
    window["is_terminal"][2, 0] = window["is_last"][2, 0] = window["is_first"][3, 0] = True
    window["is_last"][3, 1] = window["is_first"][4, 1] = True
    return window


def seeded(seed=0, device="cpu"):
    return torch.Generator(device).manual_seed(seed)


def losses(agent, window):
    generator = seeded(device=window["image"].device)
    seen = agent.observe(window, generator)
    return seen, *agent.losses(seen, generator)


def reached(network, loss, part=lambda name: name.split(".")[0]):
    """The parts whose weights get a gradient that is not exactly zero."""
    weights = {name: w for name, w in network.named_parameters() if w.requires_grad}
    gradients = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True, retain_graph=True)
    return {part(name) for name, gradient in zip(weights, gradients) if gradient.any()}


def relative_error(ours, reference):
    ours, reference = ours.detach().double(), reference.detach().double()
    return ((ours - reference).norm() / reference.norm().clamp(min=1e-30)).item()


class Cue(gym.Env):
    """Each frame lights the top or the bottom half, and the reward is for naming that half.

    In 8 steps chance earns 4, always naming the likelier half 5.6, and the optimum 8. A continuous
    action names a half by its sign.
    """

    def __init__(self, discrete=True):
        self.observation_space = gym.spaces.Box(0, 255, (16, 16, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(2) if discrete else gym.spaces.Box(-1, 1, (1,))

    def show(self):
        self.cues.append(int(self.np_random.random() < 0.7))
        image = np.zeros((16, 16, 3), np.uint8)
        image[8 * self.cues[-1] : 8 * self.cues[-1] + 8] = 255
        return image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cues = []
        return self.show(), {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action, self.action_space.dtype))
        reward = float((np.sum(action) > 0) == self.cues[-1])
        return self.show(), reward, False, len(self.cues) == 9, {}
