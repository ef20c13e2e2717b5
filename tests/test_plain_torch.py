"""Ordinary torch in a user's objective, at the default precision."""

import copy

import pytest
import torch
from helpers import make_agent, make_window, relative_error, seeded, tiny
from torch import nn

from undistracted.models.objectives import Objective
from undistracted.schema import Section


class Settings(Section):
    scale: float = 1


class Textbook(Objective):
    def __init__(self, world, frozen):
        super().__init__(Settings(), world)
        self.head = nn.Sequential(nn.Linear(world.rssm.width, 8), nn.LayerNorm(8), nn.Linear(8, world.encoder.width))
        self.target = copy.deepcopy(world.encoder).requires_grad_(not frozen)

    def losses(self, seen, world, generator):
        with torch.no_grad():
            target = self.target(seen.batch["image"])
        return {"textbook": (self.head(seen.features) - target).square().mean(-1)}, {}

    def after_update(self, world):
        for slow, fast in zip(self.target.parameters(), world.encoder.parameters()):
            slow.lerp_(fast, 0.01)


@pytest.mark.parametrize("frozen", [True, False])
def test_torchs_layers_work_and_a_moving_average_moves_in_bfloat16(frozen):
    config = tiny(optimizer={"warmup_updates": 1, "rates": {"encoder": 1e-3}})
    agent, window = make_agent(config), make_window(config)
    agent.objectives["textbook"] = Textbook(agent.world, frozen)
    agent.prepare(torch.device("cpu"), torch.bfloat16)

    def weight(part):
        return agent.weights()[f"{part}.convs.1.weight"].clone()

    start = expected = weight("objectives.textbook.target")
    for _ in range(10):
        agent.update(window, seeded())
        expected = 0.99 * expected + 0.01 * weight("world.encoder")
    assert relative_error(weight("objectives.textbook.target") - start, expected - start) < 0.01
    assert agent.world.encoder.convs[1].weight.dtype == torch.bfloat16
