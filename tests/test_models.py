"""Values worked out independently of the code."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CONTINUOUS, DISCRETE, losses, make_agent, make_window, relative_error, seeded, tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from undistracted.agents.dreamer import Dreamer
from undistracted.compose import compose
from undistracted.config import Optimizer
from undistracted.models.augmentation import random_shift
from undistracted.models.distributions import ActionSpace, Normal, TwoHotHead, draw, kl
from undistracted.models.fast.fusion import compiling
from undistracted.models.fast.pooling import max_pool
from undistracted.models.layers import Conv, Linear, Slow, UpConv
from undistracted.models.objectives.prototypes import sinkhorn
from undistracted.models.optimizer import LaProp
from undistracted.models.returns import ReturnScale, lambda_returns, replay_returns

SIZES = ["1m", "12m", "25m", "50m", "100m", "200m", "400m"]
COUNTS = {
    "world.encoder": [14304, 220416, 493824, 876032, 1966848, 3492864, 7850496],
    "world.rssm.core": [274368, 4341504, 9756288, 17333760, 38976768, 69270528, 155810304],
    "world.rssm.posterior": [57600, 918528, 2065920, 3672064, 8260608, 14684160, 33036288],
    "world.rssm.prior": [45440, 722432, 1624320, 2886656, 6492672, 11540480, 25961472],
    "objectives": [80595, 1272003, 2857635, 5076355, 11413059, 20282115, 45617283],
    "world.reward": [57663, 721407, 1573503, 2753279, 6095871, 10749183, 23987967],
    "world.cont": [41153, 656129, 1475713, 2622977, 5900545, 10488833, 23597569],
    "behavior.actor": [50641, 792337, 1778321, 3157521, 7095569, 12606481, 28346897],
    "behavior.critic": [66111, 853503, 1869951, 3279615, 7278591, 12850431, 28712703],
    "": [687875, 10498259, 23495475, 41658259, 93480531, 165965075, 372920979],
}
CDP = [804656, 12375056, 27720336, 49170960, 110388240, 196026896, 440568336]
CDP_WITH_VIEWER = [885251, 13647059, 30577971, 54247315, 121801299, 216309011, 486185619]


def count(module):
    return sum(weight.numel() for weight in module.parameters() if weight.requires_grad)


def shapes_only(method, size, actions=(17, True), **settings):
    config = compose({"method": method, "scale": "paper", "size": size} | settings)
    with torch.device("meta"):
        return Dreamer(config, ActionSpace(*actions))


@pytest.mark.parametrize("i", range(7), ids=SIZES)
def test_parameter_counts(i):
    agent = shapes_only("dreamer_v3", SIZES[i])
    assert {name: count(agent.get_submodule(name)) for name in COUNTS} == {k: v[i] for k, v in COUNTS.items()}
    assert count(shapes_only("dreamer_cdp", SIZES[i])) == CDP[i]
    assert count(shapes_only("dreamer_cdp", SIZES[i], viewer_steps=1)) == CDP_WITH_VIEWER[i]


def test_parameter_counts_with_continuous_actions():
    assert count(shapes_only("dreamer_v3", "12m", (6, False))) == 10_494_158
    assert count(shapes_only("dreamer_v3", "200m", (6, False))) == 165_948_686


def test_block_linear_is_block_diagonal_and_scaled_by_its_whole_input():
    torch.manual_seed(0)
    layer, x = Linear(800, 400, blocks=8), torch.randn(3, 2, 800)
    assert layer.weight.std().item() == pytest.approx(800**-0.5, rel=0.02)
    assert torch.allclose(layer(x), x @ torch.block_diag(*layer.weight), atol=1e-5)


def test_upconv_equals_upsampling_then_convolving():
    torch.manual_seed(0)
    layer, x = UpConv(3, 2), torch.randn(2, 4, 4, 3)
    layer.bias.data.normal_()
    upsampled = F.interpolate(x.permute(0, 3, 1, 2), scale_factor=2)
    expected = F.conv2d(upsampled, layer.weight.permute(0, 3, 1, 2), layer.bias, padding=2)
    assert torch.allclose(layer(x).permute(0, 3, 1, 2), expected, atol=1e-5)


def test_two_hot_values():
    head = TwoHotHead(1, 1, 1)
    assert head.bins[[128, 129, 254]].tolist() == pytest.approx([0.1705577, 0.3702054, 4.851652e8], rel=1e-6)
    weights = head.encode(torch.tensor([1.0, -0.1, 0.0, 1e12]))
    assert weights[0, 131:133].tolist() == pytest.approx([0.617329, 0.382671], abs=1e-6)
    assert weights[1, 126:128].tolist() == pytest.approx([0.586312, 0.413688], abs=1e-6)
    assert weights[2, 127] == weights[3, 254] == 1
    assert (weights > 0).sum(-1).tolist() == [2, 2, 1, 1]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(-1e8, 1e8, width=32))
def test_two_hot_decodes_to_its_target(value):
    head = TwoHotHead(1, 1, 1)
    assert head.mean(head.encode(torch.tensor(value)).log()).item() == pytest.approx(value, rel=1e-4, abs=1e-6)


def test_samples_follow_their_distributions():
    probs = torch.tensor([0.1, 0.6, 0.3])
    assert draw(probs, torch.rand(40_000, 3, generator=seeded())).mean(0) == pytest.approx(probs, abs=0.01)
    normal = Normal(torch.tensor([0.5]), torch.tensor([0.2]))
    assert normal.sample(torch.tensor([0.975])).item() == pytest.approx(stats.norm(0.5, 0.2).ppf(0.975))
    assert normal.sample(torch.zeros(1)).isfinite()
    assert normal.log_prob(torch.tensor([0.1])).item() == pytest.approx(stats.norm(0.5, 0.2).logpdf(0.1))
    assert normal.entropy().item() == pytest.approx(stats.norm(0.5, 0.2).entropy())


def test_kl_sums_over_latents():
    p, q = torch.tensor([[0.5, 0.5], [0.9, 0.1]]), torch.tensor([[0.25, 0.75], [0.5, 0.5]])
    assert kl(p, q).item() == pytest.approx(stats.entropy(p, q, axis=1).sum())


def test_values_at_initialisation():
    actions, config = ActionSpace(17, True), tiny(scale="paper", network__depth=16)
    agent, window = make_agent(config, actions, perturb=False), make_window(config, actions)
    seen, terms, scales, metrics = losses(agent, window)
    for head in (agent.world.reward, agent.behavior.critic):
        assert not head.mean(head(seen.features)).any()
    assert terms["rew"].detach() == pytest.approx(torch.full((6, 4), 5.541264))
    assert terms["repval"].detach() == pytest.approx(11.082527 * ~window["is_last"][1:-1])
    assert metrics["actor_entropy"].item() == pytest.approx(math.log(17), abs=1e-3)
    assert scales["cdp"] * terms["cdp"].mean().item() == pytest.approx(500, rel=0.15)

    first = window["is_first"][1:]
    assert not seen.state.deter[first].any()
    assert terms["cdp"][first].tolist() == [1, 1]
    terms["cdp"].sum().backward(retain_graph=True)
    assert all(w.grad.isfinite().all() for w in agent.parameters() if w.grad is not None)
    for name in ("rew", "repval"):
        assert not torch.autograd.grad(terms[name].sum(), seen.features, retain_graph=True)[0].any()

    std = make_agent(config, CONTINUOUS, perturb=False).behavior.actor(seen.features).std
    assert std.mean().item() == pytest.approx(0.8927, abs=2e-3)


def test_continue_target_holds_the_discount_and_ignores_time_limits():
    agent = make_agent(tiny())
    seen, terms, *_ = losses(agent, make_window(tiny()))
    p = agent.world.cont(seen.features).sigmoid()[..., 0]
    assert terms["con"][1, 0].item() == pytest.approx(-math.log(1 - p[1, 0].item()), rel=1e-5)
    alive = -(0.996997 * math.log(p[2, 1].item()) + 0.003003 * math.log(1 - p[2, 1].item()))
    assert terms["con"][2, 1].item() == pytest.approx(alive, rel=1e-5)


def test_lambda_returns_by_hand():
    reward, discount, value = torch.tensor([[9.0, 1, 2], [9, 0.9, 0.5], [9, 10, 20]])
    # R1 = 2 + 0.5 * 20 = 12; R0 = 1 + 0.9 * (0.25 * 10 + 0.75 * 12) = 11.35
    assert lambda_returns(reward, discount, value, 0.75).tolist() == pytest.approx([11.35, 12])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(2, 70), st.integers(0, 1000))
def test_lambda_returns_equal_the_recursion(length, seed):
    reward, discount, value, mix = torch.rand(4, length, generator=seeded(seed), dtype=torch.float64)
    expected = [value[-1]]
    for t in range(length - 1, 0, -1):
        expected.insert(0, reward[t] + discount[t] * ((1 - mix[t]) * value[t] + mix[t] * expected[0]))
    assert torch.allclose(lambda_returns(reward, discount, value, mix), torch.stack(expected[:-1]))


@pytest.mark.parametrize(("terminal", "expected"), [(True, 1.0), (False, 1 + 0.5 * 10)])
def test_replay_returns_stop_at_the_end_of_an_episode(terminal, expected):
    batch = {
        "reward": torch.tensor([0.0, 1, 0, 100]),
        "is_last": torch.tensor([False, True, False, False]),
        "is_terminal": torch.tensor([False, terminal, False, False]),
    }
    assert replay_returns(batch, torch.tensor([0.0, 10, 50, 50]), 0.5, 0.95)[0] == expected


def test_return_scale_is_updated_before_use_and_never_below_one():
    returns = 1000 * torch.randn(15, 33, generator=seeded())
    low, high = np.percentile(returns, [5, 95])
    scale = ReturnScale()
    assert scale(returns).item() == pytest.approx(0.01 * (high - low), rel=1e-5)
    assert scale(returns).item() == pytest.approx(0.0199 * (high - low), rel=1e-5)
    assert ReturnScale()(returns / 1000) == 1


def test_laprop_against_numpy():
    rng = np.random.default_rng(0)
    thetas = [rng.normal(size=(3, 2)), np.zeros(4)]
    weights = [torch.nn.Parameter(torch.tensor(theta, dtype=torch.float32)) for theta in thetas]
    optimizer = LaProp(weights, 0.1, Optimizer(warmup_updates=2))
    mu, nu = [0, 0], [0, 0]
    for n in range(1, 6):
        gradients = [rng.normal(size=theta.shape) * 10.0 ** (n - 3) for theta in thetas]
        optimizer.step([torch.tensor(g, dtype=torch.float32) for g in gradients])
        for i, g in enumerate(gradients):
            g = g / max(1, np.linalg.norm(g) / (0.3 * max(1e-3, np.linalg.norm(thetas[i]))))
            nu[i] = 0.999 * nu[i] + 0.001 * g**2
            mu[i] = 0.9 * mu[i] + 0.1 * g / (np.sqrt(nu[i] / (1 - 0.999**n)) + 1e-20)
            thetas[i] = thetas[i] - 0.1 * min(1, (n - 1) / 2) * mu[i] / (1 - 0.9**n)
            assert weights[i].detach().numpy() == pytest.approx(thetas[i], abs=1e-4)


def test_slow_copy_moves_by_steps_too_small_for_bfloat16():
    source = Linear(4, 4)
    source.bias.data.fill_(1)
    slow = Slow(source, 0.02)
    slow.network.bfloat16()
    source.bias.data.fill_(1.125)
    for _ in range(100):
        slow.follow(source)
    assert slow.network.bias[0].item() == pytest.approx(1.125 - 0.125 * 0.98**100, abs=2**-8)


def test_sinkhorn_spreads_samples_over_prototypes():
    logits = torch.randn(60, 6, generator=seeded()) + torch.tensor([8.0, 0, 0, 0, 0, 0])
    matrix = logits.exp().T.double().numpy()
    for _ in range(3):
        matrix = matrix / matrix.sum(1, keepdims=True) / 6
        matrix = matrix / matrix.sum(0, keepdims=True) / 60
    assert sinkhorn(logits).numpy() == pytest.approx(60 * matrix.T, rel=1e-4)
    assert sinkhorn(logits).sum(0).numpy() == pytest.approx(10, rel=0.05)


def test_shift_is_shared_within_a_row_and_repeats_edges():
    images = torch.randint(256, (3, 40, 8, 8, 2), generator=seeded(), dtype=torch.uint8)
    padded = np.pad(images, [(0, 0), (0, 0), (2, 2), (2, 2), (0, 0)], mode="edge")
    shifted = random_shift(images, 2, seeded()).numpy()
    found = [
        (y, x)
        for row in range(40)
        for y, x in np.ndindex(5, 5)
        if np.array_equal(padded[:, row, y : y + 8, x : x + 8], shifted[:, row])
    ]
    assert len(found) == 40
    assert {y for y, _ in found} == {x for _, x in found} == set(range(5))


@pytest.mark.parametrize("actions", [DISCRETE, CONTINUOUS])
def test_acting_step_by_step_gives_the_states_of_training(actions):
    config = tiny()
    agent, window = make_agent(config, actions), make_window(config, actions)
    noise = torch.rand(6, 4, 4, 4, generator=seeded())
    seen = agent.observe(window, seeded())
    state = {key: window[key][0] for key in ("deter", "stoch")}
    for t in range(1, 7):
        inputs = {
            "image": window["image"][t],
            "is_first": window["is_first"][t],
            "action": window["action"][t - 1],
        }
        state = agent.policy().step(state | inputs, {"latent": noise[t - 1], "action": torch.rand(4, actions.size)})
        assert relative_error(state["deter"], seen.state.deter[t - 1]) < 1e-5
        assert torch.equal(state["stoch"], agent.world.rssm.pack(seen.state)["stoch"][t - 1])


def test_the_rearranged_first_convolution_equals_convolving_and_pooling():
    layer, x = Conv(3, 5), torch.randn(2, 8, 12, 3, generator=seeded())
    plain = F.max_pool2d(layer(x).permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
    assert relative_error(layer.pooled(x), plain) < 1e-6


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_compiled_pooling_equals_torchs_own_and_breaks_ties_as_it_does(dtype):
    x, bias, dy = (torch.randint(-2, 2, s, generator=seeded()).to(dtype) for s in ((2, 4, 6, 5), (5,), (2, 2, 3, 5)))
    inputs = x.requires_grad_(), bias.requires_grad_()
    plain = F.max_pool2d((x + bias).permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
    with compiling(True):
        fast = max_pool(x, bias)
    assert "_MaxPool" in fast.grad_fn.name() and torch.equal(fast, plain)
    assert all(map(torch.equal, torch.autograd.grad(fast, inputs, dy), torch.autograd.grad(plain, inputs, dy)))
