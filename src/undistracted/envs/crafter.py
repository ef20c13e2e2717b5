"""Crafter behind the Gymnasium API, deterministic under a seed."""

from typing import Any

import crafter
import gymnasium as gym
import numpy as np

from undistracted.config import Env
from undistracted.envs.crafter_drawing import Painter
from undistracted.envs.crafter_terrain import generate
from undistracted.envs.tasks import Task
from undistracted.schema import UserError


class DeterministicGame(crafter.Env):
    """The stock game, except that the creature to despawn is drawn from an ordered list.

    The stock game draws it from a set ordered by memory address. The draw stays uniform.
    """

    def _balance_chunk(self, chunk: Any, objs: Any) -> None:
        super()._balance_chunk(chunk, sorted(objs, key=lambda obj: obj.pos.tolist()))


class _Player(crafter.objects.Player):
    def distance(self, target: Any) -> int:
        # Asked of every creature at every step, where NumPy's overhead outweighs the arithmetic.
        (x, y), (u, v) = self.pos.tolist(), getattr(target, "pos", target).tolist()
        return abs(x - u) + abs(y - v)


class FastGame(DeterministicGame):
    """The same frames, rewards and random draws, with faster terrain and drawing."""

    def __init__(self, **options: Any):
        super().__init__(**options)
        self._painter = Painter(self._world, self._textures, self._item_view, int(self._size[0]))
        self._view = (9, 9)  # as it was, but not an array: it is read for every creature
        self._sem_view = lambda: None  # the semantic map is never read

    def reset(self) -> np.ndarray:
        self._episode += 1
        self._step = 0
        self._unlocked: set[str] = set()
        self._world.reset(seed=hash((self._seed, self._episode)) % (2**31 - 1))
        self._update_time()
        self._player = _Player(self._world, np.array(self._world.area) // 2)
        self._last_health = self._player.health
        self._world.add(self._player)
        generate(self._world, self._player)
        return self._obs()

    def _obs(self) -> np.ndarray:
        return self._painter.paint(self._player)


class Crafter(gym.Env):
    """Death terminates an episode; the time limit truncates it."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}
    render_mode = "rgb_array"

    def __init__(self, seed: int = 0, image_size: int = 64, time_limit: int = 10_000):
        self.game = FastGame(seed=int(seed), size=image_size, length=time_limit)
        self.observation_space = gym.spaces.Box(0, 255, (image_size, image_size, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(len(crafter.constants.actions), seed=seed)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        if seed is not None:
            self.game._seed, self.game._episode = int(seed), 0
        self._frame = self.game.reset()
        return self._frame, {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self._frame, reward, done, info = self.game.step(int(action))
        dead = info["discount"] == 0
        extras = {"inventory": info["inventory"], "achievements": info["achievements"]}
        if done:
            extras["stats"] = {f"achievement_{name}": n for name, n in info["achievements"].items()}
        return self._frame, reward, dead, bool(done) and not dead, extras

    def render(self) -> Any:
        """The last observation. Drawing again at night would consume the world's random numbers."""
        return self._frame.copy()


def make(task: Task, settings: Env, seed: int) -> Crafter:
    if settings.image_size < 32 or settings.action_repeat != 1:
        raise UserError("Crafter needs an env.image_size of at least 32, and no action repeat")
    return Crafter(seed, settings.image_size)
