"""Other people's Gymnasium environments as tasks."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from helpers import Cue, tiny

import undistracted
from undistracted.cli import main
from undistracted.envs import gymnasium_task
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
        ("Buttons-v0", "actions must be"),
        ("Boxd-v0", "Did you mean: `Boxed`"),
        ("Offset-v0", "needs continuous actions"),
    ],
)
def test_what_does_not_fit_is_refused(task, message, tmp_path):
    with pytest.raises(UserError, match=message):
        train(tiny("sac", task=task), tmp_path)


PICTURE = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
BYTES, VECTOR = Box(0, 255, PICTURE.shape, np.uint8), Box(-1, 1, (4,))


class Habits(gym.Env):
    """Always shows one observation, for ever. Its reward is the action, or else the given one from step 3 on."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}

    def __init__(self, space=BYTES, shown=PICTURE, actions=None, reward=None, render_mode=None):
        self.observation_space, self.action_space = space, actions or Discrete(2)
        self.shown, self.reward, self.render_mode = shown, reward, render_mode

    def reset(self, *, seed=None, options=None):
        self.taken = []
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.taken.append(action)
        return self.shown, 1.0 if self.reward is None or len(self.taken) < 3 else self.reward, False, False, {}

    def render(self):
        return PICTURE


class OldApi(Habits):
    def reset(self):
        return self.shown


def registered(env=Habits, **habits):
    gym.register(name := f"Habit{len(gym.registry)}-v0", env, kwargs=habits)
    return name


@pytest.mark.parametrize(
    ("space", "shown"),
    [
        (Dict({"image": BYTES}), {"image": PICTURE}),
        (Box(0, 255, (3, 16, 16), np.uint8), PICTURE.transpose(2, 0, 1)),
        (Box(0, 255, (16, 16, 4), np.uint8), np.dstack([PICTURE, np.full((16, 16), 255, np.uint8)])),
        (Box(0, 1, PICTURE.shape), PICTURE / 255),
        (Box(0, 255, PICTURE.shape), PICTURE.astype(np.float32)),
        (BYTES, PICTURE.astype(float)),
        (BYTES, PICTURE.astype(int)),
        (VECTOR, np.zeros(4, np.float32)),
    ],
)
def test_every_habit_gives_the_same_picture(space, shown, capsys):
    env = undistracted.make_env(registered(space=space, shown=shown, reward=np.array([2.0])), image_size=16)
    assert np.array_equal(env.reset()[0], PICTURE)
    assert [env.step(np.array(0))[1] for _ in range(3)] == [1, 1, 2]
    assert ("the agent sees" in capsys.readouterr().err.lower()) == (space is VECTOR or space.shape == (16, 16, 4))


def test_each_combination_of_several_choices_is_one_action():
    env = undistracted.make_env(registered(actions=MultiDiscrete([3, 2], start=[1, 0])))
    env.reset()
    for action in range(env.action_space.n):
        env.step(np.array(action))
    assert np.array(env.unwrapped.taken).tolist() == [[i, j] for i in (1, 2, 3) for j in (0, 1)]


@pytest.mark.parametrize(
    ("habits", "message"),
    [
        ({"space": Dict({"image": BYTES, "state": VECTOR})}, "observes image, state.*FilterObservation"),
        ({"space": Box(0, 255, (4, 16, 16), np.uint8)}, "stack of frames"),
        ({"space": Box(-1, 1, PICTURE.shape)}, "RescaleObservation"),
        ({"shown": PICTURE / 255}, "says 0 to 255, and the pixels at step 0 run from 0 to 1"),
        ({"actions": MultiDiscrete([9] * 9)}, "TransformAction"),
        ({"reward": np.nan}, "reward at step 3 of an episode is nan"),
        ({"env": OldApi}, "old Gym"),
    ],
)
def test_an_environments_fault_is_named(habits, message, tmp_path):
    with pytest.raises(UserError, match=message):
        train(tiny(task=registered(**habits), env_steps=20), tmp_path)


def test_an_endless_episode_is_cut_outside_training(tmp_path):
    config = tiny(task=registered(), env_steps=20, evaluation={"every": 20, "episodes": 1, "max_decisions": 50})
    run = undistracted.load_run(train(config, tmp_path).folder)
    assert (run.evaluations[0]["returns"], run.evaluate(1), run.play().stats["length"]) == ([50], [50], 50)


def test_a_module_in_the_projects_folder_trains_and_is_gathered_until_it_changes(tmp_path):
    (tmp_path / "my_env.py").write_text("import gymnasium, helpers\ngymnasium.register('Mine-v0', helpers.Cue)")
    command = Path(sys.executable).with_name("undistracted")  # which, unlike `python -m`, does not look in its folder

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
        return subprocess.run([command, *words], cwd=tmp_path, env=environment, capture_output=True, text=True).stderr

    settings = ["method=random", "task=my_env:Mine-v0", "env_steps=16", "out=runs", "-m", "seed=0,1"]
    assert "error" not in run("train", *settings)
    runs = sorted((tmp_path / "runs").iterdir())
    assert [undistracted.load_run(x).config.seed for x in runs] == [0, 1]
    assert "error" not in run("gather", runs[0], "--into", "study", "--episodes", "1")
    (tmp_path / "my_env.py").write_text("open('executed', 'w')")
    assert "my_env changed since this run" in run("evaluate", runs[1])
    assert not (tmp_path / "executed").exists()


def test_a_run_of_a_sweep_that_fails_stops_no_other(tmp_path, monkeypatch, capsys):
    def diverging(config, folder):
        if config.seed == 0:
            raise UserError("it diverged")
        return train(config, folder, Cue)

    monkeypatch.setattr("undistracted.training.loop.train", diverging)
    with pytest.raises(SystemExit, match="error: crafter.*-0 failed"):
        main(["train", "-m", "method=random", "env_steps=16", "env.image_size=16", "seed=0,1", f"out={tmp_path}"])
    assert "it diverged" in capsys.readouterr().err
    assert [undistracted.load_run(x).config.seed for x in tmp_path.iterdir()] == [1]


def test_atari_ids_and_mujoco_tasks_get_what_they_need(monkeypatch):
    calls = []
    monkeypatch.setattr(gymnasium_task, "import_module", calls.append)
    monkeypatch.setattr(gymnasium_task, "choose_renderer", lambda: calls.append("renderer"))
    monkeypatch.setattr(gym, "make", lambda *_, **__: Habits())
    for name in ("ALE/Pong-v5", "HalfCheetah-v5"):
        undistracted.make_env(name)
    assert calls == ["ale_py", "renderer"]
