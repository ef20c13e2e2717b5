"""DreamerV3 against an independent implementation. Optional: docs/speed.md says how to install it."""

import pytest
import torch
from helpers import CONTINUOUS, DISCRETE, losses, make_agent, make_window, relative_error, seeded, tiny

from undistracted.config import Optimizer
from undistracted.models.distributions import Normal, draw
from undistracted.models.optimizer import LaProp

peer = pytest.importorskip("sheeprl.algos.dreamer_v3_5.dreamer_v3_5")
adapter = pytest.importorskip("sheeprl_peer")

DETER, SIDE, CHANNELS, BLOCKS = 32, 4, 16, 8
CONFIG = {"env__image_size": 64, "network__depth": CHANNELS // 4, "behavior__horizon": 15}


def translate(ours):
    """Our tensors, by name, as one list in the order and layout of the peer's parameters.

    The peer puts z before h, and flattens feature maps channel first.
    """

    def linear(name, inputs=lambda x: x, outputs=lambda x: x):
        return [inputs(outputs(ours[f"{name}.weight"][0]).T), outputs(ours[f"{name}.bias"])]

    def block(name, outputs=lambda x: x):
        return [outputs(ours[f"{name}.weight"]), outputs(ours[f"{name}.bias"].view(BLOCKS, -1)).flatten()]

    def dense(name, inputs=lambda x: x):
        return [*linear(f"{name}.linear", inputs), ours[f"{name}.norm.gain"]]

    def hidden(name, layers, inputs=lambda x: x):
        rest = (x for i in range(1, layers) for x in dense(f"{name}.hidden.{i}"))
        return [*dense(f"{name}.hidden.0", inputs), *rest]

    def head(name, layers):
        return hidden(name, layers, z_first) + linear(f"{name}.out")

    def conv(name):
        return [ours[f"{name}.weight"].permute(0, 3, 1, 2), ours[f"{name}.bias"]]

    def z_first(x):
        return x.roll(-DETER, -1)

    def channel_first(x):
        return x.unflatten(-1, (SIDE * SIDE, -1)).mT.flatten(-2)

    encoder, rssm, decoder = "world.encoder", "world.rssm", "objectives.reconstruction.decoder"
    tensors = []
    for i in range(4):
        tensors += [*conv(f"{encoder}.convs.{i}"), ours[f"{encoder}.norms.{i}.gain"]]
    for part in ("deter", "stoch", "action"):
        tensors += dense(f"{rssm}.core.embed_{part}")
    tensors += [*block(f"{rssm}.core.hidden.linear"), ours[f"{rssm}.core.hidden.norm.gain"]]
    tensors += block(f"{rssm}.core.gates")
    tensors += dense(f"{rssm}.posterior.hidden", lambda x: torch.cat([x[:, :DETER], channel_first(x[:, DETER:])], 1))
    tensors += linear(f"{rssm}.posterior.out") + hidden(f"{rssm}.prior", 2) + linear(f"{rssm}.prior.out")
    tensors += block(f"{decoder}.from_deter", channel_first) + hidden(f"{decoder}.from_stoch", 1)
    tensors += linear(f"{decoder}.from_stoch.out", outputs=channel_first)
    for i in range(4):
        tensors += [ours[f"{decoder}.norms.{i}.gain"], *conv(f"{decoder}.convs.{i}")]
    tensors += head("world.reward", 1) + head("world.cont", 1) + head("behavior.actor", 3)
    if "behavior.actor.spread.bias" in ours:
        tensors[-2:] = [torch.cat(pair) for pair in zip(tensors[-2:], linear("behavior.actor.spread"))]
    return tensors + head("behavior.critic", 3), head


@pytest.mark.parametrize("free_nats", [1.0, 0.0])
@pytest.mark.parametrize("actions", [DISCRETE, CONTINUOUS], ids=["discrete", "continuous"])
def test_losses_and_gradients_agree(actions, free_nats, monkeypatch):
    config = tiny("dreamer_v3", losses__free_nats=free_nats, **CONFIG)
    agent, window = make_agent(config, actions), make_window(config, actions)
    agent.behavior.return_scale.bounds[1] = 3
    _, terms, scales, _ = losses(agent, window)
    sum(scales[name] * term.mean() for name, term in terms.items()).backward()

    fabric, cfg, world, actor, critic, slow_critic = adapter.build(config, actions, "cpu", "32-true")
    weights, head = translate(agent.state_dict())
    theirs = [*world.parameters(), *actor.parameters(), *critic.parameters()]
    slow = zip(slow_critic.parameters(), head("behavior.slow_critic.network", 3), strict=True)
    for target, source in [*zip(theirs, weights, strict=True), *slow]:
        assert target.shape == source.shape
        target.data.copy_(source)

    # The peer draws in the same order, so our generator gives it our samples.
    generator = seeded()

    def sample_latent(logits):
        probs = logits.softmax(-1)
        return (draw(probs, torch.rand(probs.shape, generator=generator)) + probs - probs.detach()).flatten(-2)

    def sample_action(dist):
        noise = torch.rand(dist.mean.shape, generator=generator)
        return draw(dist.probs, noise) if actions.discrete else Normal(dist.mean, dist.stddev).sample(noise)

    monkeypatch.setattr(world.rssm, "sample", sample_latent)
    monkeypatch.setattr(torch.distributions.OneHotCategorical, "sample", sample_action)
    monkeypatch.setattr(torch.distributions.Independent, "sample", sample_action)

    class Log(dict):
        disabled, update = False, dict.__setitem__

    data = adapter.batch(window)
    moments, log = peer.Moments(0.99, 1.0, 0.05, 0.95), Log(used=True)
    moments.high.fill_(3)
    optimizer = fabric.setup_optimizers(torch.optim.SGD(theirs, lr=0))
    peer.train(fabric, cfg, world, actor, critic, slow_critic, optimizer, moments, data, log, [actions.size])

    terms["state"] = terms["dyn"] + 0.1 * terms["rep"]
    names = {"rec": "observation", "rew": "reward", "con": "continue", "repval": "replay_value"}
    names |= {name: name for name in ("state", "policy", "value")}
    errors = [relative_error(terms[ours].mean(), log[f"Loss/{name}_loss"]) for ours, name in names.items()]
    gradients, _ = translate({name: w.grad for name, w in agent.named_parameters()})
    errors += [relative_error(ours, weight.grad) for ours, weight in zip(gradients, theirs)]
    assert all(weight.grad.any() for weight in theirs[:-2] if free_nats == 0)
    print(f"largest relative error: losses {max(errors[:7]):.1e}, gradients {max(errors[7:]):.1e}")
    assert max(errors) < 1e-4


def test_optimizers_agree():
    from sheeprl.algos.dreamer_v3_5.optim import LaProp as PeerLaProp

    generator = seeded()
    start = torch.randn(5, 3, generator=generator)
    ours, theirs = torch.nn.Parameter(start.clone()), torch.nn.Parameter(start.clone())
    optimizer = LaProp([ours], 0.01, Optimizer(warmup_updates=3))
    reference = PeerLaProp([theirs], lr=0.01, betas=(0.9, 0.999), eps=1e-20, agc=0.3, agc_pmin=1e-3, warmup=3)
    for step in range(10):
        theirs.grad = torch.randn(5, 3, generator=generator) * 3.0 ** (step - 5)
        optimizer.step([theirs.grad.clone()])
        reference.step()
    assert relative_error(ours - start, theirs - start) < 1e-4
