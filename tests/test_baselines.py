"""What tells each of Table 1's nine baselines from the others."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CONTINUOUS, Cue, reached, relative_error, seeded, tiny
from test_depre import make_window as sac_window
from test_pathwise import count, make_agent, make_window, randn
from torch.distributions import Normal

from undistracted import agents
from undistracted.compose import compose
from undistracted.config import Gates
from undistracted.models.objectives.bisimulation import bisimulation_loss
from undistracted.models.objectives.spr import spr_loss
from undistracted.models.pathwise.latents import kl_loss
from undistracted.models.pathwise.worlds import squared_error
from undistracted.models.pathwise.worlds.single import gate_loss
from undistracted.models.pathwise.worlds.tpc import information, pairwise_log_density
from undistracted.training.trainer import Trainer


def observed(agent, **changed):
    batch = agent.batch(make_window() | changed)
    return batch, agent.world.observe(batch, seeded())


def terms_of(agent):
    return agent.world.losses(*observed(agent))[0]


def part(name):
    """`encoder.early`, `filter.prior` or `reward`."""
    return ".".join(name.split(".")[: 2 if name.startswith(("encoder.", "filter.")) else 1])


def scramble(*modules):
    for module in modules:
        for weight in module.parameters():
            weight.data += 1 + randn(*weight.shape)


def actions_of(agent):
    policy, window = agent.policy(greedy=True), make_window()
    state = policy.initial(4)
    for image, is_first in zip(window["image"], window["is_first"]):
        state = policy(state | {"image": image, "is_first": is_first}, seeded())
    return state["action"]


def paper(method, **settings):
    config = compose({"method": method, "task": "cheetah_run", "scale": "paper"} | settings)
    with torch.device("meta"):
        return agents.build(config, CONTINUOUS)


@pytest.mark.parametrize(
    ("method", "features", "batch", "updates"),
    [
        ("dreamer_v1", 230, (51, 50), 600),
        ("dreamer_v2", 1224, (51, 16), 900),
        ("tia", 230, (51, 50), 600),
        ("denoised_mdp", 140, (51, 50), 600),
        ("vsg", 2048, (51, 50), 850),
        ("iso_dream", 250, (51, 50), 600),
        ("tpc", 230, (51, 250), 2500),
        ("dbc", 50, (4, 128), 2500),
        ("spr", 50, (9, 512 + 128), 1500),
    ],
)
def test_published_sizes_and_the_updates_in_10_000_steps(method, features, batch, updates):
    agent = paper(method)
    with torch.device("meta"):
        latent = agent.policy().latent(agent.policy().initial(1))
    assert (latent.shape[1], agent.windows.shape, agent.updates_due(agent.config, 2500, 2500)) == (
        features,
        batch,
        updates,
    )


def test_published_settings_by_task_and_background():
    natural = {"background": "natural"}
    assert [paper("tpc", **x).config.world.reward for x in ({}, natural)] == [1, 1000]
    assert [paper("denoised_mdp", **x).config.world.own["beta"] for x in ({}, natural)] == [1, 0.125]
    assert paper("denoised_mdp").world.alpha == pytest.approx(1.72, abs=0.01)
    assert [paper("spr", task=x).settings.auxiliary_rate for x in ("cheetah_run", "cup_catch")] == [2e-4, 1e-3]
    assert count(paper("dbc").encoder) == 1_990_518


def kl_gradients(method, scale):
    """Of the method's loss and of the plain KL, for the posterior and the prior; and each step's KL."""
    world = make_agent(method).world
    latent = world.dynamics.latent
    stats = [(scale * x).requires_grad_() for x in randn(2, 6, 4, latent.outputs)]
    plain = latent.kl(*stats)
    ours = kl_loss(latent, *stats, world.settings.kl)
    return torch.autograd.grad(ours, stats), torch.autograd.grad(plain.mean(), stats), plain


def test_dreamer_floors_the_mean_kl_and_does_not_balance_it():
    agent = make_agent("dreamer_v1")
    terms, metrics = agent.world.losses(*observed(agent))
    assert metrics["kl"] < 3
    assert "filter.prior" not in reached(agent.world, sum(terms.values()), part)
    ours, plain, steps = kl_gradients("dreamer_v1", 0.6)
    assert steps.min() < 3 < steps.mean()
    assert max(map(relative_error, ours, plain)) < 1e-6


@pytest.mark.parametrize("method", ["dreamer_v2", "vsg", "iso_dream"])
def test_dreamer_v2_balances_the_kl(method):
    (posterior, prior), plain, _ = kl_gradients(method, 1)
    assert max(relative_error(posterior, 0.2 * plain[0]), relative_error(prior, 0.8 * plain[1])) < 1e-6


def test_dreamer_v2_samples_one_hot_vectors_that_pass_gradients_and_hides_the_first_action():
    agent = make_agent("dreamer_v2")
    batch, seen = observed(agent)
    stoch = seen["states"][..., 12:].unflatten(-1, (4, 3))
    assert torch.equal(stoch, F.one_hot(stoch.argmax(-1), 3).float())
    assert "filter.posterior" in reached(agent.world, stoch[0, ..., 0].sum(), part)
    assert batch.action.flatten(1).any(1).tolist() == [False] + [True] * 5


def test_tia_sends_the_reward_to_its_distractor_only_reversed():
    agent = make_agent("tia")
    world, (batch, seen) = agent.world, observed(agent)
    terms, _ = world.losses(batch, seen)
    task, distractor = {"encoder", "filter"}, {"distractor_encoder", "distractor"}
    assert reached(world, terms["reward"]) == task | {"reward"}
    assert reached(world, terms["adversarial"]) == distractor
    assert reached(world, terms["distractor_image"]) == distractor | {"solo_decoder"}
    assert reached(world, terms["image"]) == task | distractor | {"task_decoder", "distractor_decoder", "mask"}
    assert [reached(world, loss) for loss in world.adversary_losses(batch, seen)] == [{"probe"}] * 20
    weight = next(world.distractor_encoder.parameters())
    probe_error = (world.probe(seen["distractor"]) - batch.reward).square().mean() / 2
    ours, plain = (torch.autograd.grad(x, weight, retain_graph=True)[0] for x in (terms["adversarial"], probe_error))
    assert relative_error(ours, -20_000 * plain) < 1e-5


def test_tia_composes_two_layers_and_acts_without_the_distractor():
    agent = make_agent("tia")
    x = agent.world.pictures(observed(agent)[1])
    mask = x["mask"] + 0.5
    assert relative_error(x["reconstruction"], mask * x["task_layer"] + (1 - mask) * x["distractor_layer"]) < 1e-5
    before = actions_of(agent)
    scramble(*agent.world.groups()["distractor"], agent.world.probe, agent.world.distractor_decoder)
    assert torch.equal(before, actions_of(agent))


def test_tias_adversarial_term_does_not_throttle_its_task_branch():
    weak, strong = (make_agent("tia", world__tia__adversarial=x, pathwise__epsilon=1) for x in (0, 1e9))
    for agent in (weak, strong):
        agent.update(make_window(), seeded())
    assert torch.equal(weak.optimizers.task.master, strong.optimizers.task.master)
    assert not torch.equal(weak.optimizers.distractor.master, strong.optimizers.distractor.master)
    assert set(weak.optimizers.adversary.adam.steps.tolist()) == {20}


def test_denoised_mdp_keeps_actions_and_x_out_of_ys_prior_and_y_out_of_the_return():
    agent = make_agent("denoised_mdp")
    both, state, noise = agent.world.filter, randn(4, 32), randn(4, 8)
    first, second = (both(both(state, action, noise), action, noise).chunk(2, -1) for action in randn(2, 4, 3))
    assert (torch.equal(first[0], second[0]), torch.equal(first[1], second[1])) == (False, True)
    other_x = torch.cat([-state[:, :16], state[:, 16:]], -1)
    assert torch.equal(*(both(x, randn(4, 3), noise)[:, 16:] for x in (state, other_x)))

    def imagined():
        return agent.behavior.losses(agent.world.dynamics, agent.world.reward, state[:, :16], seeded())[0]["actor"]

    before, acted = imagined(), actions_of(agent)
    scramble(both.y, agent.world.noise_reward)
    assert imagined() == before
    assert not torch.equal(acted, actions_of(agent))  # the joint posterior reads y


def test_denoised_mdp_floors_each_step_of_x_and_charges_y_less():
    ours, plain, steps = kl_gradients("denoised_mdp", 0.6)
    assert relative_error(ours[0], plain[0] * (steps > 3)[..., None]) < 1e-6
    agent = make_agent("denoised_mdp", world__denoised_mdp={"alpha": 32, "beta": 0.125})  # 2 at 16 pixels
    terms, metrics = agent.world.losses(*observed(agent))
    assert terms["noise_kl"].item() == pytest.approx(metrics["noise_kl"].item() / 4)
    assert reached(agent.world, terms["reward"]) >= {"reward", "noise_reward"}
    _, seen = observed(agent)
    later = seen | {"noise": torch.cat([seen["noise"][:1], -seen["noise"][1:]])}
    first, second = agent.world.pictures(seen), agent.world.pictures(later)
    assert [torch.equal(first[kind], second[kind]) for kind in ("signal", "reconstruction")] == [True, False]


def test_vsg_gates_are_binary_and_still_learn():
    agent = make_agent("vsg")
    cell, x, deter = agent.world.filter.cell, randn(500, 10), randn(500, 12)
    noise = torch.rand(500, 12, generator=seeded())
    following, logits = cell(x, deter, noise)
    candidate, _ = cell(x, deter, torch.zeros(500, 12))
    closed = noise >= logits.sigmoid()
    assert 0.5 < closed.float().mean() < 0.9
    assert torch.equal(following, torch.where(closed, deter, candidate))
    assert torch.autograd.grad(following[closed].sum(), cell.linear.bias)[0][24:].all()
    assert "filter.cell" in reached(agent.world, terms_of(agent)["gates"], part)


def test_vsg_penalty_by_hand():
    assert gate_loss(torch.full((2, 3, 1024), 0.4).logit(), Gates()) == pytest.approx(0.01)
    one = 0.5 * math.log(0.5 / 0.4) + 0.5 * math.log(0.5 / 0.6)
    assert gate_loss(torch.zeros(2, 3, 1024), Gates()) == pytest.approx(0.1 * 1024 * one, rel=1e-4)


def test_iso_dream_routes_inverse_dynamics_to_the_controllable_encoder():
    agent = make_agent("iso_dream")
    batch, seen = observed(agent)
    terms, embed = terms_of(agent), agent.world.encoder(batch.pixels)
    assert reached(agent.world, terms["inverse"], part) == {"inverse", "encoder.early", "encoder.late"}
    assert reached(agent.world, terms["reward"]) == {"encoder", "filter", "reward"}
    assert reached(agent.world, seen["free"].sum(), part) == {"encoder.early", "free_encoder", "free"}
    expected = squared_error(agent.world.inverse(embed.diff(dim=0)), make_window()["action"][1:-1])
    assert relative_error(terms["inverse"], expected) < 1e-5


def test_iso_dreams_free_branch_sees_no_action_and_no_frame_from_40_on():
    published = {"static_frames": 10, "blind_steps": 9}
    agent = make_agent("iso_dream", world__iso_dream=published, replay__batch_length=50, pathwise__random_steps=500)
    window = {key: torch.cat([make_window(i)[key] for i in range(8)])[:51] for key in make_window()}

    def seen(key=None, frames=None):
        changed = {key: window[key].clone()} if key else {}
        for x in changed.values():
            x[1:][frames] = 0
        return observed(agent, **window | changed)[1]

    before = seen()
    assert torch.equal(before["free"], seen("action", slice(None))["free"])
    assert torch.equal(before["free"], seen("image", slice(40, None))["free"])
    assert (before["free"] != seen("image", 39)["free"]).flatten(1).any(1).tolist() == [False] * 39 + [True] * 10
    assert [torch.equal(before["static"], seen("image", frame)["static"]) for frame in (9, 10)] == [False, True]
    x = agent.world.pictures(before)
    assert (x["static_layer"] == x["static_layer"][0]).all()
    layers = [(x[f"{k}_mask"] + 0.5, x[f"{k}_layer"]) for k in ("controllable", "noncontrollable", "static")]
    assert relative_error(x["reconstruction"], sum(mask * layer for mask, layer in layers)) < 1e-5
    assert torch.allclose(sum(mask for mask, _ in layers), torch.tensor(1.0))


def test_tpc_codes_only_the_current_frame_and_its_reward_spares_the_prior():
    agent, window = make_agent("tpc"), make_window()
    _, seen = observed(agent)
    _, other = observed(
        agent, action=-window["action"], image=torch.cat([0 * window["image"][:6], window["image"][6:]])
    )
    assert torch.allclose(seen["code"][-1], other["code"][-1])
    assert not torch.allclose(seen["states"][-1], other["states"][-1])
    terms = terms_of(agent)
    assert ["filter.prior" in reached(agent.world, terms[x], part) for x in ("reward", "temporal")] == [False, True]
    assert agent.reconstruct({key: x[:, :1] for key, x in window.items()}, seeded()) == {}
    assert observed(agent, image=0 * window["image"])[1]["code"].std((0, 1)).max() < 1e-6
    assert agent.world.losses(*observed(agent, image=0 * window["image"]))[0]["static"].abs() < 1e-6


def test_tpc_losses_by_brute_force():
    agent = make_agent("tpc")
    _, seen = observed(agent)
    code, noisy = seen["code"], seen["noisy"]
    mean, spread = agent.world.filter.prior(seen["states"][..., :12]).chunk(2, -1)
    std = F.softplus(spread) + 1e-4

    def contrast(times, mean, std):
        scores = torch.stack([Normal(mean[t], std[t]).log_prob(noisy[t][:, None]).sum(-1) for t in times])
        return (scores.diagonal(dim1=1, dim2=2) - scores.exp().mean(-1).log()).mean()

    likelihood = Normal(mean, std).log_prob(code)[2:].sum(-1).mean()
    expected = {
        "temporal": -contrast(range(2, 6), mean, std),
        "static": -contrast(range(6), code, torch.full_like(code, 0.2)),
        "centring": 0.01 * code.mean((0, 1)).norm() ** 2,
    }
    for updates, weight in ((0, 0.06), (1, 0.07), (4, 0.1), (99, 0.1)):  # of five that train only the model
        agent.world.updates.fill_(updates)
        terms = terms_of(agent)
        assert all(abs(terms[k] - x) < 1e-4 for k, x in (expected | {"consistency": -weight * likelihood}).items())
    apart = 100 * randn(2, 4, 3)
    assert information(pairwise_log_density(apart, apart, torch.ones(2, 4, 3))) == pytest.approx(math.log(4))


def test_tpc_trains_only_its_model_at_first(tmp_path):
    trainer = Trainer(tiny("tpc", env__count=1), [Cue(False)], tmp_path)
    before = trainer.agent.optimizers.actor.master.clone()
    for updates in (5, 6):
        while trainer.updates < updates:
            trainer.step()
        assert torch.equal(before, trainer.agent.optimizers.actor.master) == (updates == 5)
        assert ("loss/actor" in trainer.metrics()) == (updates == 6)


def sac_agent(method, **settings):
    agent = agents.build(tiny(method, **settings), CONTINUOUS)
    agent.prepare(torch.device("cpu"), torch.float32)
    return agent


def sac_part(name):
    return name.split(".")[2 if name.startswith("objectives") else 0]


def test_dbc_routes_and_values():
    agent = sac_agent("dbc")
    scramble(agent.target_encoder)
    objective, seen = agent.objectives.bisimulation, agent.encode(sac_window(), agent.target_encoder)
    terms, _ = objective.losses(seen, seeded(1))
    assert {name: reached(agent, term, sac_part) for name, term in terms.items()} == {
        "transition": {"encoder", "transition"},
        "reward": {"encoder", "transition", "reward"},
        "bisimulation": {"encoder"},
    }
    z, following = agent.encoder(seen.stacks[:2]).mean
    mean, spread = objective.transition(torch.cat([z, sac_window()["action"][2]], -1)).chunk(2, -1)
    predicted = Normal(mean, 1e-4 + 9.9999 * spread.sigmoid())
    assert relative_error(terms["transition"], -predicted.log_prob(following).mean() - math.log(2 * math.pi) / 2) < 1e-5
    sample = mean + predicted.scale * torch.randn(4, 6, generator=seeded(1))
    assert (
        relative_error(terms["reward"], (objective.reward(sample)[:, 0] - torch.arange(12, 16)).square().mean()) < 1e-5
    )


def test_dbc_spaces_latents_by_their_rewards_and_futures():
    z, swap, same = torch.tensor([[0.0, 0], [0.5, 3]], requires_grad=True), torch.tensor([1, 0]), torch.zeros(2, 2)
    for gap, closer in ((0.0, True), (9.0, False)):
        loss = bisimulation_loss(z, torch.tensor([[0], [gap]]), same, same, swap, 0.99)
        stepped = z - 0.01 * torch.autograd.grad(loss, z)[0]
        assert ((stepped[1] - stepped[0] < z[1] - z[0]) == closer).all()
    inputs = torch.tensor([[0], [2.0]]), torch.tensor([[0, 0], [3.0, 0]]), torch.tensor([[1, 1], [5.0, 1]])
    assert bisimulation_loss(z, *inputs, swap, 0.5) == ((0.125 - (1.5 + 0.5 * 5)) ** 2 + (2.5 - 1.5) ** 2) / 2
    assert bisimulation_loss(z, *inputs, torch.arange(2), 0.5) == 0


def test_spr_loss_is_two_minus_twice_the_cosine():
    a, b = randn(2, 3, 5, 6)
    expected = 2 - 2 * F.cosine_similarity(a, b, -1).mean().item()
    assert [spr_loss(a, x).item() for x in (b, 2 * b, a, -a)] == pytest.approx([expected, expected, 0, 4])


def test_spr_predicts_from_the_first_stack_and_the_actions_alone():
    agent, window, predicted = sac_agent("spr"), sac_window(), []
    objective = agent.objectives.spr
    objective.projector.register_forward_pre_hook(lambda _, inputs: predicted.append(inputs[0]))

    def loss(**changed):
        return objective.losses(agent.encode(window | changed, agent.target_encoder), seeded())[0]["spr"]

    action = window["action"].clone().requires_grad_()
    assert reached(agent, loss(action=action), sac_part) == {"encoder", "transition", "projector", "predictor"}
    assert torch.autograd.grad(predicted[0][-1].sum(), action)[0][2].any()
    assert loss(reward=-window["reward"]) == loss()
    assert loss(image=torch.cat([window["image"][:3], 0 * window["image"][3:]])) != loss()
    assert all(torch.equal(x, predicted[0]) for x in predicted)


def test_spr_draws_its_own_windows_shifts_each_stack_and_steps_before_the_actor(tmp_path, monkeypatch):
    trainer = Trainer(tiny("spr", env__count=1, sac__random_decisions=50), [Cue(False)], tmp_path)
    for _ in range(45):
        trainer.step()
    numbers = np.stack([trainer.sampler.sample() for _ in range(100)])
    assert set(numbers[:, 2, :4].ravel() % 9) == set(range(8))  # the critics get every transition of an episode
    assert set(numbers[:, 2, 4:].ravel() % 9) == set(range(6))

    agent, still = sac_agent("spr"), sac_window()
    still["image"][:] = still["image"][0].clone()
    stacks = agent.encode(still, agent.target_encoder, seeded()).stacks
    assert not torch.equal(stacks[0], stacks[1])
    assert torch.equal(stacks[..., :3], stacks[..., 6:])

    order, real, spr = [], agents.sac.descend, agent.objectives.spr
    names = {optimizer: name for name, optimizer in agent.optimizers.items()}
    monkeypatch.setattr(agents.sac, "descend", lambda x, *own: (order.append(names[own[0]]), real(x, *own)))
    before = spr.slow_projector.network[0].weight.clone()
    agent.update(sac_window(), seeded())
    assert order == ["critic", "auxiliary_0", "actor"]
    assert torch.allclose(spr.slow_projector.network[0].weight, before.lerp(spr.projector[0].weight, 0.05), atol=1e-7)
    rates = {o.rate: set(o.weights) for name, o in agent.optimizers.items() if name.startswith("auxiliary")}
    assert (sorted(rates), rates[3e-3]) == ([1e-3, 3e-3], set(agent.encoder.parameters()))
