"""The recurrent state-space model: a block GRU with categorical latents."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from undistracted.config import Network
from undistracted.models.distributions import draw, one_hot
from undistracted.models.fast.scan import Tensors, scan
from undistracted.models.layers import MLP, BatchNorm, Dense, Linear, RMSNorm, Tape


class State(NamedTuple):
    deter: Tensor  # h (..., D)
    stoch: Tensor  # z, flattened one-hot vectors (..., latents * classes)

    def features(self) -> Tensor:
        return torch.cat(self, -1)


class BlockGRU(nn.Module):
    """h_t = f(h_{t-1}, z_{t-1}, a_{t-1}). Each block sees its own slice of h and all three embeddings."""

    def __init__(self, network: Network, actions: int):
        super().__init__()
        deter, hidden, self.blocks = network.deter, network.hidden, network.blocks
        self.embed_deter = Dense(deter, hidden)
        self.embed_stoch = Dense(network.latents * network.classes, hidden)
        self.embed_action = Dense(actions, hidden)
        self.hidden = Dense(deter + 3 * hidden * self.blocks, deter, self.blocks)
        self.gates = Linear(deter, 3 * deter, blocks=self.blocks)

    def forward(self, state: State, embedded_action: Tensor, tape: Tape | None = None) -> Tensor:
        embedded = [self.embed_deter(state.deter, tape), self.embed_stoch(state.stoch, tape), embedded_action]
        shared = torch.cat(embedded, -1)[:, None].expand(-1, self.blocks, -1)
        deter = state.deter.unflatten(-1, (self.blocks, -1))
        x = self.gates(self.hidden(torch.cat([deter, shared], -1).flatten(1), tape), tape)
        reset, candidate, update = x.unflatten(-1, (self.blocks, 3, -1)).unbind(-2)
        candidate = torch.tanh(torch.sigmoid(reset) * candidate)
        return torch.lerp(deter, candidate, torch.sigmoid(update - 1)).flatten(1)


class Posterior(nn.Module):
    def __init__(self, network: Network, embed: int):
        super().__init__()
        norm = BatchNorm if network.posterior_norm == "batch" else RMSNorm
        self.hidden = Dense(network.deter + embed, network.hidden, norm=norm)
        self.out = Linear(network.hidden, network.latents * network.classes)

    def forward(self, deter: Tensor, embed: Tensor, tape: Tape | None = None) -> Tensor:
        return self.out(self.hidden(torch.cat([deter, embed], -1), tape), tape)


class RSSM(nn.Module):
    def __init__(self, network: Network, embed: int, actions: int):
        super().__init__()
        self.shape, self.unimix = (network.latents, network.classes), network.unimix
        self.width = network.deter + network.latents * network.classes
        self.core = BlockGRU(network, actions)
        self.posterior = Posterior(network, embed)
        self.prior = MLP(network.deter, network.hidden, 2, network.latents * network.classes)

    def pack(self, state: State) -> dict[str, Tensor]:
        """The state as replay and policies hold it, with z as class indices."""
        classes = state.stoch.unflatten(-1, self.shape).argmax(-1)
        return {"deter": state.deter.detach(), "stoch": classes.to(torch.uint8)}

    def unpack(self, deter: Tensor, stoch: Tensor) -> State:
        dtype = self.core.gates.weight.dtype
        return State(deter.to(dtype), one_hot(stoch, self.shape[1]).flatten(-2).to(dtype))

    def probs(self, logits: Tensor) -> Tensor:
        probs = logits.float().unflatten(-1, self.shape).softmax(-1)
        return (1 - self.unimix) * probs + self.unimix / self.shape[1]

    def sample(self, deter: Tensor, probs: Tensor, noise: Tensor) -> State:
        straight_through = draw(probs.detach(), noise) + (probs - probs.detach())
        return State(deter, straight_through.flatten(-2).to(deter.dtype))

    def embed_action(self, action: Tensor, is_first: Tensor | None = None) -> Tensor:
        action = action.clamp(-1, 1)
        return self.core.embed_action(action if is_first is None else action * ~is_first[..., None])

    def observe_step(
        self,
        state: Tensors,
        embedded_action: Tensor,
        embed: Tensor,
        is_first: Tensor,
        noise: Tensor,
        tape: Tape | None = None,
    ) -> tuple[Tensors, Tensors]:
        """Advance, then correct with the embedding u_t. An episode starts from zeros."""
        keep = ~is_first[:, None]
        deter = self.core(State(state[0] * keep, state[1] * keep), embedded_action, tape)
        probs = self.probs(self.posterior(deter, embed, tape))
        return tuple(self.sample(deter, probs, noise)), (probs,)

    def observe(
        self, state: State, action: Tensor, embed: Tensor, is_first: Tensor, noise: Tensor
    ) -> tuple[State, Tensor]:
        """Filter (T, B) steps. `action` is the one before each step. Returns states and posteriors."""
        core, posterior = self.core, self.posterior
        dense = (core.embed_deter, core.embed_stoch, core.hidden, posterior.hidden)
        layers = [*(layer.linear for layer in dense), core.gates, posterior.out]
        inputs = (self.embed_action(action, is_first), embed, is_first, noise)
        deter, stoch, probs = scan(self.observe_step, layers, state, inputs)
        return State(deter, stoch), probs

    def imagine_step(self, state: State, action: Tensor, noise: Tensor) -> State:
        deter = self.core(state, self.embed_action(action))
        return self.sample(deter, self.probs(self.prior(deter)), noise)
