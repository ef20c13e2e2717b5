"""A control task's model and its renderer, which environments share: setting them up costs as much as 500 frames."""

import copy
import logging
import os
import threading
from typing import Any, cast
from weakref import WeakValueDictionary

import mujoco
import numpy as np
from dm_control import suite
from OpenGL import GL

from undistracted.config import Env
from undistracted.envs.distractions import CameraJitter
from undistracted.envs.tasks import Task

FLAG = mujoco.mjtRndFlag
EFFECTS = [FLAG.mjRND_SHADOW, FLAG.mjRND_REFLECTION, FLAG.mjRND_SKYBOX]
SEGMENTATION = [FLAG.mjRND_SEGMENT, FLAG.mjRND_IDCOLOR]
GROUND = ("floor", "ground", "terrain", "background")  # the geoms that a video background hides
CAMERAS = {"quadruped": "y", "dog": "y-axis"}  # their first ones show the whole arena, or follow a ball
COARSE_SLICES, COARSE_STACKS = 8, 4  # of a capsule or a sphere; MuJoCo's are 28 and 16

# MuJoCo warns of this attribute of dm_control's cheetah at every load, and users can do nothing about it.
logging.getLogger("absl").addFilter(lambda record: "'settotalmass' is deprecated" not in record.getMessage())


class Scene:
    def __init__(self, task: Task, settings: Env, body_only: bool):
        domain, name = task.id.split("/")
        self._pristine, self._size = suite.load(domain, name), settings.image_size
        self._coarse, physics = settings.meshes == "coarse", self._pristine.physics
        visual = physics.model.vis
        visual.global_.offwidth = visual.global_.offheight = self._size
        if self._coarse:
            visual.quality.numslices, visual.quality.numstacks = COARSE_SLICES, COARSE_STACKS
            os.environ.setdefault("LP_NUM_THREADS", "0")  # handing so little work to Mesa's threads costs more than it
        hidden = [] if settings.effects else EFFECTS
        if body_only:
            # Invisible, the ground casts no shadow and leaves the mask; contacts are unchanged.
            physics.named.model.geom_rgba[[x for x in physics.named.model.geom_rgba.axes.row.names if x in GROUND]] = 0
            # Shadows then fall only on the body, and they are most of a frame's cost on a CPU. Sky would fill the
            # coarse mask.
            hidden = EFFECTS if self._coarse else hidden or [FLAG.mjRND_SHADOW]
        self._scene, self._options = mujoco.MjvScene(physics.model.ptr, 1000), mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False  # as dm_control has it
        self._scene.flags[np.array(hidden, int)] = False
        self._camera, self._frame = mujoco.MjvCamera(), mujoco.MjrRect(0, 0, self._size, self._size)
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._camera.fixedcamid = physics.model.name2id(CAMERAS[domain], "camera") if domain in CAMERAS else 0
        self._body_only, self._heights = body_only, physics.model.hfield_data.copy()

    def simulation(self) -> Any:
        """A dm_control environment of the caller's own."""
        return copy.deepcopy(self._pristine)

    def draw(self, physics: Any, jitter: CameraJitter | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """What the camera sees of such a simulation, and if it shows the body only, the body's mask."""
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            physics.model.ptr, physics.data.ptr, self._options, None, self._camera, everything, self._scene
        )
        if jitter:
            eyes = self._scene.camera  # a frame is drawn from between the two
            view = jitter.moved(
                (eyes[0].pos + eyes[1].pos) / 2, eyes[0].forward, eyes[0].up, physics.data.subtree_com[1]
            )
            for eye in eyes:
                eye.pos, eye.forward, eye.up = view
        contexts = self._pristine.physics.contexts
        with contexts.gl.make_current() as current:
            if len(self._heights) and not np.array_equal(self._heights, physics.model.hfield_data):  # a new terrain
                self._heights = physics.model.hfield_data.copy()
                current.call(mujoco.mjr_uploadHField, physics.model.ptr, contexts.mujoco.ptr, 0)
            return current.call(self._draw, contexts.mujoco.ptr)

    def _draw(self, context: Any) -> tuple[np.ndarray, np.ndarray | None]:
        image = self._render(context)
        if not self._body_only:
            return image, None
        return image, self._covered(context) if self._coarse else self._segmented(context)

    def _render(self, context: Any) -> np.ndarray:
        image = np.empty((self._size, self._size, 3), np.uint8)
        mujoco.mjr_render(self._frame, self._scene, context)
        mujoco.mjr_readPixels(image, None, self._frame, context)
        return image[::-1].copy()

    def _segmented(self, context: Any) -> np.ndarray:
        """A colour key would erase cartpole's blue rails, and keep the black sky."""
        self._scene.flags[np.array(SEGMENTATION, int)] = True
        labels = self._render(context)
        self._scene.flags[np.array(SEGMENTATION, int)] = False
        return (labels[..., 0] | labels[..., 1] | labels[..., 2]) > 0

    def _covered(self, context: Any) -> np.ndarray:
        """The pixels that are at least half body. Anti-aliasing has left that share in the frame's alpha channel."""
        pixels = np.empty((self._size, self._size, 4), np.uint8)
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, context.offFBO_r or context.offFBO)
        GL.glReadPixels(0, 0, self._size, self._size, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, cast(Any, pixels))
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, context.offFBO)
        return pixels[::-1, :, 3] > 100


_in_use = WeakValueDictionary[tuple, Scene]()


def shared_scene(task: Task, settings: Env, body_only: bool) -> Scene:
    """An OpenGL context belongs to one thread. It is freed with the last environment that uses it."""
    key = (task, settings, body_only, threading.get_native_id())
    scene = _in_use[key] = _in_use.get(key) or Scene(task, settings, body_only)
    return scene
