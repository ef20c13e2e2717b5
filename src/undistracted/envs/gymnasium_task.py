"""Any Gymnasium environment that can give pictures, as a task."""

import inspect
import math
import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from PIL import Image

from undistracted.config import PROJECT, Env
from undistracted.envs.rendering import choose_renderer, load_triton_first
from undistracted.envs.tasks import Task
from undistracted.schema import UserError

CHANNELS = (1, 3, 4)  # grey, RGB and RGBA
MAX_ACTIONS = 1024  # combinations of a MultiDiscrete's
WRAP = "Register it with gymnasium.wrappers.{} among its `additional_wrappers`"


def import_task(name: str) -> None:
    """Import what registers a Gymnasium id: the module that it names, which may be the project's, or Atari's."""
    if module := name.rpartition(":")[0] or "ale_py" * name.startswith("ALE/"):
        if (project := os.environ.get(PROJECT)) and project not in sys.path:
            sys.path.append(project)  # last, so that it hides no library
        import_module(module)


def _open(name: str) -> tuple[gym.Env, bool]:
    """The environment, and whether its pictures must come from `render`."""
    load_triton_first()  # it may render with OpenGL
    import_task(name)
    spec = gym.registry.get(name.rpartition(":")[2])
    if spec and "mujoco" in str(spec.entry_point):
        choose_renderer()
    env = gym.make(name, disable_env_checker=True)  # ours names the step
    if any(map(_is_image, _parts(env.observation_space).values())) or "rgb_array" not in env.metadata["render_modes"]:
        return env, False
    env.close()
    _say_once(f"{name} observes no picture, so the agent sees its rendering, and not its observations.")
    return gym.make(name, disable_env_checker=True, render_mode="rgb_array"), True


@cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)  # the caller may be printing JSON


def _parts(space: spaces.Space) -> dict[str | None, spaces.Space]:
    return dict(space.items()) if isinstance(space, spaces.Dict) else {None: space}


def _is_image(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) > 1 and sorted(space.shape)[-2] > max(CHANNELS)


class GymnasiumTask(gym.Wrapper):
    """Frames become square and RGB, continuous actions flat and in [-1, 1], and discrete ones one number from 0."""

    def __init__(self, task: Task, settings: Env, seed: int = 0):
        self.name, self.settings, self._first_seed, self._steps = task.id, settings, [seed], 0
        try:
            env, self._rendered = _open(task.id)
        except (gym.error.Error, ImportError) as error:
            raise self._fault(str(error)) from None
        super().__init__(env)
        taken = inspect.signature(env.unwrapped.reset).parameters
        if "seed" not in taken and all(x.kind != x.VAR_KEYWORD for x in taken.values()):
            raise self._fault("its reset() takes no seed, as in the old Gym. Wrap it in shimmy.GymV21CompatibilityV0")
        self._key, self._white = (None, 255.0) if self._rendered else self._picture_in(env.observation_space)
        if not self._rendered and (_parts(env.observation_space)[self._key].shape or ())[2:] == (4,):
            _say_once(f"{task.id} observes four channels. The agent sees the first three, as RGB.")
        self.observation_space = spaces.Box(0, 255, (settings.image_size, settings.image_size, 3), np.uint8)
        self.action_space = self._actions_for(env.action_space)
        self.action_space.seed(seed)

    def _fault(self, text: str) -> UserError:
        return UserError(f"task {self.name}: {text}")

    def _picture_in(self, space: spaces.Space) -> tuple[str | None, float]:
        """The picture's key in an observation, and the value of white."""
        if len(parts := _parts(space)) != 1:
            raise self._fault(
                f"it observes {', '.join(map(str, parts))}, and the agent would see only one picture. "
                f"{WRAP.format('FilterObservation')}, to choose that yourself"
            )
        ((key, box),) = parts.items()
        shape = box.shape or ()
        if not (_is_image(box) and (len(shape) == 2 or (len(shape) == 3 and {shape[0], shape[2]} & set(CHANNELS)))):
            raise self._fault(f"it renders no rgb_array, and observes no single grey, RGB or RGBA picture: {box}")
        if len(shape) == 3 and shape[0] == 4 and shape[2] not in CHANNELS:
            raise self._fault(f"{shape} may be a stack of frames. Remove the stacking: the agent has its own memory")
        assert isinstance(box, spaces.Box)
        if box.low.min() < 0 or not 0 < box.high.max() <= 255:
            raise self._fault(f"its pixels must lie in [0, 1] or [0, 255]: {box}. {WRAP.format('RescaleObservation')}")
        return key, 1.0 if box.high.max() <= 1 else 255.0

    def _actions_for(self, space: spaces.Space) -> spaces.Space:
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self._counts = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            if (count := math.prod(self._counts.ravel().tolist())) <= MAX_ACTIONS or not self._counts.ndim:
                return spaces.Discrete(count)
        if isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f":
            return spaces.Box(-1, 1, (space.low.size,))
        raise self._fault(
            f"actions must be Discrete, MultiDiscrete with at most {MAX_ACTIONS:,} combinations, or a bounded Box of "
            f"floats, not {space}. {WRAP.format('TransformAction')}"
        )

    def _their_action(self, action: Any) -> Any:
        space: Any = self.env.action_space
        if isinstance(space, spaces.Discrete):
            return int(action + space.start)
        if isinstance(space, spaces.MultiDiscrete):
            choices = np.reshape(np.unravel_index(action, self._counts.ravel()), self._counts.shape)
            return (choices + space.start).astype(space.dtype)
        scaled = space.low + (np.reshape(action, space.shape) + 1) / 2 * (space.high - space.low)
        return scaled.astype(space.dtype).clip(space.low, space.high)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        default, self._steps = self._first_seed.pop() if self._first_seed else None, 0
        return self._frame(self.env.reset(seed=default if seed is None else seed, options=options)[0]), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        rewards, action = list[float](), self._their_action(action)
        for _ in range(self.settings.action_repeat):
            observation, reward, terminated, truncated, _ = self.env.step(action)
            self._steps += 1
            if (number := np.asarray(reward, float)).size != 1 or not np.isfinite(number).all():
                raise self._fault(f"the reward at step {self._steps} of an episode is {reward}, not a finite number")
            rewards.append(number.item())
            if terminated or truncated:
                break
        return self._frame(observation), sum(rewards), bool(terminated), bool(truncated), {"env_steps": len(rewards)}

    def _frame(self, observation: Any) -> np.ndarray:
        image = np.asarray(
            self.env.render() if self._rendered else observation[self._key] if self._key else observation
        )
        if image.dtype != np.uint8 or self._white != 255:
            if not 0 <= image.min() <= image.max() <= self._white * 1.001:
                span = f"{image.min():g} to {image.max():g}, not 0 to {self._white:g}"
                raise self._fault(f"the pixels at step {self._steps} of an episode run from {span}")
            if self._white == 255 and image.dtype.kind == "f" and image.max() <= 1 and (image % 1).any():
                raise self._fault(f"its space says 0 to 255, and the pixels at step {self._steps} run from 0 to 1")
            image = (image * (255 / self._white)).round().astype(np.uint8)
        if image.ndim == 3 and image.shape[2] not in CHANNELS:
            image = image.transpose(1, 2, 0)
        picture = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image).convert("RGB")
        return np.array(picture.resize((self.settings.image_size,) * 2, Image.Resampling.BOX))


make = GymnasiumTask
