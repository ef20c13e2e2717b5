"""Every domain of the suite, and colours and a camera that wander."""

import numpy as np
import pytest

from undistracted import make_env
from undistracted.envs.distractions import CameraJitter
from undistracted.envs.tasks import TASKS

pytestmark = pytest.mark.usefixtures("renderer")
SMALL = {"videos": {"clips": 2}, "image_size": 32, "meshes": "coarse"}


def test_the_tasks_are_dm_controls():
    from dm_control import suite

    listed = {tuple(task.id.split("/")) for task in TASKS.values() if task.suite == "control"}
    assert listed == {(domain, name) for domain, name in suite.ALL_TASKS if domain != "lqr"}


@pytest.mark.parametrize("task", {x.id.split("/")[0]: name for name, x in TASKS.items() if x.has_backgrounds}.values())
def test_each_domain_shows_its_body_and_mostly_video(task):
    with make_env(task, "natural", **SMALL) as env:
        env.reset()
        info = env.step(np.ones(env.action_space.shape))[-1]
        assert 0 < info["mask"].mean() < 0.35
        assert env.simulation.physics.data.ctrl == pytest.approx(env.simulation.action_spec().maximum)


def rollout(**jitters):
    with make_env("walker_run", "natural", **SMALL | jitters) as env:
        env.reset(seed=3)
        steps = [env.step(action) for action in np.random.default_rng(0).uniform(-1, 1, (10, 6))]
    frames = {"image": [step[0] for step in steps]} | {key: [x[-1][key] for x in steps] for key in steps[0][-1]}
    return {key: np.array(x) for key, x in frames.items()}


def test_jitters_change_the_picture_and_neither_the_trajectory_nor_each_other():
    plain, colour, camera = rollout(), rollout(colour_jitter=0.3), rollout(camera_jitter=0.3)
    both = rollout(colour_jitter=0.3, camera_jitter=0.3)
    for other in (colour, camera, both):
        assert all(np.array_equal(plain[key], other[key]) for key in ("state", "video"))
        assert not np.array_equal(plain["image"], other["image"])
    assert np.array_equal(plain["mask"], colour["mask"]) and np.array_equal(camera["mask"], both["mask"])
    assert not np.array_equal(plain["mask"], camera["mask"])
    assert np.array_equal(plain["image"], rollout()["image"])  # an environment's colours are its own
    assert np.abs(plain["image"].astype(int) - rollout(camera_jitter=1e-9)["image"]).mean() < 0.1


def test_colours_drift_within_their_range():
    with make_env("cartpole_swingup", colour_jitter=0.1, **SMALL) as env:
        own = (colours := env.simulation.physics.model.mat_rgba).copy()
        env.reset()
        first = colours.copy()
        env.step(np.zeros(1))
        assert 0 < np.abs(colours - first).max() < 0.02 < np.abs(colours - own).max() <= 0.1 + 1e-6


def test_the_camera_keeps_its_focus_stays_in_range_and_never_sinks():
    jitter, position, forward, up = CameraJitter(0.5), *np.array([[0, -4.0, 1], [0, 1, 0], [0, 0, 1]])
    jitter.reset(np.random.default_rng(0))
    views = []
    for _ in range(3000):
        jitter.step()
        views.append(jitter.moved(position, forward, up, np.array([0, 0, 1.0])))
    positions, forwards, ups = np.array(views).swapaxes(0, 1)
    distances = np.linalg.norm(positions - [0, 0, 1], axis=1)
    assert positions + distances[:, None] * forwards == pytest.approx(np.tile([0, 0, 1], (3000, 1)))
    assert (distances.min(), distances.max()) == pytest.approx((4 * 0.75, 4 * 1.75), abs=0.1)
    assert (forwards * ups).sum(1) == pytest.approx(0) and positions[:, 2].min() >= 1
    assert 0 < np.linalg.norm(np.diff(forwards, axis=0), axis=1).max() < 0.06
