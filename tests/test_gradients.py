"""Where gradients may and may not flow, and that the fast paths keep them."""

import pytest
import torch
from helpers import CONTINUOUS, DISCRETE, losses, make_agent, make_window, relative_error, seeded, tiny
from torch._dynamo.testing import CompileCounterWithBackend

from undistracted.models.dreamer import rssm
from undistracted.models.fast.fusion import compiling

MODULES = {
    "encoder": "world.encoder",
    "posterior": "world.rssm.posterior",
    "core": "world.rssm.core",
    "prior": "world.rssm.prior",
    "reward": "world.reward",
    "continue": "world.cont",
    "actor": "behavior.actor",
    "critic": "behavior.critic",
    "viewer": "viewer",
    "predictor": "objectives.cdp",
    "project": "objectives.redundancy_reduction",
    "decoder": "objectives.reconstruction",
    "action_head": "objectives.action_prediction",
    "value_head": "objectives.value_prediction",
    "project_embed": "objectives.prototypes.project_embed",
    "project_state": "objectives.prototypes.project_state",
    "prototypes": "objectives.prototypes.prototypes",
}
STATE = {"encoder", "posterior", "core"}
COMMON = {
    "dyn": STATE | {"prior"},
    "rep": STATE,
    "rew": STATE | {"reward"},
    "con": STATE | {"continue"},
    "repval": STATE | {"critic"},
    "policy": {"actor"},
    "value": {"critic"},
}
NO_DECODER = COMMON | {"viewer": {"viewer"}}
CDP = NO_DECODER | {"cdp": STATE | {"predictor"}}
ROUTES = {
    "dreamer_v3": COMMON | {"rec": STATE | {"decoder"}},
    "dreamer_cdp": CDP,
    "cdp_curious": CDP,
    "r2dreamer": NO_DECODER | {"barlow": STATE | {"project"}},
    "cdp_no_prediction": NO_DECODER,
    "cdp_no_reward_gradient": CDP | {"rew": {"reward"}, "repval": {"critic"}},
    "cdp_no_kl": CDP | {"dyn": set(), "rep": set()},
    "mudreamer": NO_DECODER
    | {
        "repval": {"critic"},
        "action_prediction": STATE | {"action_head"},
        "value_prediction": STATE | {"value_head"},
    },
    "dreamer_pro": NO_DECODER
    | {
        "swav": {"encoder", "project_embed"},
        "temp": STATE | {"project_state"},
        "norm": STATE | {"project_embed", "project_state"},
    },
}


def gradients(loss, agent):
    weights = {name: w for name, w in agent.named_parameters() if w.requires_grad}
    found = torch.autograd.grad(loss, list(weights.values()), retain_graph=True, materialize_grads=True)
    return dict(zip(weights, found))


def reached(loss, agent):
    names = [name for name, gradient in gradients(loss, agent).items() if gradient.any()]
    return {next(short for short, prefix in MODULES.items() if name.startswith(prefix)) for name in names}


@pytest.mark.parametrize("actions", [DISCRETE, CONTINUOUS], ids=["discrete", "continuous"])
@pytest.mark.parametrize("method", ROUTES)
def test_which_loss_reaches_which_module(method, actions):
    config = tiny(method, viewer_steps=2, losses__free_nats=0)
    agent = make_agent(config, actions)
    _, terms, scales, _ = losses(agent, make_window(config, actions))
    assert {name: reached(scales[name] * term.mean(), agent) for name, term in terms.items()} == ROUTES[method]


def test_prototypes_learn_after_their_freeze():
    config = tiny("dreamer_pro", objectives__prototypes__freeze_updates=1)
    agent, window = make_agent(config), make_window(config)
    assert "prototypes" not in reached(losses(agent, window)[1]["swav"], agent)
    agent.prepare(torch.device("cpu"), torch.float32)
    agent.update(window, seeded())
    assert "prototypes" in reached(losses(agent, window)[1]["swav"], agent)


def steps_reached(loss, tensor):
    gradient = torch.autograd.grad(loss, tensor, retain_graph=True)[0]
    return gradient.flatten(2).any(-1).nonzero().tolist()


@pytest.mark.parametrize("term", ["cdp", "dyn"])
def test_predictions_reach_only_earlier_frames_of_their_episode(term):
    config = tiny(losses__free_nats=0)
    seen, terms, *_ = losses(make_agent(config), make_window(config))
    assert steps_reached(terms[term][2, 3], seen.embed) == [[0, 3], [1, 3]]
    assert steps_reached(terms[term][4, 0], seen.embed) == [[2, 0], [3, 0]]  # its episode starts at step 2


def test_action_predictor_cannot_see_the_answer():
    config = tiny("mudreamer")
    agent, window = make_agent(config), make_window(config)
    seen, terms, *_ = losses(agent, window)
    assert steps_reached(terms["action_prediction"][2, 3], seen.features) == [[1, 3]]
    assert torch.equal(terms["action_prediction"] == 0, window["is_first"][1:])


