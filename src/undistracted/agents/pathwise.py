"""The pathwise learner: any of Table 1's world models, and a behaviour learned through its dynamics."""

from typing import cast

import torch
from torch import Tensor, nn

from undistracted.agents.base import Agent, Policy, Update, Windows
from undistracted.config import Config
from undistracted.models import Named, plugins
from undistracted.models.distributions import ActionSpace
from undistracted.models.fast.fusion import fused
from undistracted.models.optimizer import ClippedAdam, descend
from undistracted.models.pathwise.behavior import PathwiseBehavior
from undistracted.models.pathwise.vision import centred, track_frames
from undistracted.models.pathwise.worlds import Batch, World

MODEL_ONLY = 1  # the phase of updates that leave the behaviour alone


class PathwisePolicy(Policy):
    updates: Tensor  # until the first, actions are uniformly random

    def __init__(self, agent: "Pathwise", greedy: bool):
        super().__init__(agent.actions)
        world, self.greedy, self.exploration = agent.world, greedy, agent.settings.exploration
        self.encoder, self.filter, self.actor = world.encoder, world.filter, agent.behavior.actor
        self.width = world.dynamics.width
        self.register_buffer("updates", world.updates)

    def initial(self, count: int) -> Named:
        return super().initial(count) | {"state": torch.zeros(count, self.filter.width)}

    def latent(self, state: Named) -> Tensor:
        return state["state"][:, : self.width]

    @fused
    def _filter(self, inputs: Named, noise: Tensor) -> Tensor:
        keep, embed = ~inputs["is_first"][:, None], self.encoder(centred(inputs["image"]))
        return self.filter.observe_step((inputs["state"] * keep,), inputs["action"] * keep, embed, noise)[0][0]

    def noise(self, count: int, generator: torch.Generator) -> Named:
        noise, shape = {"latent": self.filter.noise((count,), generator)}, (count, self.actions.size)
        if self.greedy:
            candidates = torch.rand(
                self.actor.family.candidates(), *shape, generator=generator, device=generator.device
            )
            return noise | {"candidates": candidates.transpose(0, 1)}
        draws = {"action": torch.rand, "exploration": torch.randn}
        noise |= {key: draw(shape, generator=generator, device=generator.device) for key, draw in draws.items()}
        return noise | super().noise(count, generator)

    def step(self, inputs: Named, noise: Named) -> Named:
        state = {"state": self._filter(inputs, noise["latent"])}
        distribution = self.actor(self.latent(state))
        if self.greedy:
            return state | {"action": distribution.mode(noise["candidates"].transpose(0, 1))}
        action = (distribution.sample(noise["action"])[0] + self.exploration * noise["exploration"]).clamp(-1, 1)
        return state | {"action": torch.where(self.updates > 0, action, super().step(inputs, noise)["action"])}


class Pathwise(Agent):
    terminates = False

    def __init__(self, config: Config, actions: ActionSpace):
        super().__init__(config, actions)
        self.settings = config.pathwise
        self.phases = 1 + self.settings.model_first
        # The record before a window gives only the action that led to its first frame.
        self.windows = Windows(1, ((config.replay.batch_size, config.replay.batch_length - 1),))
        self.world: World = plugins.find("worlds", config.world.model)(config, actions.size)
        self.behavior = PathwiseBehavior(self.settings, self.world.dynamics.width, actions.size)
        self.optimizers = nn.ModuleDict()

    def policy(self, greedy: bool = False) -> Policy:
        return PathwisePolicy(self, greedy)

    @staticmethod
    def updates_due(config: Config, records: int, decisions: int) -> int:
        later = decisions * config.env.action_repeat - config.pathwise.random_steps
        return 0 if later < 0 else config.pathwise.first_updates + int(later * config.pathwise.updates_per_step)

    def phase(self, updates: int) -> int:
        return MODEL_ONLY if self.settings.model_first and updates < self.settings.first_updates else 0

    def batch(self, window: Named) -> Batch:
        action = window["action"][:-1] * ~window["is_first"][1:, :, None]
        if not self.settings.first_action:
            action[0] = 0
        return Batch(centred(window["image"][1:]), action, window["reward"][1:, :, None])

    def _descend(self, terms: Named, names: list[str]) -> Named:
        optimizers = [cast(ClippedAdam, self.optimizers[name]) for name in names]
        norms = descend(torch.stack(list(terms.values())).sum(), *optimizers)
        losses = {f"loss/{name}": term.detach() for name, term in terms.items()}
        return losses | {f"gradient_norm/{name}": norm for name, norm in zip(names, norms)}

    def update(self, window: Named, generator: torch.Generator, phase: int = 0) -> Update:
        """The model steps, and then the behaviour imagines in it, from the states filtered before that step."""
        world, batch = self.world, self.batch(window)
        track_frames(world, batch.pixels[0], 1 / (world.updates + 1))
        seen = world.observe(batch, generator)
        for loss in world.adversary_losses(batch, seen):
            descend(loss, cast(ClippedAdam, self.optimizers["adversary"]))
        terms, metrics = world.losses(batch, seen)
        metrics |= self._descend(terms, [name for name in world.groups() if name != "adversary"])
        world.updates += 1
        if phase != MODEL_ONLY:
            start = seen["states"][:, : self.settings.start_rows or None].flatten(0, 1)
            terms, own = self.behavior.losses(world.dynamics, world.reward, start, generator)
            metrics |= own | self._descend(terms, ["actor", "critic"])
            self.behavior.refresh(world.updates)
        return Update(metrics, {}, metrics["loss/reward"])

    def make_optimizers(self) -> None:
        settings = self.settings
        groups = {name: (modules, settings.model_rate) for name, modules in self.world.groups().items()}
        groups |= {"actor": ([self.behavior.actor], settings.actor_rate)}
        groups |= {"critic": ([self.behavior.critic], settings.critic_rate)}
        for name, (modules, rate) in groups.items():
            self.optimizers[name] = ClippedAdam([w for x in modules for w in x.parameters()], rate, settings)

    def _pictures(self, episode: Named, frames: int, generator: torch.Generator) -> Named:
        batch = self.batch({key: torch.cat([x[:1], x]) for key, x in episode.items()})
        pictures = self.world.pictures(self.world.observe(batch._replace(pixels=batch.pixels[:frames]), generator))
        steps = torch.arange(-len(batch.action), 0)  # a model that skips frame 0 shows frame 1 twice
        return {kind: x[steps.clamp(min=-len(x))].expand_as(batch.pixels) + 0.5 for kind, x in pictures.items()}

    def reconstruct(self, episode: Named, generator: torch.Generator) -> Named:
        return self._pictures(episode, len(episode["image"]), generator)

    def imagine(self, episode: Named, context: int, generator: torch.Generator) -> Tensor | None:
        return self._pictures(episode, context, generator).get("reconstruction")
