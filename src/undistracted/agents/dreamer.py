"""The imagination learner: a world model, its representation objectives, and a behaviour."""

import math
from typing import cast

import torch
from torch import Tensor, nn

from undistracted.agents.base import Agent, Policy, Update
from undistracted.config import Config
from undistracted.models import Named, objectives, plugins
from undistracted.models.distributions import ActionSpace
from undistracted.models.dreamer.behavior import Behavior
from undistracted.models.dreamer.rssm import State
from undistracted.models.dreamer.vision import AnyDecoder, make_decoder
from undistracted.models.dreamer.world_model import Filtered, WorldModel
from undistracted.models.fast.fusion import fused
from undistracted.models.objectives.reconstruction import reconstruction_loss
from undistracted.models.optimizer import LaProp, descend, masters_in_place
from undistracted.schema import to_dict

NOT_SURPRISE = ("policy", "value", "repval", "viewer")  # terms that say nothing of the model's error


class DreamerPolicy(Policy):
    def __init__(self, world: WorldModel, behavior: Behavior, greedy: bool):
        super().__init__(world.actions)
        self.greedy = greedy and not world.actions.discrete
        self.encoder, self.rssm, self.actor = world.encoder, world.rssm, behavior.actor
        self.deter = world.config.network.deter

    def initial(self, count: int) -> Named:
        return super().initial(count) | {
            "deter": torch.zeros(count, self.deter, dtype=self.rssm.core.gates.weight.dtype),
            "stoch": torch.zeros(count, self.rssm.shape[0], dtype=torch.uint8),
        }

    def latent(self, state: Named) -> Tensor:
        return self.rssm.unpack(state["deter"], state["stoch"]).features()

    def noise(self, count: int, generator: torch.Generator) -> Named:
        latent = torch.rand(count, *self.rssm.shape, generator=generator, device=generator.device)
        action = super().noise(count, generator)["uniform"]
        return {"latent": latent, "action": action.fill_(0.5) if self.greedy else action}

    @fused
    def step(self, inputs: Named, noise: Named) -> Named:
        rssm, is_first = self.rssm, inputs["is_first"]
        last = rssm.unpack(inputs["deter"], inputs["stoch"])
        action, embed = rssm.embed_action(inputs["action"], is_first), self.encoder(inputs["image"])
        state = State(*rssm.observe_step(last, action, embed, is_first, noise["latent"])[0])
        return rssm.pack(state) | {"action": self.actor(state.features()).sample(noise["action"])}


