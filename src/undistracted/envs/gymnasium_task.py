"""Any Gymnasium environment with image observations, as a task."""

from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from undistracted.config import Env
from undistracted.envs.rendering import load_triton_first
from undistracted.envs.tasks import Task
from undistracted.schema import UserError


class GymnasiumTask(gym.Wrapper):
    """Frames become square and RGB, continuous actions flat and in [-1, 1], and discrete ones start at 0."""

    def __init__(self, name: str, settings: Env, seed: int = 0):
        load_triton_first()  # it may render with OpenGL
        try:
            super().__init__(gym.make(name))
        except (gym.error.Error, ImportError) as error:
            raise UserError(f"task {name}: {error}") from None
        self.settings, self._first_seed = settings, [seed]
        images, actions = self.env.observation_space, self.env.action_space
        shape = images.shape or ()
        if images.dtype != np.uint8 or len(shape) < 2 or shape[2:] not in ((), (1,), (3,)):
            raise UserError(f"task {name}: observations must be uint8 images (H, W), (H, W, 1) or (H, W, 3): {images}")
        self.observation_space = gym.spaces.Box(0, 255, (settings.image_size, settings.image_size, 3), np.uint8)
        if isinstance(actions, gym.spaces.Discrete):
            self.action_space = gym.spaces.Discrete(int(actions.n), seed=seed)
        elif isinstance(actions, gym.spaces.Box) and actions.is_bounded() and actions.low.dtype.kind == "f":
            self.action_space = gym.spaces.Box(-1, 1, (actions.low.size,), seed=seed)
        else:
            raise UserError(f"task {name}: actions must be Discrete, or a bounded Box of floats: {actions}")

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        default = self._first_seed.pop() if self._first_seed else None
        return self._frame(self.env.reset(seed=default if seed is None else seed, options=options)[0]), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        space: Any = self.env.action_space
        if isinstance(space, gym.spaces.Discrete):
            action = int(action + space.start)
        else:
            scaled = space.low + (np.reshape(action, space.shape) + 1) / 2 * (space.high - space.low)
            action = scaled.astype(space.dtype).clip(space.low, space.high)
        rewards = []
        for _ in range(self.settings.action_repeat):
            image, reward, terminated, truncated, _ = self.env.step(action)
            rewards.append(float(reward))
            if terminated or truncated:
                break
        return self._frame(image), sum(rewards), terminated, truncated, {"env_steps": len(rewards)}

    def _frame(self, image: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image).convert("RGB")
        return np.array(picture.resize((self.settings.image_size,) * 2, Image.Resampling.BOX))


def make(task: Task, settings: Env, seed: int) -> GymnasiumTask:
    return GymnasiumTask(task.id, settings, seed)
