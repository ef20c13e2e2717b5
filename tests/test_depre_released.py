"""The losses of DePre's authors' code, slips included, worked out row by row."""

import pytest
import torch
import torch.nn.functional as F
from helpers import reached, relative_error, seeded
from test_depre import encoded, make_agent, make_window
from torch.distributions import Normal, kl_divergence

from undistracted.schema import UserError


def test_each_term_by_hand():
    agent, generator = make_agent("depre_released"), seeded()
    own, seen = agent.objectives.depre_released, encoded(agent, make_window())
    z, slow = seen.posterior.sample(generator), seen.target.sample(generator)
    order = torch.rand(4, generator=generator).argsort()

    def step(k, history):
        net, x = own.transition, torch.cat([z[k], seen.action[k]], -1)
        for layer in (net.first, net.hidden, net.hidden, net.hidden):
            x = F.elu(layer(x))
        mean, spread = net.out(torch.cat([x, history], -1)).chunk(2, -1)
        return Normal(F.elu(mean), spread.tanh().exp()), net.history(x, history)

    q_1, history = step(0, torch.zeros(4, own.settings.units))
    q_2, _ = step(1, history)
    p_1 = Normal(seen.posterior.mean[1], seen.posterior.log_std[1].exp())
    gaps = [(q_2.mean[i] - slow[0, order[i]]) ** 2 - (q_2.mean[i] - slow[0, i]) ** 2 for i in range(4)]
    merged = [own.merge(torch.cat([slow[1, j], seen.action[1, j]])) for j in range(4)]
    logits = torch.stack([torch.stack([z[1, i] @ own.bilinear @ c for c in merged]) for i in range(4)])
    expected = {
        "ltc": kl_divergence(p_1, q_2).mean(),
        "club": (torch.stack(gaps) / (2 * q_1.stddev)).mean(),
        "nce": F.cross_entropy(logits, torch.arange(4)),
        "rec": (own.decoder(z[1]) - (seen.stacks[0] // 8 + 0.5) / 32 + 0.5).square().mean(),
    }
    terms, _ = own.losses(seen, seeded())
    assert order.tolist() != [0, 1, 2, 3]
    assert terms.keys() == expected.keys()
    assert max(relative_error(terms[name], expected[name]) for name in terms) < 1e-4


def test_only_nce_sees_the_future_and_c_never_trains():
    agent, window, later = make_agent("depre_released"), make_window(), make_window()
    own, later["image"][-1] = agent.objectives.depre_released, 0
    terms, others = (own.losses(encoded(agent, x), seeded())[0] for x in (window, later))
    assert [name for name in terms if terms[name] != others[name]] == ["nce"]

    def part(name):
        return name.removeprefix("objectives.depre_released.").split(".")[0]

    expected = {"ltc": "transition", "club": "transition", "nce": "bilinear", "rec": "decoder"}
    assert all(reached(agent, terms[name], part) == {"encoder", x} for name, x in expected.items())
    before = own.merge.weight.clone(), own.bilinear.clone()
    agent.update(window, seeded())
    assert torch.equal(own.merge.weight, before[0])
    assert not torch.equal(own.bilinear, before[1])


def test_another_window_length_is_refused():
    with pytest.raises(UserError, match="batch_length of 2"):
        make_agent("depre_released", replay__batch_length=1)
