"""SAC's and DePre's values, worked out independently, and where their gradients may flow."""

import math

import helpers
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CONTINUOUS, Cue, relative_error, seeded, tiny
from torch.distributions import Normal, TanhTransform, TransformedDistribution, kl_divergence

from undistracted import agents
from undistracted.agents.sac import stack_frames
from undistracted.compose import compose
from undistracted.models.adam import Adam
from undistracted.models.augmentation import random_shift
from undistracted.models.fast.fusion import compiling
from undistracted.models.objectives.depre import HistoryTransition, club_loss, ltc_loss, nce_loss, rec_loss
from undistracted.models.sac.vision import Gaussian, TransposedConv
from undistracted.training.trainer import Trainer


def gaussians(*shape):
    generator = seeded()
    draws = torch.randn(4, *shape, generator=generator, dtype=torch.float64)
    return Gaussian(draws[0], draws[1].tanh()), Gaussian(draws[2], draws[3].tanh())


def normal(gaussian):
    return Normal(gaussian.mean, gaussian.log_std.exp())


def make_agent(method="depre", **settings):
    agent = agents.build(tiny(method, **settings), CONTINUOUS)
    agent.prepare(torch.device("cpu"), torch.float32)
    return agent


def make_window():
    """Two frames of history, then two transitions, for four rows."""
    generator = seeded()
    return {
        "image": torch.randint(256, (5, 4, 16, 16, 3), generator=generator, dtype=torch.uint8),
        "action": torch.rand(5, 4, 3, generator=generator),
        "reward": torch.arange(20.0).view(5, 4),
    } | {flag: torch.zeros(5, 4, dtype=torch.bool) for flag in ("is_first", "is_last", "is_terminal")}


def encoded(agent, window):
    return agent.encode(window, agent.target_encoder)


def part(name):
    return ".".join(name.removeprefix("objectives.depre.").split(".")[: 2 if name.startswith("encoder") else 1])


def reached(agent, loss):
    return helpers.reached(agent, loss, part)


def test_paper_size_parameter_counts():
    with torch.device("meta"):
        agent = agents.build(compose({"method": "depre", "task": "cheetah_run", "scale": "paper"}), CONTINUOUS)
    parts = agent.encoder.trunk, agent.encoder.head, agent.objectives.depre.decoder
    assert [sum(w.numel() for w in part.parameters()) for part in parts] == [30_368, 19_601_500, 9_869_545]


def test_ltc_is_the_kl_from_encoder_to_transition_per_dimension():
    target, prediction = gaussians(2, 5, 3)
    assert ltc_loss(target, prediction) == pytest.approx(kl_divergence(normal(target), normal(prediction)).mean())
    assert ltc_loss(target, target) == pytest.approx(0, abs=1e-12)


def test_club_equals_its_all_pairs_form():
    target, prediction = gaussians(2, 5, 3)
    pairs = Gaussian(*(x[:, :, None] for x in target)), Gaussian(*(x[:, None] for x in prediction))
    expected = kl_divergence(*map(normal, pairs)).mean() - ltc_loss(target, prediction)
    assert club_loss(target, prediction) == pytest.approx(expected)
    alike = Gaussian(*(x[:, :1].expand(2, 5, 3) for x in prediction))
    assert club_loss(target, alike) == pytest.approx(0, abs=1e-12)


def test_club_of_a_known_channel():
    x, noise = torch.randn(2, 400_000, 1, generator=seeded())
    observed = Gaussian(0.8 * x + 0.6 * noise, torch.full_like(x, -20))
    truth = Gaussian(0.8 * x, torch.full_like(x, math.log(0.6)))
    assert club_loss(observed, truth) == pytest.approx(0.64 / 0.36, rel=0.01)


def test_nce_swaps_the_current_latent():
    agent, window = make_agent(), make_window()
    depre, seen, generator = agent.objectives.depre, encoded(agent, window), seeded()
    z, following = seen.posterior.sample(generator), seen.target.sample(generator)
    depre.bilinear.data = torch.randn(6, 6, generator=generator)
    expected = 0
    for k, i in np.ndindex(2, 4):
        c = depre.merge(torch.cat([following[k, i], seen.action[k, i]]))
        scores = torch.stack([other @ depre.bilinear @ c for other in z[k]])
        expected += (scores.logsumexp(0) - z[k, i] @ depre.bilinear @ c) / 8
    assert relative_error(depre.losses(seen, seeded())[0]["nce"], expected) < 1e-5
    assert nce_loss(torch.zeros(2, 32, 32)) == pytest.approx(math.log(32))


