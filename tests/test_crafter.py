import hashlib
import subprocess
import sys

import crafter
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

from undistracted import make_env
from undistracted.envs.crafter import Crafter, DeterministicGame, FastGame


@pytest.fixture(autouse=True)
def the_papers_pillow(monkeypatch):
    """The stock game fades its night with `Image.blend`, which truncated until Pillow 13.1 and now rounds."""

    def blend(first, second, alpha):
        first, second = np.asarray(first, np.float32), np.asarray(second, np.float32)
        return Image.fromarray((first + np.float32(alpha) * (second - first)).astype(np.uint8))

    monkeypatch.setattr(Image, "blend", blend)


def test_follows_the_gymnasium_api():
    check_env(make_env("crafter"), skip_render_check=True)


def test_first_frame_is_the_stock_games(monkeypatch):
    frame, _ = make_env("crafter", seed=0).reset()
    assert hashlib.sha256(frame.tobytes()).hexdigest().startswith("7ea6d5809711316c")
    assert np.array_equal(frame, crafter.Env(seed=0).reset())
    monkeypatch.undo()
    assert np.abs(frame.astype(int) - crafter.Env(seed=0).reset()).max() <= 1


def compare_games(seed, steps, size=64):
    """Play both games with the same actions; return what the play covered."""
    reference, fast = DeterministicGame(seed=seed, size=size), FastGame(seed=seed, size=size)
    rng, done, seen = np.random.default_rng(seed), True, set()
    for _ in range(steps):
        if done:
            assert np.array_equal(reference.reset(), fast.reset())
            assert np.array_equal(reference._world._mat_map, fast._world._mat_map)
            heading = rng.integers(1, 5)
        if reference._episode % 2:  # an equipped, well-fed traveller lives through nights and goes far
            for game in (reference, fast):
                game._player.inventory.update(wood=3, stone=3, wood_pickaxe=1, stone_pickaxe=1, food=9, drink=9)
                game._player.health = 9 if game._step < 400 else game._player.health
        action = rng.choice([heading, 5, rng.integers(17)], p=[0.35, 0.15, 0.5])
        frame, reward, done, info = reference.step(action)
        ours = fast.step(action)
        assert np.array_equal(frame, ours[0])
        assert (reward, done, info["achievements"]) == (ours[1], ours[2], ours[3]["achievements"])
        night = reference._world.daylight < 0.5
        seen.add(("night" if night else "day", "asleep" if reference._player.sleeping else "awake"))
    return seen


@pytest.mark.parametrize(("seed", "size"), [(0, 64), (1, 96)])
def test_fast_game_equals_the_reference(seed, size):
    assert len(compare_games(seed, 1500, size)) == 4


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3, 4])
def test_fast_game_equals_the_reference_at_length(seed):
    assert len(compare_games(seed, 20_000)) == 4


PLAY = """
import hashlib, sys, numpy as np, undistracted
litter = [object() for _ in range(int(sys.argv[1]))]  # moves the creatures in memory
env, digest = undistracted.make_env("crafter", seed=3), hashlib.sha256()
env.reset()
for action in np.random.default_rng(0).integers(17, size=300):
    env.game._player.health = 9
    digest.update(env.step(action)[0].tobytes())
    if litter:
        env.render()
print(digest.hexdigest(), "torch" in sys.modules)
"""


def test_two_processes_agree_through_a_night_and_import_no_torch():
    first, second = (subprocess.check_output([sys.executable, "-c", PLAY, n]) for n in ("0", "100003"))
    assert first == second
    assert first.split()[1] == b"False"


def test_time_limit_truncates_and_death_terminates():
    env = Crafter(time_limit=3)
    env.reset()
    assert [env.step(0)[2:4] for _ in range(3)] == [(False, False), (False, False), (False, True)]
    env.reset()
    env.game._player.health = 0
    _, reward, terminated, truncated, info = env.step(0)
    assert (reward, terminated, truncated) == (-0.9, True, False)
    assert len(info["stats"]) == 22


def test_each_reset_is_a_new_world_unless_seeded():
    env = make_env("crafter")
    first, second, again = env.reset(seed=5)[0], env.reset()[0], env.reset(seed=5)[0]
    assert np.array_equal(first, again)
    assert not np.array_equal(first, second)
