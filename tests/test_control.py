"""The control tasks against stock dm_control, and what stands behind the body."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from helpers import tiny
from scipy.ndimage import binary_dilation, binary_erosion
from test_training import assert_same_run

import undistracted
from undistracted.config import Videos
from undistracted.envs import rendering
from undistracted.envs.backgrounds import Backdrop
from undistracted.envs.tasks import TASKS
from undistracted.envs.videos import clip_paths, prepare
from undistracted.schema import UserError
from undistracted.training.loop import train

pytestmark = pytest.mark.usefixtures("renderer")

# The percentage of an 84x84 frame that the body covers at a reset, measured independently with OSMesa.
BODY = {
    "cheetah_run": 4.2,
    "walker_walk": 7.3,
    "cartpole_swingup": 3.9,
    "reacher_easy": 8.1,
    "pendulum_swingup": 1.1,
    "cup_catch": 1.2,
}
FEW = {"clips": 4}
RENDERED = """
import gymnasium, mujoco

class Rendered(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 255, (8, 8, 3), "uint8"), gymnasium.spaces.Discrete(2)

    def reset(self, **options):
        mujoco.GLContext(8, 8).make_current()
        return self.observation_space.sample(), {}

gymnasium.register("Rendered-v0", Rendered)
"""


def rollout(task, background, steps=6, **options):
    with undistracted.make_env(task, background, seed=3, videos=FEW, **options) as env:
        actions = np.random.default_rng(0).uniform(-1, 1, (steps, *env.action_space.shape))
        image, info = env.reset()
        frames = [(image, 0.0, info, env.simulation.physics.get_state())]
        for action in actions:
            image, reward, _, _, info = env.step(action)
            frames.append((image, reward, info, env.simulation.physics.get_state()))
    return actions, *zip(*frames)


@pytest.mark.parametrize("task", BODY)
def test_every_background_has_stock_physics_and_rewards(task):
    from dm_control import suite

    actions, images, rewards, _, states = rollout(task, "standard")
    stock = suite.load(*TASKS[task].id.split("/"), task_kwargs={"random": 3})
    stock.reset()
    repeat = 2 if task == "walker_walk" else 4
    assert list(rewards[1:]) == [sum(stock.step(action).reward for _ in range(repeat)) for action in actions]
    assert np.array_equal(states[-1], stock.physics.get_state())
    assert np.array_equal(images[-1], stock.physics.render(84, 84, camera_id=0))
    stock.physics.free()
    for background in ("natural", "random"):
        _, _, other_rewards, _, other_states = rollout(task, background)
        assert other_rewards == rewards
        assert np.array_equal(other_states, states)


@pytest.mark.parametrize("task", BODY)
def test_the_video_fills_exactly_what_is_not_the_body(task):
    runs = {split: rollout(task, "natural", split=split) for split in ("train", "test")}
    for split, (_, images, _, infos, _) in runs.items():
        clip = np.load(clip_paths(prepare(Videos(**FEW), 84), split)[infos[0]["clip"]])
        for t, (image, info) in enumerate(zip(images, infos)):
            video = clip[(infos[0]["frame"] + t) % len(clip)]
            assert np.array_equal(image[~info["mask"]], video[~info["mask"]])
        assert 100 * infos[0]["mask"].mean() == pytest.approx(BODY[task], rel=0.3)
    for first, second, info in zip(runs["train"][1], runs["test"][1], runs["test"][3]):
        assert np.array_equal(first[info["mask"]], second[info["mask"]])
        assert not np.array_equal(first, second)


@pytest.mark.parametrize("task", BODY)
def test_stock_frames_behind_a_video_are_dm_controls_and_coarse_ones_are_close(task):
    from dm_control import suite

    actions, images, rewards, infos, _ = rollout(task, "natural")
    stock = suite.load(*TASKS[task].id.split("/"), task_kwargs={"random": 3})
    stock.physics.named.model.geom_rgba[
        "ground" if task in ("cheetah_run", "reacher_easy", "cup_catch") else "floor"
    ] = 0
    stock.reset()
    for action in actions.repeat(TASKS[task].action_repeat, 0):
        stock.step(action)
    mask = stock.physics.render(84, 84, camera_id=0, segmentation=True)[..., 0] >= 0
    body = stock.physics.render(84, 84, camera_id=0, render_flag_overrides={"shadow": False})
    stock.physics.free()
    assert np.array_equal(infos[-1]["mask"], mask)
    assert np.array_equal(images[-1][mask], body[mask])

    _, images, _, infos, _ = rollout(task, "natural", effects=False)  # the sky tints the body's outline
    _, coarse, coarse_rewards, coarse_infos, _ = rollout(task, "natural", effects=False, meshes="coarse")
    own = coarse_infos[-1]["mask"]
    assert coarse_rewards == rewards
    assert np.array_equal(coarse[-1][~own], infos[-1]["video"][~own])
    assert (binary_erosion(mask) <= own).all()
    assert (own > binary_dilation(mask, np.ones((3, 3)))).sum() <= 3  # cup_catch's string is thinner than a pixel
    assert (own & mask).sum() > 0.7 * mask.sum()
    assert np.abs(coarse[-1].astype(int) - images[-1])[own & mask].mean() < 20


def test_environments_that_share_a_renderer_draw_what_they_would_alone():
    alone = rollout("reacher_easy", "natural")[1][0]  # its target is part of the model, and moves at each reset
    first, second = (undistracted.make_env("reacher_easy", "natural", seed, videos=FEW) for seed in (3, 4))
    assert first.scene is second.scene
    assert not np.array_equal(second.reset()[0], alone)
    second.close()
    with first:
        assert np.array_equal(first.reset()[0], alone)


def test_an_episode_is_a_thousand_steps_and_ends_by_truncation():
    from dm_control import suite

    stock, total = suite.load("cartpole", "swingup", task_kwargs={"random": 7}), 0
    stock.reset()
    with undistracted.make_env("cartpole_swingup", image_size=16, action_repeat=300) as env:
        env.reset(seed=7)
        steps = [env.step(np.array([0.5])) for _ in range(4)]
    for _ in range(1000):
        total += stock.step([0.5]).reward
    assert [(s[4]["env_steps"], s[2], s[3]) for s in steps] == [(300, False, False)] * 3 + [(100, False, True)]
    assert sum(s[1] for s in steps) == pytest.approx(total)


def test_follows_the_gymnasium_api():
    with undistracted.make_env("reacher_easy", "random", videos=FEW, image_size=16) as env:
        check_env(env, skip_render_check=True)


def test_the_orders_of_frames(tmp_path):
    for i in range(3):
        np.save(tmp_path / f"{i}.npy", 10 * i + np.arange(5))

    def shown(order, seed=0):
        backdrop = Backdrop(sorted(tmp_path.iterdir()), order)
        return np.array([backdrop.reset(np.random.default_rng(seed)), *(backdrop.step() for _ in range(200))])

    assert set(np.diff(shown("forward"))) == {1, -4}
    assert (len(set(shown("clip"))), len(set(np.diff(shown("clip"))))) == (5, 9)
    assert len(set(shown("pool"))) == 15
    assert len({shown("forward", seed)[0] for seed in range(150)}) == 15


@pytest.mark.parametrize("method", ["depre", "dreamer_cdp"])
def test_a_run_with_videos_resumes_in_the_middle_of_an_episode(method, tmp_path):
    settings = {"task": "cartpole_swingup", "background": "natural", "videos": FEW, "log_every": 1000}
    settings |= {"env__action_repeat": 40, "evaluation": {"every": 1500, "episodes": 1}}
    for folder, steps in (("whole", 3200), ("parts", 2500), ("parts", 3200)):
        run = train(tiny(method, env_steps=steps, **settings), tmp_path / folder)
    assert_same_run(tmp_path / "whole", tmp_path / "parts")
    assert [line["split"] for line in run.evaluations] == ["test", "train"] * 2
    assert run.info["updates"] > 0


def test_a_prediction_is_drawn_without_the_frame_that_it_predicts(tmp_path):
    config = tiny("depre", background="natural", videos=FEW, env_steps=1200, env__action_repeat=40)
    run = undistracted.load_run(train(config, tmp_path).folder)
    episode = run.play()
    assert run.diagnose([episode]).keys() >= {"effective_rank", "same_episode/nce_accuracy", "error_on_body"}
    records = {key: torch.tensor(x)[:, None] for key, x in episode.records.items()}
    before = run.agent.reconstruct(records, None)
    records["image"][10] = 0
    first_change = {
        kind: int((x != before[kind]).flatten(1).any(1).nonzero()[0])
        for kind, x in run.agent.reconstruct(records, None).items()
    }
    assert first_change == {"reconstruction": 10, "prediction": 11}


def test_renders_with_nothing_set_and_without_torch():
    code = "import sys, undistracted as u; u.make_env('cup_catch').reset(); assert 'torch' not in sys.modules"
    environment = {key: x for key, x in os.environ.items() if key not in ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY")}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="triton is for Linux")
@pytest.mark.parametrize("task", ["cup_catch", "rendered:Rendered-v0"])
def test_triton_can_be_imported_after_a_task_has_rendered(task, tmp_path):
    (tmp_path / "rendered.py").write_text(RENDERED)
    code = f"import undistracted; undistracted.make_env({task!r}).reset(); import triton"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere MuJoCo's default works")
def test_the_choice_of_renderer(monkeypatch):
    def chosen(given, works):
        monkeypatch.setenv("MUJOCO_GL", given)
        monkeypatch.setattr(rendering, "PROBE", f"import os; assert os.environ['MUJOCO_GL'] in {works}")
        rendering.choose_renderer()
        return os.environ["MUJOCO_GL"]

    assert [chosen("glfw", []), chosen("", ["egl", "osmesa"]), chosen("", ["osmesa"])] == ["glfw", "egl", "osmesa"]
    with pytest.raises(UserError, match="apt-get install libegl1"):
        chosen("", [])


@pytest.mark.skipif(sys.platform != "linux", reason="EGL is used only on Linux")
def test_egl_follows_the_training_gpu_unless_the_user_has_chosen(monkeypatch):
    def chosen(cuda_index):
        rendering.render_on_gpu(cuda_index)
        return os.environ.get("MUJOCO_EGL_DEVICE_ID")

    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(rendering, "LIST_DEVICES", "print(-1, 1, 0)")
    assert [chosen(2), chosen(0), chosen(1)] == [None, "2", "2"]


def test_the_cheetah_loads_without_a_warning(caplog):
    undistracted.make_env("cheetah_run", image_size=24).close()
    assert [record.getMessage() for record in caplog.records if record.levelname == "WARNING"] == []
