"""The parts that the seven world-model baselines share, against torch, SciPy and values worked out by hand."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CONTINUOUS, PATHWISE, Cue, reached, relative_error, seeded, tiny
from scipy import stats
from torch.distributions import Categorical, Normal, TanhTransform, TransformedDistribution, kl_divergence

from undistracted import agents
from undistracted.config import PathwiseSettings, WorldSettings
from undistracted.models.fast.fusion import compiling
from undistracted.models.optimizer import ClippedAdam
from undistracted.models.pathwise import rssm
from undistracted.models.pathwise.actors import Squashed, Truncated
from undistracted.models.pathwise.latents import Categoricals, Gaussians
from undistracted.models.pathwise.layers import NormalisedGRU, StandardGRU
from undistracted.models.pathwise.vision import ConvDecoder, ConvEncoder, StridedConv, StridedDeconv
from undistracted.models.pathwise.worlds import iso_dream, squared_error
from undistracted.schema import UserError
from undistracted.training.trainer import Trainer


def randn(*shape):
    return torch.randn(*shape, generator=seeded(sum(shape)))


def make_agent(method, **settings):
    agent = agents.build(tiny(method, **settings), CONTINUOUS)
    with torch.no_grad():  # biases start at zero
        for weight in agent.world.parameters():
            weight += 0.05 * randn(*weight.shape)
    agent.prepare(torch.device("cpu"), torch.float32)
    return agent


def make_window(seed=0):
    generator = seeded(seed)
    return {
        "image": torch.randint(256, (7, 4, 16, 16, 3), generator=generator, dtype=torch.uint8),
        "action": torch.rand(7, 4, 3, generator=generator),
        "reward": torch.rand(7, 4, generator=generator),
        "is_first": torch.zeros(7, 4, dtype=torch.bool),
    }


def count(network):
    return sum(weight.numel() for weight in network.parameters())


def test_the_published_sizes_of_encoder_and_decoder():
    assert (count(ConvEncoder(WorldSettings(), 64)), count(ConvDecoder(WorldSettings(), 64, 230))) == (
        690_144,
        3_795_555,
    )
    for size, width, kernels in ((64, 32, [5, 5, 6, 6]), (84, 72, [7, 6, 6, 6])):
        decoder = ConvDecoder(WorldSettings(depth=1), size, 5)
        assert [layer.weight.shape[1] for layer in decoder.layers] == kernels
        assert ConvEncoder(WorldSettings(depth=1), size)(decoder(randn(2, 5))).shape == (2, width)


def test_every_image_size_decodes_to_itself():
    for size in range(16, 100):
        encoder, image = (
            ConvEncoder(WorldSettings(depth=1), size),
            ConvDecoder(WorldSettings(depth=1), size, 2)(randn(1, 2)),
        )
        assert (image.shape, encoder(image).shape) == ((1, size, size, 3), (1, encoder.width))


@pytest.mark.parametrize(("side", "kernel"), [(1, 7), (4, 5), (3, 6)])
@pytest.mark.parametrize("channels", [3, 9])
def test_convolutions_equal_torchs(side, kernel, channels):
    double, x = StridedDeconv(5, channels, kernel, taps=1), randn(2, side, side, 5)
    double.bias.data = randn(channels)
    expected = F.conv_transpose2d(x.permute(0, 3, 1, 2), double.weight.permute(3, 0, 1, 2), double.bias, 2)
    assert relative_error(double(x), expected.permute(0, 2, 3, 1)) < 1e-6
    halve = StridedConv(channels, 4, "elu")
    smaller = F.elu(F.conv2d(expected, halve.weight.permute(0, 3, 1, 2), halve.bias, 2))
    assert relative_error(halve(double(x)), smaller.permute(0, 2, 3, 1)) < 1e-6


def test_standardising_works_relative_to_the_mean_frame():
    agent = make_agent("tia", world__standardise=True, pathwise__model_rate=0)
    windows = [make_window(seed) for seed in range(3)]
    for window in windows:
        agent.update(window, seeded())
    frames, plain = torch.cat([w["image"][1] for w in windows]) / 255 - 0.5, make_agent("tia").world
    world, state = agent.world, randn(2, 16)
    assert relative_error(world.task_decoder(state) - plain.task_decoder(state), F.pad(frames.mean(0), (0, 3))) < 1e-5
    scaled = world.encoder.early[0](frames)
    assert scaled.mean(0).abs().max() < 1e-5
    assert scaled.std().item() == pytest.approx(1, abs=0.1)


def test_the_cells():
    x, h = randn(5, 3), randn(5, 4)
    ours, theirs = StandardGRU(3, 4), torch.nn.GRUCell(3, 4)
    for layer, name in ((ours.from_input, "ih"), (ours.from_state, "hh")):
        layer.weight.data, layer.bias.data = getattr(theirs, f"weight_{name}").T[None], getattr(theirs, f"bias_{name}")
    assert relative_error(ours(x, h, None)[0], theirs(x, h)) < 1e-6

    cell = NormalisedGRU(3, 4)
    y = torch.cat([x, h], -1) @ cell.linear.weight[0]
    y = (y - y.mean(-1, keepdim=True)) / (y.var(-1, correction=0, keepdim=True) + 1e-3).sqrt()
    update = (y[:, 8:] - 1).sigmoid()
    assert (
        relative_error(cell(x, h, None)[0], update * (y[:, :4].sigmoid() * y[:, 4:8]).tanh() + (1 - update) * h) < 1e-6
    )


def test_latents_and_their_kl():
    q, p = randn(2, 5, 6)
    for bounded, scale in ((False, F.softplus), (True, lambda x: 2 * (x / 2).sigmoid())):
        expected = kl_divergence(*(Normal(x[:, :3], scale(x[:, 3:]) + 0.1) for x in (q, p))).sum(-1)
        assert relative_error(Gaussians(3, bounded, 0.1).kl(q, p), expected) < 1e-6
    latent = Categoricals(6, classes=3)
    expected = kl_divergence(*(Categorical(logits=x.view(5, 2, 3)) for x in (q, p))).sum(-1)
    assert relative_error(latent.kl(q, p), expected) < 1e-5
    samples = latent.sample(q[0].expand(20_000, 6), torch.rand(20_000, 6, generator=seeded()))
    assert torch.allclose(samples.mean(0), q[0].view(2, 3).softmax(-1).flatten(), atol=0.012)


def test_squared_error_sums_within_a_step():
    assert squared_error(torch.full((2, 3, 4, 4, 3), 2.0), torch.zeros(2, 3, 4, 4, 3)) == 48 * 2


def test_the_truncated_normal_equals_scipys():
    location, spread = (torch.tensor([x], requires_grad=True) for x in (0.9, -1.0))
    mean, std = math.tanh(0.9), 2 / (1 + math.exp(0.5)) + 0.1
    reference = stats.truncnorm((-1 - mean) / std, (1 - mean) / std, mean, std)
    shares = torch.tensor([[0.0], [0.1], [0.5], [0.9], [1.0]])
    action, entropy = Truncated(location, spread).sample(shares)
    assert action.detach().numpy() == pytest.approx(reference.ppf(shares), abs=1e-4)
    assert action.abs().max() < 1
    assert entropy.item() == pytest.approx(reference.entropy(), abs=1e-5)
    assert all(gradient.item() for gradient in torch.autograd.grad(action[2], (location, spread)))


def test_the_squashed_normal_and_its_mode():
    location, shares = torch.tensor([[0.5, -7.0]]).double(), torch.tensor([[0.45, 0.8]]).double()
    normal = Normal(5 * (location / 5).tanh(), 5.0001)
    action, surprise = Squashed(location, torch.zeros(1, 2)).sample(shares)
    assert torch.allclose(action, normal.icdf(shares).tanh(), atol=1e-5)
    assert relative_error(surprise, -TransformedDistribution(normal, TanhTransform()).log_prob(action).sum()) < 1e-4
    locations = torch.tensor([[0.5], [-0.5]])
    noise = torch.rand(Squashed.candidates(), 2, 1, generator=seeded())
    assert Squashed(locations, torch.zeros(2, 1)).mode(noise).abs().min() > 0.999  # tanh of the mean is 0.46
    assert torch.allclose(Squashed(locations, torch.full((2, 1), -9.0)).mode(noise), locations.tanh(), atol=0.01)


def test_behaviour_losses_by_hand(monkeypatch):
    behavior = make_agent("dreamer_v2", pathwise={"discount": 0.5, "return_lambda": 0.75, "entropy": 0.1}).behavior
    states = torch.tensor([[1.0, 10, 5], [2, 20, 6], [3, 30, 7], [4, 40, 8]])[:, None]  # reward, slow value, value
    monkeypatch.setattr(behavior.slow_critic.network, "forward", lambda x: x[..., 1:2])
    monkeypatch.setattr(behavior.critic, "forward", lambda x: x[..., 2:])
    terms, _ = behavior._losses(lambda x, tape: x[..., :1], states, torch.tensor([[7.0], [8], [9]]))
    r2 = 3 + 0.5 * 40
    r1 = 2 + 0.5 * (0.25 * 30 + 0.75 * r2)
    r0 = 1 + 0.5 * (0.25 * 20 + 0.75 * r1)
    assert terms["actor"] == pytest.approx(-((r1 + 0.7) + 0.5 * (r2 + 0.8)) / 2)
    assert terms["critic"] == pytest.approx(((5 - r0) ** 2 + 0.5 * (6 - r1) ** 2 + 0.25 * (7 - r2) ** 2) / 6)


@pytest.mark.parametrize("silenced", ["world.reward", "behavior.slow_critic"])
def test_the_actor_learns_through_the_dynamics_from_both_reward_and_value(silenced):
    agent = make_agent("dreamer_v1")
    for weight in agent.get_submodule(silenced).parameters():
        weight.data.zero_()
    world, start = agent.world, randn(5, 16).requires_grad_()
    terms, _ = agent.behavior.losses(world.dynamics, world.reward, start, seeded())
    found = {name: reached(agent, term, lambda x: x.split(".")[1]) for name, term in terms.items()}
    assert found == {"actor": {"actor"}, "critic": {"critic"}}
    assert torch.autograd.grad(sum(terms.values()), start, allow_unused=True) == (None,)


def test_the_slow_critic_is_a_periodic_copy():
    agent, equal = make_agent("dreamer_v2", pathwise__slow_critic_every=3), []
    for _ in range(6):
        agent.update(make_window(), seeded())
        equal.append(torch.equal(agent.behavior.critic.out.weight, agent.behavior.slow_critic.network.out.weight))
    assert equal == [False, False, True] * 2


def test_clipped_adam_equals_torchs_with_a_plain_decay():
    ours, theirs = ([torch.nn.Parameter(randn(3, 2)), torch.nn.Parameter(randn(4))] for _ in range(2))
    optimizer = ClippedAdam(ours, 0.1, PathwiseSettings(clip=2, decay=0.01, epsilon=1e-2))
    reference, generator = torch.optim.AdamW(theirs, 0.1, eps=1e-2, weight_decay=0.01 / 0.1), seeded()
    for scale in (0.1, 10, 1):
        for weight in theirs:
            weight.grad = scale * torch.randn(weight.shape, generator=generator)
        norm = optimizer.step([weight.grad for weight in theirs])
        assert norm == pytest.approx(torch.nn.utils.clip_grad_norm_(theirs, 2).item())
        reference.step()
    assert max(map(relative_error, ours, theirs)) < 1e-5


def gradients(agent):
    batch, world = agent.batch(make_window()), agent.world
    seen = world.observe(batch, seeded())
    own, _ = agent.behavior.losses(world.dynamics, world.reward, seen["states"].flatten(0, 1), seeded())
    total = sum((world.losses(batch, seen)[0] | own).values())
    weights = [weight for weight in agent.parameters() if weight.requires_grad]
    return [total, *torch.autograd.grad(total, weights, materialize_grads=True)]


@pytest.mark.parametrize("method", PATHWISE)
def test_deferred_weight_gradients_equal_plain_autograd(method, monkeypatch):
    def plain_scan(step, layers, state, inputs):
        outputs = []
        for step_inputs in zip(*inputs):
            state, extras = step(state, *step_inputs, None)
            outputs.append((*state, *extras))
        return [torch.stack(sequence) for sequence in zip(*outputs)]

    agent = make_agent(method, world__kl__free_nats=0)
    fast = gradients(agent)
    for module in (rssm, iso_dream):
        monkeypatch.setattr(module, "scan", plain_scan)
    assert max(map(relative_error, fast, gradients(agent))) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("method", ["tia", "vsg"])  # both kinds of latent and of actor
def test_compiled_equals_eager(method):
    agent = make_agent(method, world__kl__free_nats=0)
    with compiling(True):
        compiled = gradients(agent)
    assert 0 < max(map(relative_error, compiled, gradients(agent))) < 1e-3


@pytest.mark.parametrize("method", PATHWISE)
def test_every_weight_learns_under_exactly_one_optimiser(method):
    agent = make_agent(method, world__kl__free_nats=0)
    before = {name: w.clone() for name, w in agent.named_parameters() if w.requires_grad}
    assert sum(len(optimizer.weights) for optimizer in agent.optimizers.values()) == len(before)
    agent.update(make_window(), seeded())
    assert [name for name, old in before.items() if torch.equal(old, agent.get_parameter(name))] == []


@pytest.mark.parametrize("method", PATHWISE)
def test_acting_filters_as_training_does_and_forgets_the_last_episode(method, monkeypatch):
    agent, window = make_agent(method, pathwise__first_action=True), make_window()
    first = 2 if method == "iso_dream" else 1  # its filter skips a window's first frame
    window["is_first"][first] = True
    monkeypatch.setattr(agent.world.filter, "noise", lambda shape, _: torch.full((*shape, 24), 0.3)[..., :width])
    width = {"dreamer_v2": 12, "vsg": 24, "denoised_mdp": 8}.get(method, 4)
    policy, state, latents = agent.policy(), {"state": randn(4, agent.world.filter.width)}, []
    for t in range(first, 7):
        state = policy(state | {k: x[t - (k == "action")] for k, x in window.items()}, seeded())
        latents.append(policy.latent(state))
    assert relative_error(torch.stack(latents), agent.world.observe(agent.batch(window), seeded())["states"]) < 1e-5


@pytest.mark.parametrize("method", [*PATHWISE[:-1], "dreamer_v3", "depre"])
def test_an_open_loop_picture_sees_later_actions_and_no_later_frame(method):
    agent = agents.build(tiny(method), CONTINUOUS)
    for name, weight in agent.named_parameters():
        weight.data *= 10 if "encoder" in name else 1  # or a frame may not change a categorical sample
    episode = {key: x[:, :1] for key, x in make_window().items()}
    episode["is_first"][0] = True

    def moved(key, step):
        other = episode | {key: episode[key].clone()}
        other[key][step] = 0 if key == "image" else -1
        with torch.no_grad():
            pictures = [agent.imagine(x, 3, seeded()) for x in (episode, other)]
        assert pictures[0].shape == episode["image"].shape
        return (pictures[0] != pictures[1]).flatten(1).any(1).tolist()

    assert not any(moved("image", 3))
    assert moved("action", 3) == [False] * 4 + [True] * 3
    assert any(moved("image", 2))


def test_windows_cover_whole_episodes_and_never_cross_one(tmp_path):
    class Counting(Cue):
        def show(self):
            return super().show() * 0 + len(self.cues)

    trainer = Trainer(tiny("dreamer_v1", env__count=1), [Counting(False)], tmp_path)
    for _ in range(32):
        trainer.step()
    window = trainer.replay.read(np.concatenate([trainer.sampler.sample() for _ in range(50)], axis=1))
    batch = trainer.agent.batch(window)
    frames = (255 * batch.pixels[:, :, 0, 0, 0] + 127.5).round()
    assert {tuple(x) for x in frames.T.tolist()} == {tuple(range(k, k + 6)) for k in (1, 2, 3, 4)}
    assert torch.equal(batch.action[..., 0] == 0, frames == 1)
    assert torch.equal(batch.action, window["action"][:-1])


def test_random_steps_then_a_burst_then_spread_updates(tmp_path):
    trainer = Trainer(tiny("dreamer_v2", env__count=1), [Cue(False)], tmp_path)
    trainer.agent.behavior.actor.head.out.bias.data = torch.tensor([9.0, -9.0])
    seen = []
    for _ in range(50):
        trainer.step()
        seen.append((trainer.collector.env_steps, trainer.updates, trainer.state["action"].item()))
    assert [next(n for steps, n, _ in seen if steps == at) for at in (29, 30, 34, 35, 40)] == [0, 5, 5, 6, 7]
    assert min(action for steps, _, action in seen if steps < 30) < -0.5


def test_a_task_that_terminates_is_refused(tmp_path):
    class Deadly(Cue):
        def step(self, action):
            return super().step(action)[0], 0.0, True, False, {}

    trainer = Trainer(tiny("tia", env__count=1), [Deadly(False)], tmp_path)
    trainer.step()
    with pytest.raises(UserError, match="no model of termination"):
        trainer.step()