def test_the_reward_head_predicts_what_follows_each_action_and_trains_the_encoder():
    agent, window = make_agent("sac", objectives={"reward_prediction": {"reward": 3}}), make_window()
    assert reached(agent, agent.auxiliary_loss(encoded(agent, window), seeded())[0]) == ENCODER | {"objectives"}
    head = agent.objectives.reward_prediction.head
    head.forward = lambda inputs: inputs[..., -1:]  # the action's last value
    expected = 3 * (window["action"][2:4, :, -1] - window["reward"][3:5]).square().mean()
    assert relative_error(agent.auxiliary_loss(encoded(agent, window), seeded())[0], expected) < 1e-6


def test_reconstruction_targets_five_bits_and_averages():
    stack = torch.tensor([0, 7, 8, 255], dtype=torch.uint8)
    targets = np.array([0.5, 0.5, 1.5, 31.5]) / 32 - 0.5
    assert rec_loss(torch.zeros(4), stack) == pytest.approx(np.mean(targets**2))


def test_reconstruction_has_the_mean_gradient_of_dithered_pixels():
    stack, decoded = torch.tensor([0, 7, 100, 255], dtype=torch.uint8), torch.linspace(-1, 1, 4, requires_grad=True)
    dithered = (stack // 8 + torch.linspace(0, 1, 101)[:, None]) / 32 - 0.5
    ours, theirs = (
        torch.autograd.grad(loss, decoded)[0]
        for loss in (rec_loss(decoded, stack), (decoded - dithered).square().mean())
    )
    assert relative_error(ours, theirs) < 1e-5


def test_edge_filters_start_blind_to_flat_colour_and_see_a_line_anywhere():
    flat = torch.tensor([30, 200, 90], dtype=torch.uint8).tile(1, 16, 16, 3)
    lines = flat.repeat(15, 1, 1, 1)
    lines[range(15), :, range(15)] = 255

    def seen(filters):
        trunk = make_agent(sac__filters=filters, sac__channels=16).encoder.trunk
        return trunk(flat).abs().max(), (trunk(lines) - trunk(flat)).abs().amax(1) > 1e-3

    (colour, edges), (tapped_colour, taps) = seen("edges"), seen("taps")
    assert (colour < 1e-5, edges.all(), tapped_colour > 0.1) == (True, True, True)
    assert taps.nonzero().flatten().tolist() == [3, 5, 7, 9, 11]  # the only columns that centre taps read


def test_the_total_adds_all_four_with_their_weights():
    agent = make_agent(objectives={"depre": {"ltc": 7, "club": 2, "rec": 3, "nce": 5}})
    total, x = agent.auxiliary_loss(encoded(agent, make_window()), seeded())
    assert relative_error(total, 7 * x["loss/ltc"] + 2 * x["loss/club"] + 3 * x["loss/rec"] + 5 * x["loss/nce"]) < 1e-6
    with pytest.warns(UserWarning, match="club >= ltc"):
        make_agent(objectives={"depre": {"club": 0.25}})


def test_a_prediction_sees_the_past_and_not_the_future():
    agent, window = make_agent(), make_window()

    def predicted(**changes):
        changed = {key: x.clone() for key, x in window.items()}
        for key, step in changes.items():
            changed[key][step] = 0
        seen = encoded(agent, changed)
        return agent.objectives.depre.transition(seen.posterior.mean, seen.action).mean

    def moved(**changes):
        return (predicted(**changes) != predicted()).flatten(1).any(1).tolist()

    assert moved(image=4) == [False, False]
    assert moved(image=3) == [False, True]
    assert moved(action=3) == [False, True]
    assert moved(action=2) == [True, True]  # the second only through the history


def test_the_history_starts_at_zero_and_is_read_before_it_is_updated():
    transition, latent, action = HistoryTransition(2, 1, 4), torch.ones(1, 3, 2), torch.ones(1, 3, 1)
    transition(latent, action).mean.sum().backward()
    assert transition.history.weight_ih.grad is None
    assert not transition.out.weight.grad[:, 4:].any()


ENCODER = {"encoder.trunk", "encoder.head"}


@pytest.mark.parametrize(
    ("method", "ltc", "club"),
    [("depre", ENCODER | {"transition"}, ENCODER | {"transition"}), ("depre_no_ltc", {"transition"}, ENCODER)],
)
def test_which_auxiliary_loss_reaches_which_module(method, ltc, club):
    agent = make_agent(method)
    terms, _ = agent.objectives.depre.losses(encoded(agent, make_window()), seeded())
    expected = {"ltc": ltc, "club": club, "nce": ENCODER | {"merge", "bilinear"}, "rec": ENCODER | {"decoder"}}
    assert {name: reached(agent, term) for name, term in terms.items()} == expected


@pytest.mark.parametrize(
    ("method", "untrained"),
    [("depre", set()), ("depre_no_nce", {"merge", "bilinear"}), ("depre_no_rec", {"decoder"})],
)
def test_which_step_changes_which_module(method, untrained, monkeypatch):
    agent, changed = make_agent(method, objectives__depre__decoder_decay=0), []
    real = agents.sac.descend

    def watched(loss, *optimizers):
        before = {name: w.clone() for name, w in agent.named_parameters()}
        real(loss, *optimizers)
        changed.append({part(name) for name, w in agent.named_parameters() if not torch.equal(w, before[name])})

    monkeypatch.setattr(agents.sac, "descend", watched)
    agent.update(make_window(), seeded(), phase=0)
    agent.update(make_window(), seeded(), phase=1)
    critic, auxiliary = ENCODER | {"critic"}, ENCODER | {"transition", "decoder", "merge", "bilinear"} - untrained
    assert changed == [critic, {"actor", "log_temperature"}, auxiliary, critic, auxiliary]


@pytest.mark.slow
def test_compiled_losses_and_gradients_equal_eager():
    agent, window, results = make_agent(), make_window(), []
    window["is_first"][1, 0] = True
    weights = [*agent.encoder.parameters(), *agent.objectives.parameters()]
    for compiled in (False, True):
        with compiling(compiled):
            total, _ = agent.auxiliary_loss(encoded(agent, window), seeded())
        results.append([total, *torch.autograd.grad(total, weights)])
    assert max(relative_error(fast, plain) for plain, fast in zip(*results)) < 1e-4


def test_targets_follow_on_every_second_update():
    agent = make_agent("sac", sac__rate=0.1)
    pairs = (agent.target_critic, agent.critic, 0.01), (agent.target_encoder, agent.encoder, 0.05)
    for phase in (1, 0):
        before = [next(target.parameters()).clone() for target, _, _ in pairs]
        agent.update(make_window(), seeded(), phase)
        for old, (target, source, tau) in zip(before, pairs):
            share = tau * (phase == 0)
            assert torch.allclose(next(target.parameters()), (1 - share) * old + share * next(source.parameters()))
            assert not torch.allclose(old, next(source.parameters()))


def test_the_critic_target_by_hand(monkeypatch):
    """Q is 1 and 2, the targets are 10 and 30, and log pi is -2. A time limit bootstraps, and a death does not."""
    agent, window = make_agent("sac"), make_window()
    twins = [*agent.critic.twins, *agent.target_critic.twins]
    for twin, value in zip(twins, (1, 2, 30, 10)):
        twin[-1].weight.data.zero_()
        twin[-1].bias.data.fill_(value)
    monkeypatch.setattr(agent.actor, "forward", lambda z, noise: (noise, torch.full((4,), -2.0)))
    window["is_last"][3, :2] = window["is_terminal"][3, 0] = True
    y = np.array([12, 13, 14, 15]) + 0.99 * np.array([0, 1, 1, 1]) * (10 + 0.1 * 2)
    loss = agent.update(window, seeded(), phase=1).metrics["loss/critic"]
    assert loss == pytest.approx(np.mean((1 - y) ** 2) + np.mean((2 - y) ** 2))


def test_the_actor_is_a_squashed_normal_and_the_temperature_seeks_its_entropy():
    agent = make_agent("sac")
    latent, noise = torch.randn(2, 50, 6, generator=seeded())
    action, log_prob = agent.actor(latent, noise[:, :3])
    mean, spread = agent.actor.layers(latent).chunk(2, -1)
    reference = TransformedDistribution(Normal(mean, (-10 + 6 * (spread.tanh() + 1)).exp()), TanhTransform())
    assert torch.allclose(log_prob, reference.log_prob(action).sum(-1), atol=0.02)

    for spread, direction in ((0.4, -1), (-3, 1)):  # an entropy above minus the action's size, and one below it
        agent = make_agent("sac")
        agent.actor.layers[-1].weight.data.zero_()
        agent.actor.layers[-1].bias.data[3:] = spread
        agent.update(make_window(), seeded())
        assert (agent.log_temperature - math.log(0.1)).sign() == direction


def test_training_stacks_equal_acting_stacks_and_no_window_crosses_an_episode(tmp_path):
    class Counting(Cue):
        def show(self):
            return super().show() * 0 + len(self.cues)

    trainer = Trainer(tiny("sac", replay__capacity=50), [Counting(False), Counting(False)], tmp_path)
    acted = []
    for _ in range(40):
        trainer.step()
        acted += trainer.state["stack"]
    numbers = np.concatenate([trainer.sampler.sample() for _ in range(300)], axis=1)
    window = trainer.replay.read(numbers)
    stacks = stack_frames(window["image"], window["is_first"], 3)
    assert torch.equal(stacks, torch.stack(acted)[numbers[2:]])
    assert {tuple(x) for x in stacks[0, :, 0, 0, ::3].tolist()} >= {(1, 1, 1), (1, 1, 2), (1, 2, 3)}
    assert {tuple(x) for x in stacks[:, :, 0, 0, -1].T.tolist()} == {(k, k + 1, k + 2) for k in range(1, 8)}
    assert (numbers.min(), numbers.max()) == (32, 79)  # the windows from the oldest records, 30 and 31, cross


def test_random_decisions_then_a_burst_then_one_update_each(tmp_path):
    trainer = Trainer(tiny("sac", env__count=1), [Cue(False)], tmp_path)
    trainer.agent.actor.layers[-1].bias.data[0] = 100
    seen = []
    for _ in range(30):
        trainer.step()
        seen.append((trainer.collector.env_steps, trainer.updates, trainer.state["action"].item()))
    assert all(updates == (steps if steps >= 20 else 0) for steps, updates, _ in seen)
    assert np.std([action for steps, _, action in seen if steps < 20]) > 0.4
    assert {action for steps, _, action in seen if steps > 20} == {0, 1}  # none follows an episode's last frame


@pytest.mark.parametrize(("stride", "uncovered"), [(1, 0), (2, 0), (2, 1)])
def test_the_transposed_convolution_equals_torchs(stride, uncovered):
    layer, x = TransposedConv(3, 5, 3, stride, output_padding=uncovered), torch.randn(2, 3, 4, 4, generator=seeded())
    expected = F.conv_transpose2d(x, layer.weight, layer.bias, stride, output_padding=uncovered)
    assert relative_error(layer(x.movedim(1, -1)), expected.movedim(1, -1)) < 1e-6


def test_adam_equals_torchs():
    generator = seeded()
    ours, theirs = (torch.nn.Parameter(torch.ones(3, 2)) for _ in range(2))
    adam, reference = Adam([ours], 0.1, 0.5, 0.2), torch.optim.Adam([theirs], 0.1, (0.5, 0.999), weight_decay=0.2)
    for _ in range(5):
        theirs.grad = torch.randn(2, 3, generator=generator).T.contiguous()
        adam.step([theirs.grad.T.contiguous().T])
        reference.step()
    assert relative_error(ours, theirs) < 1e-6


def test_a_shift_is_a_crop_of_the_padded_image_alike_over_time():
    images = torch.randint(256, (2, 60, 6, 6, 3), generator=seeded(), dtype=torch.uint8)
    padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    shifted = random_shift(images, 1, seeded()).numpy()
    offsets = [
        next(o for o in np.ndindex(3, 3) if (padded[:, row, o[0] : o[0] + 6, o[1] : o[1] + 6] == shifted[:, row]).all())
        for row in range(60)
    ]
    assert len(set(offsets)) == 9
