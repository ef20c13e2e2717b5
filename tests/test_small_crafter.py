"""The tile networks, the reward head on h alone, and R2-Dreamer's loss."""

import numpy as np
import pytest
import torch
from helpers import losses, make_agent, make_window, relative_error, seeded, tiny
from test_gradients import total_and_gradients

import undistracted
from undistracted.models.dreamer.tiles import cut_tiles, join_tiles
from undistracted.models.fast.fusion import compiling
from undistracted.models.objectives.redundancy_reduction import barlow_loss
from undistracted.schema import UserError

TILES = {"env__image_size": 32, "network__vision": "tiles", "network__reward_from": "deter"}


@pytest.mark.parametrize(("size", "side", "margin"), [(64, 7, 0), (32, 3, 2), (48, 5, 1)])
def test_tiles_are_crafters_own_and_hold_the_whole_frame(size, side, margin):
    frame = torch.from_numpy(undistracted.make_env("crafter", image_size=size).reset()[0])
    tiles, top, left = cut_tiles(frame), margin + 3 * side, margin + 4 * side  # the player's
    assert torch.equal(tiles[3 * 9 + 4], frame[top : top + side, left : left + side].flatten())
    assert len(tiles[:63].unique(dim=0)) < 8  # grass, trees, a cow: a misplaced grid would cut them in many ways
    assert torch.equal(join_tiles(tiles, size), frame)


def test_a_tile_reaches_only_its_own_part_of_the_embedding():
    config = tiny(**TILES)
    encoder, image = make_agent(config).world.encoder, make_window(config)["image"][0, :2]
    image[1] = image[0]
    image[1, 2 + 3 * 1, 2 + 3 * 5] ^= 255
    embed = encoder(image).view(2, 81, -1)
    assert (embed[0] - embed[1]).abs().amax(-1).gt(1e-5).nonzero().flatten().tolist() == [1 * 9 + 5]
    with pytest.raises(UserError, match="fits no other task"):
        tiny(task="cup_catch", **TILES)


def test_the_tile_decoders_loss_is_the_squared_error_of_its_picture():
    config = tiny("dreamer_v3", **TILES)
    agent, window = make_agent(config), make_window(config)
    seen, terms, *_ = losses(agent, window)
    error = agent.objectives.reconstruction.decoder(*seen.state) - window["image"][1:] / 255
    assert relative_error(terms["rec"], error[..., 2:29, 2:29, :].square().sum((-3, -2, -1))) < 1e-6


@pytest.mark.parametrize("source", ["state", "deter"])
def test_a_reward_head_on_h_ignores_z_in_training_and_in_imagination(source):
    config = tiny(network__reward_from=source)
    agent = make_agent(config)
    seen = agent.observe(make_window(config), seeded())
    other = seen._replace(features=torch.cat([seen.state.deter, seen.state.stoch.roll(1, -1)], -1))
    trained = [agent.world.losses(x)[0]["rew"] for x in (seen, other)]
    imagined = [agent.behavior._predict(agent.world, x.features)[0] for x in (seen, other)]
    assert [torch.equal(*pair) for pair in (trained, imagined)] == [source == "deter"] * 2


def test_the_barlow_loss_against_numpys_correlations():
    a, b = np.random.default_rng(0).normal(size=(2, 20, 3))
    b += a
    correlation = np.corrcoef(a.T, b.T)[:3, 3:] * 19 / 20  # sample deviations, and a product that is divided by N
    expected = sum((x - 1) ** 2 if i == j else 0.3 * x**2 for (i, j), x in np.ndenumerate(correlation))
    assert barlow_loss(torch.tensor(a), torch.tensor(b), 0.3).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dreamer_v3", "r2dreamer"])
def test_compiled_equals_eager(method):
    config = tiny(method, losses__free_nats=0, **TILES)
    agent, window = make_agent(config), make_window(config)
    eager = total_and_gradients(agent, window)
    with compiling(True):
        compiled = total_and_gradients(agent, window)
    eager.pop("objectives.redundancy_reduction.project.bias", None)  # it cancels, and its gradient is rounding alone
    assert 0 < max(relative_error(compiled[name], eager[name]) for name in eager) < 1e-4
