"""Crafter's frames, bit for bit, from cached tiles and one compiled pass over the pixels.

Arrays are indexed (x, y) as in the game, until the finished frame (row, column).
"""

from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np
from crafter import engine

COLUMNS, ROWS = 9, 7  # tiles of the world in view; two rows of inventory lie below


class Painter:
    def __init__(self, world: Any, textures: Any, item_view: Any, size: int):
        self.world, self.textures, self.size = world, textures, size
        self.unit = np.array([size // COLUMNS] * 2)
        self.ground = np.stack([textures.get(name, self.unit)[..., :3] for name in world._mat_ids])
        self.ground[0] = 127  # beyond the edge of the world
        shape = (COLUMNS * self.unit[0], ROWS * self.unit[1], 3)
        self.vignette = np.ascontiguousarray(engine.LocalView._vignette.__wrapped__(None, shape, 0.5))
        self.figure = cache(self._figure)
        self.inventory = lru_cache(256)(lambda items: item_view(dict(items), self.unit).transpose(1, 0, 2))

    def _figure(self, texture: str, material: int) -> np.ndarray:
        tile = self.ground[material].copy()
        engine._draw_alpha(tile, (0, 0), self.textures.get(texture, self.unit))
        return tile

    def paint(self, player: Any) -> np.ndarray:
        world = self.world
        left, top = (player.pos - (COLUMNS // 2, ROWS // 2)).tolist()
        materials, occupants = _window(world._mat_map, left, top), _window(world._obj_map, left, top)
        tiles = self.ground[materials]
        for x, y in zip(*occupants.nonzero()):
            tiles[x, y] = self.figure(world._objects[occupants[x, y]].texture, materials[x, y])

        dark = world.daylight < 0.5
        grain = world.random.uniform(32, 127, self.vignette.shape) if dark else self.vignette
        frame = np.zeros((self.size, self.size, 3), np.uint8)
        margin, unit = self.size % COLUMNS // 2, self.unit[0]
        _light(frame, margin, tiles, world.daylight, grain, self.vignette, player.sleeping)
        frame[margin + ROWS * unit : margin + COLUMNS * unit, margin : margin + COLUMNS * unit] = self.inventory(
            tuple(player.inventory.items())
        )
        return frame


@numba.njit(cache=True)
def _window(grid: np.ndarray, left: int, top: int) -> np.ndarray:
    window = np.zeros((COLUMNS, ROWS), grid.dtype)
    for x in range(max(0, left), min(len(grid), left + COLUMNS)):
        for y in range(max(0, top), min(len(grid[0]), top + ROWS)):
            window[x - left, y - top] = grid[x, y]
    return window


@numba.njit(cache=True)
def _grey(rgb: np.ndarray) -> int:
    """Pillow's conversion to mode L."""
    return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16


@numba.njit(cache=True)
def _light(
    frame: np.ndarray,
    margin: int,
    tiles: np.ndarray,
    daylight: float,
    grain: np.ndarray,
    vignette: np.ndarray,
    asleep: bool,
) -> None:
    """Blend day with a grainy, faded, blue night. Every rounding is the stock game's before Pillow 13.1."""
    unit = tiles.shape[2]
    rgb = np.empty(3, np.int64)
    for x, y, u, v in np.ndindex(COLUMNS, ROWS, unit, unit):
        i, j = x * unit + u, y * unit + v
        mask = 2 * (0.5 - daylight) * vignette[i, j] if daylight < 0.5 else 0.0
        for c in range(3):
            rgb[c] = int((1 - mask) * tiles[x, y, u, v, c] + mask * grain[i, j])
        grey = _grey(rgb)
        for c, tint in enumerate((0, 16, 64)):
            faded = int(np.float32(grey) + np.float32(0.4) * np.float32(rgb[c] - grey))
            rgb[c] = int(daylight * tiles[x, y, u, v, c] + (1 - daylight) * (0.5 * faded + 0.5 * tint))
        grey = _grey(rgb)
        for c, tint in enumerate((0, 0, 16)):
            frame[margin + j, margin + i, c] = (grey + tint) // 2 if asleep else rgb[c]
