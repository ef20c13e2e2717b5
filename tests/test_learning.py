"""Each learner must learn a pixel task with a known optimum, through the real loop."""

import functools

import numpy as np
import pytest
from helpers import PATHWISE, Cue, tiny

from undistracted.training.loop import train

SETTINGS = {
    "scale": "quick",
    "env_steps": 5000,
    "env__count": 4,
    "network": {"deter": 64, "hidden": 32, "units": 32, "latents": 8, "classes": 4, "depth": 4, "vision": "light"},
    "network__reward_from": "state",
    "losses": {"rew": 30, "dyn": 1},
    "replay": {"batch_size": 16, "batch_length": 8, "train_ratio": 24},
    "behavior": {"horizon": 3, "start_steps": 0, "discount": 0.5, "reward_scale": 1, "entropy": 0.1},
    "optimizer": {"warmup_updates": 20},
    "optimizer__rates__heads": 5e-3,
    "optimizer__rates__actor": 2e-3,
    "runtime__threads": 1,
}
SOON = {"env_steps": 2400}  # about twice what DreamerV3 and the small Crafter model need
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("method", "discrete"),
    [
        ("dreamer_v3", False),
        slow("dreamer_cdp", True),
        slow("dreamer_cdp", False),
        slow("dreamer_v3", True),
        slow("cdp_curious", True),
        slow("mudreamer", True),
        slow("r2dreamer", True),
        slow("dreamer_pro", True),
    ],
)
def test_learns_to_name_the_cue(method, discrete, tmp_path):
    own = {"dreamer_v3": SOON, "dreamer_pro": {"objectives__prototypes": {"count": 16, "freeze_updates": 50}}}
    run = train(tiny(method, **SETTINGS | own.get(method, {})), tmp_path, lambda: Cue(discrete))
    assert np.mean([episode["reward"] for episode in run.episodes[-40:]]) > 7


def test_the_small_crafter_model_learns_to_name_the_cue(tmp_path):
    small = {"network__vision": "tiles", "network__reward_from": "deter"}
    run = train(tiny("dreamer_cdp", **SETTINGS | SOON | small), tmp_path, Cue)
    assert np.mean([episode["reward"] for episode in run.episodes[-40:]]) > 7


SAC_SETTINGS = {
    "env_steps": 1500,
    "replay__batch_size": 32,
    "sac": {"channels": 8, "strides": [2, 2], "latent": 16, "units": 32, "random_decisions": 100, "shift": 1},
    "sac__discount": 0.5,
    "sac__rate": 2e-3,
    "sac__auxiliary_rate": 1e-3,
    "sac__updates_per_decision": 0.5,
    "runtime__threads": 1,
}


@pytest.mark.parametrize("method", ["sac", "depre", slow("dbc"), slow("spr")])
def test_sac_learns_to_name_the_cue(method, tmp_path):
    run = train(tiny(method, **SAC_SETTINGS), tmp_path, lambda: Cue(discrete=False))
    assert np.mean([episode["reward"] for episode in run.episodes[-40:]]) > 7
    assert run.episodes[0]["reward"] < 8


PATHWISE_SETTINGS = {
    "env_steps": 3000,
    "replay__batch_size": 16,
    "world": {"deter": 32, "hidden": 32, "stoch": 8, "classes": 4, "depth": 4, "units": 32, "reward_layers": 1},
    "pathwise": {"units": 32, "actor_layers": 2, "critic_layers": 1, "discount": 0.5, "random_steps": 400},
    "pathwise__first_updates": 200,
    "pathwise__model_rate": 3e-3,
    "pathwise__actor_rate": 3e-4,
    "pathwise__critic_rate": 1e-3,
    "runtime__threads": 1,
}


@pytest.mark.parametrize("method", [PATHWISE[0], *map(slow, PATHWISE[1:])])
def test_pathwise_learns_to_name_the_cue(method, tmp_path):
    # TPC blurs what it cannot predict, like this cue, unless the reward has the weight that it gets behind videos.
    own = {"tpc": {"world__reward": 1000}, "dreamer_v1": {"env_steps": 2000}}.get(method, {})
    run = train(tiny(method, **PATHWISE_SETTINGS | own), tmp_path, lambda: Cue(discrete=False))
    assert np.mean([episode["reward"] for episode in run.episodes[:40]]) < 5
    assert np.mean([episode["reward"] for episode in run.episodes[-40:]]) > 7


@pytest.mark.slow
@pytest.mark.parametrize("method", [*PATHWISE, "dbc", "spr"])
def test_a_baseline_trains_compiled_in_bfloat16_as_it_does_plainly(method, tmp_path):
    """The first line of metrics covers the burst of updates on the same random steps."""
    own = {"world__standardise": True} if method in PATHWISE else {"sac__catch_up": True, "sac__random_decisions": 30}
    own |= {"env_steps": 30, "log_every": 30, "runtime__precision": "bfloat16"}
    plain, fast = (
        train(tiny(method, **own, runtime__compile=x), tmp_path / str(x), lambda: Cue(False)) for x in (False, True)
    )
    assert plain.metrics[0]["updates"] >= 5
    assert fast.info["hardware"]["compiled"]
    losses = [{k: x for k, x in run.metrics[0].items() if k.startswith("loss/")} for run in (plain, fast)]
    assert losses[1] == pytest.approx(losses[0], rel=0.1, abs=0.05)


def test_random_play_earns_chance(tmp_path):
    run = train(tiny("random", **SETTINGS), tmp_path, Cue)
    assert np.mean([episode["reward"] for episode in run.episodes]) == pytest.approx(4, abs=0.3)