def test_free_nats_stop_the_gradient():
    config = tiny(losses__free_nats=100)
    agent = make_agent(config)
    terms = losses(agent, make_window(config))[1]
    assert reached(terms["dyn"].sum() + terms["rep"].sum(), agent) == set()


def test_nothing_crosses_an_episode_start():
    config = tiny()
    agent, window, other = make_agent(config), make_window(config), make_window(config, seed=1)
    changed = {key: torch.cat([other[key][:3], x[3:]]) for key, x in window.items()}
    before, after = (agent.observe(w, seeded()).features for w in (window, changed))
    assert torch.equal(before[2:, 0], after[2:, 0])
    assert not torch.equal(before[2, 3], after[2, 3])


@pytest.mark.parametrize("method", ROUTES)
def test_first_update_changes_no_weight_and_the_second_does(method):
    config = tiny(method)
    agent, window = make_agent(config), make_window(config)
    agent.prepare(torch.device("cpu"), torch.float32)
    weights = {
        name: w for name, w in agent.named_parameters() if w.requires_grad and "prototypes.prototypes" not in name
    }
    before = {name: w.clone() for name, w in weights.items()}
    update = agent.update(window, seeded())
    assert all(torch.equal(before[name], w) for name, w in weights.items())
    assert update.surprise.shape == (6, 4)
    agent.update(window, seeded())
    assert not torch.equal(before["world.rssm.core.gates.weight"], agent.world.rssm.core.gates.weight)
    assert all(w.isfinite().all() for w in weights.values())


@pytest.mark.parametrize(
    ("method", "encoder", "dynamics"),
    [("dreamer_v3", 4e-5, 4e-5), ("dreamer_cdp", 6e-6, 4e-4), ("cdp_no_prediction", 6e-6, 4e-4)],
)
def test_each_module_has_the_papers_rate(method, encoder, dynamics):
    agent = make_agent(tiny(method, viewer_steps=1))
    agent.prepare(torch.device("cpu"), torch.float32)
    rates = {weight: optimizer.rate for optimizer in agent.optimizers.values() for weight in optimizer.weights}
    for name, weight in agent.named_parameters():
        fast = name.startswith(("world.rssm", "objectives.cdp"))
        expected = encoder if name.startswith("world.encoder") else dynamics if fast else 4e-5
        assert rates.get(weight) == (None if "slow" in name else expected), name


def test_surprise_is_the_scaled_model_loss():
    config = tiny(viewer_steps=2)
    agent, window = make_agent(config), make_window(config)
    terms = losses(agent, window)[1]
    agent.prepare(torch.device("cpu"), torch.float32)
    expected = 500 * terms["cdp"] + terms["rew"] + terms["con"] + terms["dyn"] + 0.1 * terms["rep"]
    assert torch.allclose(agent.update(window, seeded()).surprise, expected)


def total_and_gradients(agent, window):
    agent.behavior.return_scale.bounds.zero_()
    _, terms, scales, _ = losses(agent, window)
    total = sum(scales[name] * term.mean() for name, term in terms.items())
    weights = {name: w for name, w in agent.named_parameters() if w.requires_grad}
    return {"total": total} | dict(zip(weights, torch.autograd.grad(total, list(weights.values()))))


def test_deferred_weight_gradients_equal_plain_autograd(monkeypatch):
    def plain_scan(step, layers, state, inputs):
        outputs = []
        for step_inputs in zip(*inputs):
            state, extras = step(state, *step_inputs)
            outputs.append((*state, *extras))
        return [torch.stack(sequence) for sequence in zip(*outputs)]

    config = tiny(losses__free_nats=0)
    agent, window = make_agent(config), make_window(config)
    fast = total_and_gradients(agent, window)
    monkeypatch.setattr(rssm, "scan", plain_scan)
    plain = total_and_gradients(agent, window)
    assert max(relative_error(fast[name], plain[name]) for name in plain) < 1e-5


def compiling_errors():
    config = tiny(losses__free_nats=0, viewer_steps=2, network__vision="full")
    agent, window = make_agent(config), make_window(config)
    eager = total_and_gradients(agent, window)
    with compiling(True):
        compiled = total_and_gradients(agent, window)
    return [relative_error(compiled[name], eager[name]) for name in eager]


def test_traced_losses_and_gradients_equal_eager():
    """All of compiling but the C++, which takes minutes."""
    backend = CompileCounterWithBackend("aot_eager")
    with torch.compiler.set_stance(force_backend=backend):
        assert max(compiling_errors()) < 1e-4
    assert backend.frame_count > 10


@pytest.mark.slow
def test_compiled_losses_and_gradients_equal_eager():
    assert 0 < max(compiling_errors()) < 1e-4