class Dreamer(Agent):
    def __init__(self, config: Config, actions: ActionSpace):
        super().__init__(config, actions)
        self.world = WorldModel(config, actions)
        self.behavior = Behavior(config, self.world.rssm.width, actions)
        self.objectives = nn.ModuleDict()
        for name, values in config.objectives.items():
            self.objectives[name] = plugins.build("objectives", name, values, self.world)
        # Built last, so that it leaves every other weight as it would have been.
        wanted = config.viewer_steps and self._decoder() is None
        self.viewer = make_decoder(config.network, config.env.image_size) if wanted else None
        self.optimizers = nn.ModuleDict()

    def _objectives(self) -> list[objectives.Objective]:
        return cast(list[objectives.Objective], list(self.objectives.values()))

    def _decoder(self) -> AnyDecoder | None:
        return next((module for module in self.modules() if isinstance(module, AnyDecoder)), None)

    def policy(self, greedy: bool = False) -> Policy:
        return DreamerPolicy(self.world, self.behavior, greedy)

    @staticmethod
    def updates_due(config: Config, records: int, decisions: int) -> int:
        """The first comes when replay holds a batch of steps."""
        replay, streams = config.replay, config.env.count
        steps = replay.batch_size * replay.batch_length
        first = (math.ceil(steps / streams) + replay.batch_length) * streams
        return 0 if records < first else 1 + int((records - first) * replay.train_ratio / steps)

    def stored(self) -> dict[str, torch.dtype]:
        return super().stored() | {"deter": torch.bfloat16, "stoch": torch.uint8}

    def observe(self, window: Named, generator: torch.Generator) -> Filtered:
        """Filter a window. Its first record only gives the state and action to start from."""
        batch = {key: window[key][1:] for key in ("image", "is_first", "is_last", "is_terminal")}
        batch["reward"] = window["reward"][1:] * self.config.behavior.reward_scale
        batch["action"] = window["action"][:-1]
        context = self.world.rssm.unpack(window["deter"][0], window["stoch"][0])
        return self.world.observe(batch, context, generator)

    def losses(self, seen: Filtered, generator: torch.Generator) -> tuple[Named, dict[str, float], Named]:
        """Every term, unscaled and not yet averaged; their scales; and diagnostics."""
        terms, metrics = self.world.losses(seen)
        behavior_terms, behavior_metrics = self.behavior.losses(self.world, seen, generator)
        terms, metrics = terms | behavior_terms, metrics | behavior_metrics
        scales = {name: getattr(self.config.losses, name) for name in terms}
        for objective in self._objectives():
            own_terms, own_metrics = objective.losses(seen, self.world, generator)
            terms, metrics = objectives.merged(terms, own_terms, objective), metrics | own_metrics
            scales |= dict.fromkeys(own_terms, objective.settings.scale)
        if self.viewer:
            count = self.config.viewer_steps
            steps = slice(None, None, len(seen.embed) // count)
            inputs = (x[steps][:count].detach() for x in (*seen.state, seen.batch["image"]))
            terms["viewer"], scales["viewer"] = reconstruction_loss(self.viewer, *inputs), 1.0
        return terms, scales, metrics

    def update(self, window: Named, generator: torch.Generator, phase: int = 0) -> Update:
        self.train()
        seen = self.observe(window, generator)
        terms, scales, metrics = self.losses(seen, generator)
        means = {name: term.mean() for name, term in terms.items()}
        total = torch.stack([scales[name] * mean for name, mean in means.items() if scales[name]]).sum()

        optimizers = cast(dict[str, LaProp], self.optimizers)
        metrics |= {f"gradient_norm/{name}": x for name, x in zip(optimizers, descend(total, *optimizers.values()))}
        with torch.no_grad():
            self.behavior.slow_critic.follow(self.behavior.critic)
            if hooked := [x for x in self._objectives() if type(x).after_update != objectives.Objective.after_update]:
                with masters_in_place(optimizers.values()):
                    for objective in hooked:
                        objective.after_update(self.world)
            self.eval()
            metrics = {f"loss/{name}": mean for name, mean in means.items()} | metrics
            surprise = [scales[name] * term for name, term in terms.items() if name not in NOT_SURPRISE]
            return Update(
                {name: value.detach() for name, value in metrics.items()},
                self.world.rssm.pack(seen.state),
                torch.stack(torch.broadcast_tensors(*surprise)).sum(0),
            )

    def make_optimizers(self) -> None:
        rate_of: dict[nn.Module, str] = {
            self: "heads",  # unless a later entry claims the weight
            self.world.encoder: "encoder",
            self.world.rssm: "dynamics",
            self.behavior.actor: "actor",
        }
        rate_of |= {objective: objective.rate for objective in self._objectives()}
        groups = {w: rate for module, rate in rate_of.items() for w in module.parameters() if w.requires_grad}
        for name, rate in to_dict(self.config.optimizer.rates).items():
            weights = [weight for weight, group in groups.items() if group == name]
            self.optimizers[name] = LaProp(weights, rate, self.config.optimizer)

    def _filter(self, episode: Named, generator: torch.Generator) -> State:
        start = self.policy().initial(1)
        batch = episode | {"action": episode["action"].roll(1, 0)}  # the first is masked by is_first
        return self.world.observe(batch, self.world.rssm.unpack(start["deter"], start["stoch"]), generator).state

    def reconstruct(self, episode: Named, generator: torch.Generator) -> Named:
        decoder = self._decoder()
        return {"reconstruction": decoder(*self._filter(episode, generator))} if decoder else {}

    def imagine(self, episode: Named, context: int, generator: torch.Generator) -> Tensor | None:
        decoder, rssm = self._decoder(), self.world.rssm
        if decoder is None:
            return None
        states = [State(*x) for x in zip(*self._filter({key: x[:context] for key, x in episode.items()}, generator))]
        for action in episode["action"][context - 1 : -1]:
            states.append(rssm.imagine_step(states[-1], action, torch.rand(1, *rssm.shape, generator=generator)))
        return decoder(*map(torch.stack, zip(*states)))
