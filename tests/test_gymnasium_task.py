"""Other people's Gymnasium environments as tasks."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import Cue, tiny

import undistracted
from undistracted.schema import UserError
from undistracted.training.loop import train


class Grey(gym.Env):
    """A wide grey image. The reward echoes the action, and the third step is fatal."""

    observation_space = gym.spaces.Box(0, 255, (10, 30, 1), np.uint8)

    def __init__(self, actions):
        self.action_space = actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.full((10, 30, 1), self.np_random.integers(256), np.uint8), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        return np.full((10, 30, 1), 7, np.uint8), float(np.sum(action)), self.steps == 3, False, {}


gym.register("Boxed-v0", Grey, kwargs={"actions": gym.spaces.Box(0, 10, (2, 1))})
gym.register("Offset-v0", Grey, kwargs={"actions": gym.spaces.Discrete(3, start=5)})
gym.register("Buttons-v0", Grey, kwargs={"actions": gym.spaces.MultiBinary(2)})
gym.register("tests/Cue-v0", Cue)


def test_frames_and_actions_are_adapted():
    env = undistracted.make_env("Boxed-v0", seed=4, image_size=16, action_repeat=2)
    assert np.array_equal(env.reset()[0], env.reset(seed=4)[0])
    first, second = env.step(np.array([-1, 0.5])), env.step(np.array([1, 1]))
    assert np.array_equal(first[0], np.full((16, 16, 3), 7))
    assert (first[1:], second[1:]) == ((15, False, False, {"env_steps": 2}), (20, True, False, {"env_steps": 1}))
    offset = undistracted.make_env("Offset-v0")
    offset.reset()
    assert offset.step(np.array(2))[1] == 7


@pytest.mark.parametrize(("method", "task"), [("dreamer_cdp", "tests/Cue-v0"), ("depre", "Boxed-v0")])
def test_trains_and_plays(method, task, tmp_path):
    run = undistracted.load_run(train(tiny(method, task=task, env_steps=80), tmp_path).folder)
    assert run.info["updates"] > 0
    assert run.play().stats["length"] == run.episodes[0]["length"]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("CartPole-v1", "must be uint8 images"),
        ("Buttons-v0", "actions must be"),
        ("Boxd-v0", "Did you mean: `Boxed`"),
        ("Offset-v0", "needs continuous actions"),
    ],
)
def test_what_does_not_fit_is_refused(task, message, tmp_path):
    with pytest.raises(UserError, match=message):
        train(tiny("sac", task=task), tmp_path)
