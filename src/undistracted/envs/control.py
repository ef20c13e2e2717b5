"""Stock dm_control tasks from pixels, with their own scenery or a video behind the body."""

import sys
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np

from undistracted.config import Env
from undistracted.envs.backgrounds import Backdrop
from undistracted.envs.distractions import CameraJitter, ColourJitter
from undistracted.envs.rendering import choose_renderer
from undistracted.envs.tasks import Task
from undistracted.schema import UserError


class Control(gym.Env):
    """A step is one decision: it holds an action for `action_repeat` simulator steps and sums their rewards.

    Episodes end only by their time limit, which truncates. `info` holds the body's true `state`. With a video
    it also holds the body's `mask`, and the `clip`, `frame` and `video` picture behind it. The reset option
    `video_seed` changes the video alone.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}
    render_mode = "rgb_array"

    def __init__(self, task: Task, settings: Env, seed: int = 0, backdrop: Backdrop | None = None):
        if not find_spec("dm_control"):
            raise UserError(f"the control tasks need dm_control: {sys.executable} -m pip install --no-deps dm_control")
        choose_renderer()
        from undistracted.envs.scene import shared_scene

        self.settings, self.backdrop, size = settings, backdrop, settings.image_size
        self.scene = shared_scene(task, settings, body_only=backdrop is not None)
        self.simulation = self.scene.simulation()
        self.observation_space = gym.spaces.Box(0, 255, (size, size, 3), np.uint8)
        self.action_space = gym.spaces.Box(-1, 1, self.simulation.action_spec().shape, seed=seed)
        spec, colours = self.simulation.action_spec(), self.simulation.physics.model.mat_rgba[:, :3]
        self._centre, self._reach = (spec.maximum + spec.minimum) / 2, (spec.maximum - spec.minimum) / 2
        self.colours = ColourJitter(colours, settings.colour_jitter) if settings.colour_jitter else None
        self.camera = CameraJitter(settings.camera_jitter) if settings.camera_jitter else None
        self._seed(seed)

    def _seed(self, seed: int) -> None:
        # A stream for each, so that no distraction alters a trajectory or another. The first is stock dm_control's.
        self.simulation.task.random.seed(seed)
        self._video_rng = np.random.default_rng(seed)
        self._jitters = [(x, np.random.default_rng([seed, i])) for i, x in ((1, self.colours), (2, self.camera)) if x]

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        if seed is not None:
            self._seed(seed)
        if options and "video_seed" in options:
            self._video_rng = np.random.default_rng(options["video_seed"])
        step = self.simulation.reset()
        for jitter, rng in self._jitters:
            jitter.reset(rng)
        return self._observe(step, self.backdrop.reset(self._video_rng) if self.backdrop else None)

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        rewards = []
        for _ in range(self.settings.action_repeat):
            step = self.simulation.step(self._centre + self._reach * action)
            rewards.append(step.reward)
            if step.last():
                break
        for jitter, _ in self._jitters:
            jitter.step()
        image, info = self._observe(step, self.backdrop.step() if self.backdrop else None)
        return image, float(sum(rewards)), False, step.last(), info | {"env_steps": len(rewards)}

    def _observe(self, step: Any, video: np.ndarray | None) -> tuple[np.ndarray, dict[str, Any]]:
        self._image, mask = self.scene.draw(self.simulation.physics, self.camera)
        info: dict[str, Any] = {"state": np.concatenate([np.ravel(x) for x in step.observation.values()])}
        if video is None or mask is None or self.backdrop is None:
            return self._image, info
        self._image = np.where(mask[..., None], self._image, video)
        return self._image, info | {
            "mask": mask,
            "clip": self.backdrop.clip,
            "frame": self.backdrop.frame,
            "video": np.array(video),
        }

    def render(self) -> Any:
        return self._image.copy()

    def close(self) -> None:
        self.simulation.physics.free()
        vars(self).pop("scene", None)


make = Control
