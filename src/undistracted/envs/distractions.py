"""Colours and a camera that wander, after the Distracting Control Suite (Stone et al., arXiv 2101.02722).

Both change only what is drawn. Each starts an episode anywhere in its range, and takes one step at each decision.
"""

import numpy as np
from scipy.spatial.transform import Rotation


class ColourJitter:
    """Each channel of each material is a Gaussian random walk, within `intensity` of its own value."""

    def __init__(self, colours: np.ndarray, intensity: float):
        self.colours, self.intensity = colours, intensity  # a view of the model's
        self.low, self.high = (np.clip(colours + sign * intensity, 0, 1) for sign in (-1, 1))

    def reset(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.colours[:] = rng.uniform(self.low, self.high)

    def step(self) -> None:
        drift = self.rng.normal(0, 0.03 * self.intensity, self.colours.shape)
        self.colours[:] = np.clip(self.colours + drift, self.low, self.high)


class CameraJitter:
    """The camera orbits the point that it looks at, rolls, and moves towards or away from it.

    `offset` holds azimuth, elevation, roll and distance, each from -1 to 1 of its range. Their velocities are random
    walks, and turn back at the ends.
    """

    def __init__(self, intensity: float):
        self.intensity = intensity

    def reset(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.offset, self.velocity = rng.uniform(-1, 1, 4), rng.uniform(-0.05, 0.05, 4)

    def step(self) -> None:
        self.velocity = np.clip(self.velocity + self.rng.normal(0, 0.01, 4), -0.05, 0.05)
        self.velocity[np.abs(self.offset + self.velocity) > 1] *= -1
        self.offset += self.velocity

    def moved(self, position: np.ndarray, forward: np.ndarray, up: np.ndarray, body: np.ndarray) -> list[np.ndarray]:
        """The same three vectors of a camera whose focus is as far ahead as `body`."""
        azimuth, elevation, roll, reach = self.intensity * self.offset
        axes = np.stack([up, np.cross(forward, up), forward])
        # Elevation is upwards only, so that the camera never goes under the ground.
        angles = np.pi / 2 * np.array([azimuth, -(self.intensity + elevation) / 4, roll])
        turn = axes.T @ Rotation.from_euler("XYZ", angles * np.linalg.det(axes)).as_matrix() @ axes
        distance = (body - position) @ forward
        scale = 1 + self.intensity / 2 + reach
        return [position + distance * (forward - scale * turn @ forward), turn @ forward, turn @ up]
