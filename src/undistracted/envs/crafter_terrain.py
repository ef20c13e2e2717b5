"""Crafter's world generation on whole arrays, with the stock game's random draws in their order."""

from typing import Any

import numba
import numpy as np
from crafter import objects
from opensimplex import OpenSimplex
from opensimplex.internals import _noise3


@numba.njit(cache=True)
def _noise(xs: np.ndarray, ys: np.ndarray, z: float, tables: tuple, where: np.ndarray) -> np.ndarray:
    field = np.zeros(where.shape)
    for i, j in zip(*np.nonzero(where)):
        field[i, j] = _noise3(xs[i], ys[j], z, tables[0], tables[1])
    return field


def generate(world: Any, player: Any) -> None:
    """Fill a freshly reset world with materials and creatures."""
    simplex = OpenSimplex(seed=world.random.randint(0, 2**31 - 1))
    x, y = (np.arange(n, dtype=float) for n in world.area)
    everywhere = np.ones(world.area, bool)

    def noise(z: float, size: int, where: Any = everywhere, xs: Any = x, ys: Any = y) -> np.ndarray:
        return _noise(xs / size, ys / size, float(z), (simplex._perm, simplex._perm_grad_index3), where)

    distance = np.sqrt((x[:, None] - player.pos[0]) ** 2 + (y - player.pos[1]) ** 2)
    clearing = 1 / (1 + np.exp(-(4 - distance + 2 * noise(8, 3))))
    wet = noise(3, 15) + 0.15 * noise(3, 5) + 0.1 - 2 * clearing
    height = (noise(0, 15) + 0.3 * noise(0, 5)) / 1.3 - (4 * clearing + 0.3 * wet)

    hill = (clearing <= 0.5) & (height > 0.15)
    plain = (clearing <= 0.5) & ~hill
    cave = (noise(6, 7, hill) > 0.15) & (height > 0.3)
    tunnel = ~cave & ((noise(7, 3, hill, 2 * x, y / 5) > 0.4) | (noise(7, 3, hill, x / 5, 2 * y) > 0.4))
    rock = hill & ~cave & ~tunnel
    lava = rock & (height > 0.3) & (noise(6, 5, rock) > 0.35)
    shore = plain & (wet > 0.25) & (wet <= 0.35)
    sand = shore & (noise(4, 9, shore) > -0.2)
    water = plain & ~sand & (wet > 0.3)

    ids = world._mat_ids
    materials = np.select(
        [lava, rock, hill, sand, water],
        [ids[name] for name in ("lava", "stone", "path", "sand", "water")],
        ids["grass"],
    )
    for tile, name in _lottery(
        world,
        (ids["coal"], noise(1, 8, rock) > 0, 0.85),
        (ids["iron"], noise(2, 6, rock) > 0.4, 0.75),
        (ids["diamond"], rock & (height > 0.18), 0.994),
        (ids["tree"], noise(5, 7, plain & ~sand & ~water) > 0, 0.8),
    ):
        materials[tile] = name
    world._mat_map[:] = materials

    grass = materials == ids["grass"]
    for tile, kind in _lottery(
        world,
        (objects.Cow, grass & (distance > 3), 0.985),
        (objects.Zombie, (grass | sand | cave | tunnel) & (distance > 10), 0.993),
        (objects.Skeleton, tunnel, 0.95),
    ):
        world.add(kind(world, tile) if kind is objects.Cow else kind(world, tile, player))


def _lottery(world: Any, *entries: tuple[Any, np.ndarray, float]) -> list[tuple[tuple[int, int], Any]]:
    """Tile by tile, draw for each (prize, eligible tiles, threshold) in turn until one wins."""
    prizes, masks, thresholds = zip(*entries)
    winners: dict[tuple[int, int], Any] = {}
    draw = world.random.random_sample
    for x, y, entry in np.argwhere(np.stack(masks, -1)).tolist():
        if (x, y) not in winners and draw() > thresholds[entry]:
            winners[x, y] = prizes[entry]
    return list(winners.items())
