"""The SAC learner: an encoder, twin critics, an actor, and any auxiliary objectives."""

import copy
import math
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from undistracted.agents.base import Agent, Policy, Update, Windows
from undistracted.config import Config
from undistracted.config import SACSettings as Settings
from undistracted.models import Named, objectives, plugins
from undistracted.models.adam import Adam
from undistracted.models.augmentation import random_shift
from undistracted.models.distributions import ActionSpace
from undistracted.models.layers import move_towards
from undistracted.models.objectives import Auxiliary, Encoded
from undistracted.models.optimizer import descend
from undistracted.models.sac.actor_critic import SquashedActor, TwinCritic
from undistracted.models.sac.vision import Gaussian, MixedPrecision, Point, StackEncoder


def stack_frames(image: Tensor, is_first: Tensor, frames: int) -> Tensor:
    """Stacks (T - frames + 1, B, H, W, 3 * frames), oldest first. An episode's first frame stands for earlier ones."""
    steps, rows = (torch.arange(n, device=image.device) for n in is_first.shape)
    began = (steps[:, None] * is_first).cummax(0).values[frames - 1 :]
    sources = (torch.maximum(steps[i : i + len(began), None], began) * len(rows) + rows for i in range(frames))
    chosen = [image.flatten(0, 1).index_select(0, source.flatten()) for source in sources]
    planes = [plane for frame in chosen for plane in frame.unbind(-1)]  # `cat` would copy three bytes at a time
    return torch.stack(planes, -1).unflatten(0, began.shape)


def _latent(settings: Settings, distribution: Gaussian | Point, generator: torch.Generator) -> Tensor:
    return distribution.sample(generator) if settings.latent_noise else distribution.mean


def _act(actor: SquashedActor, settings: Settings, features: Tensor, generator: torch.Generator) -> tuple[Tensor, ...]:
    noise = torch.randn(len(features), actor.actions, generator=generator, device=features.device)
    return actor(_latent(settings, actor.head(features), generator), noise)


class SACPolicy(Policy):
    trained: Tensor

    def __init__(self, agent: "SAC", greedy: bool):
        super().__init__(agent.actions)
        self.trunk, self.actor, self.greedy = agent.encoder.trunk, agent.actor, greedy
        self.settings, self.image_size = agent.settings, agent.config.env.image_size
        self.register_buffer("trained", agent.trained)

    def initial(self, count: int) -> Named:
        shape = (count, self.image_size, self.image_size, 3 * self.settings.frames)
        return super().initial(count) | {"stack": torch.zeros(shape, dtype=torch.uint8)}

    def latent(self, state: Named) -> Tensor:
        return self.actor.head(self.trunk(state["stack"])).mean

    def noise(self, count: int, generator: torch.Generator) -> Named:
        settings = self.settings
        widths = {} if self.greedy else {"action": self.actions.size}
        widths |= {"latent": settings.latent} if settings.stochastic and settings.latent_noise else {}
        noise = {key: torch.randn(count, n, generator=generator, device=generator.device) for key, n in widths.items()}
        return noise if self.greedy else noise | super().noise(count, generator)

    def step(self, inputs: Named, noise: Named) -> Named:
        image, is_first = inputs["image"], inputs["is_first"][:, None, None, None]
        following = torch.cat([inputs["stack"][..., 3:], image], -1)
        stack = torch.where(is_first, image.tile(self.settings.frames), following)
        posterior = self.actor.head(self.trunk(stack))
        latent = posterior.shifted(noise["latent"]) if "latent" in noise else posterior.mean
        if self.greedy:
            return {"stack": stack, "action": self.actor(latent, torch.zeros_like(inputs["action"]))[0]}
        action, uniform = self.actor(latent, noise["action"])[0], super().step(inputs, noise)["action"]
        return {"stack": stack, "action": torch.where(self.trained, action, uniform)}


class SAC(Agent):
    trained: Tensor  # until the first update, actions are uniformly random
    actor_metrics: Tensor  # of the latest actor step

    def __init__(self, config: Config, actions: ActionSpace):
        super().__init__(config, actions)
        self.settings = settings = config.sac
        self.phases, self.history = settings.actor_every, settings.frames - 1
        rows, length = config.replay.batch_size, config.replay.batch_length
        apart = ((rows, 1), (settings.auxiliary_rows, length))
        self.windows = Windows(self.history, apart if settings.auxiliary_rows else ((rows, length),))
        self.encoder = StackEncoder(config)
        self.critic = TwinCritic(settings, actions.size)
        self.actor = SquashedActor(settings, self.encoder.trunk.width, actions.size)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.temperature)))
        self.target_encoder = copy.deepcopy(self.encoder).requires_grad_(False)
        self.target_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.objectives, self.optimizers = nn.ModuleDict(), nn.ModuleDict()
        for name, values in config.objectives.items():
            self.objectives[name] = plugins.build("objectives", name, values, config, actions.size)
        self.register_buffer("trained", torch.tensor(False))
        self.register_buffer("actor_metrics", torch.zeros(2))

    def _objectives(self) -> list[Auxiliary]:
        return cast(list[Auxiliary], list(self.objectives.values()))

    def _optimizers(self, prefix: str) -> list[Adam]:
        return [cast(Adam, optimizer) for name, optimizer in self.optimizers.items() if name.startswith(prefix)]

    def policy(self, greedy: bool = False) -> Policy:
        return SACPolicy(self, greedy)

    @staticmethod
    def updates_due(config: Config, records: int, decisions: int) -> int:
        settings = config.sac
        counted = decisions if settings.catch_up else decisions - settings.random_decisions
        return int(counted * settings.updates_per_decision) if decisions >= settings.random_decisions else 0

    def critic_loss(self, step: Named, generator: torch.Generator) -> tuple[Tensor, Named]:
        """Both critics against the soft one-step return. It trains the encoder too. A time limit bootstraps."""
        settings = self.settings
        with torch.no_grad():
            action, log_prob = _act(self.actor, settings, self.encoder.trunk(step["next"]), generator)
            following = self.target_critic(_latent(settings, self.target_encoder(step["next"]), generator), action)
            value = following.amin(0) - self.log_temperature.exp() * log_prob
            target = step["reward"] + settings.discount * ~step["is_terminal"] * value
        posterior = self.encoder(step["stack"])
        values = self.critic(_latent(settings, posterior, generator), step["action"])
        with torch.no_grad():
            metrics = {"q": values.mean()} | posterior.diagnostics()
        return (values - target).square().mean(-1).sum(), metrics

    def actor_losses(self, stack: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """The actor's loss, the temperature's, and the entropy, whose target is minus the action's size."""
        with torch.no_grad():
            features = self.encoder.trunk(stack)
            latent = _latent(self.settings, self.encoder.head(features), generator)
        action, log_prob = _act(self.actor, self.settings, features, generator)
        temperature, entropy = self.log_temperature.exp(), -log_prob.detach().mean()
        actor = (temperature.detach() * log_prob - self.critic(latent, action).amin(0)).mean()
        return actor, temperature * (entropy + self.actions.size), entropy

    def encode(self, window: Named, slow: nn.Module, generator: torch.Generator | None = None) -> Encoded:
        """A window's transitions, and with a generator shifted at random."""
        settings, first = self.settings, self.history
        stacks = stack_frames(window["image"], window["is_first"], settings.frames)
        if generator is not None:
            rows = stacks if settings.shift_alike else stacks.flatten(0, 1)[None]
            stacks = random_shift(rows, settings.shift, generator).view_as(stacks)
        return Encoded(stacks, window["action"][first:-1], window["reward"][first + 1 :], self.encoder, slow)

    def auxiliary_loss(self, seen: Encoded, generator: torch.Generator) -> tuple[Tensor, Named]:
        weighted, metrics = [], dict[str, Tensor]()
        for objective in self._objectives():
            terms, own = objective.losses(seen, generator)
            weighted += [objective.weight(name) * term for name, term in terms.items()]
            metrics = objectives.merged(metrics, {f"loss/{name}": x for name, x in terms.items()}, objective) | own
        return torch.stack(weighted).sum(), metrics

    def _auxiliary_step(self, window: Named, generator: torch.Generator) -> Named:
        rows = self.settings.auxiliary_rows or self.config.replay.batch_size  # their own come after the critics'
        own = {key: x[:, -rows:] for key, x in window.items()}
        loss, metrics = self.auxiliary_loss(self.encode(own, self.target_encoder, generator), generator)
        descend(loss, *self._optimizers("auxiliary"))
        return metrics

    def update(self, window: Named, generator: torch.Generator, phase: int = 0) -> Update:
        """SAC learns from each window's first transition, and the objectives from all of theirs."""
        settings, first = self.settings, self.history
        own = {key: x[: first + 2, : self.config.replay.batch_size] for key, x in window.items()}
        stacks = stack_frames(own["image"], own["is_first"], settings.frames)
        stack, following = (random_shift(x[None], settings.shift, generator)[0] for x in stacks)
        step = {"stack": stack, "next": following, "action": own["action"][first]}
        step |= {key: own[key][first + 1] for key in ("reward", "is_terminal")}

        loss, metrics = self.critic_loss(step, generator)
        descend(loss, *self._optimizers("critic"))
        if early := any(objective.before_actor for objective in self._objectives()):
            metrics |= self._auxiliary_step(window, generator)
        if phase == 0:
            actor, temperature, entropy = self.actor_losses(stack, generator)
            descend(actor + temperature, *self._optimizers("actor"))
            self.actor_metrics.copy_(torch.stack([actor.detach(), entropy]))
            move_towards(self.target_critic.parameters(), self.critic.parameters(), settings.critic_tau)
            move_towards(self.target_encoder.parameters(), self.encoder.parameters(), settings.encoder_tau)
            for objective in self._objectives():
                objective.follow()
        if self.objectives and not early:
            metrics |= self._auxiliary_step(window, generator)
        self.trained.fill_(True)
        metrics |= dict(zip(("loss/actor", "actor_entropy"), self.actor_metrics.clone()))
        metrics |= {"loss/critic": loss, "temperature": self.log_temperature.exp()}
        return Update({name: value.detach() for name, value in metrics.items()}, {}, loss.detach())

    def make_optimizers(self) -> None:
        settings, encoder = self.settings, list(self.encoder.parameters())
        self.optimizers["critic"] = Adam([*encoder, *self.critic.parameters()], settings.rate)
        self.optimizers["actor"] = Adam(self.actor.parameters(), settings.rate)
        self.optimizers["actor_temperature"] = Adam([self.log_temperature], settings.temperature_rate, beta1=0.5)
        if self.objectives:  # the encoder has a second optimiser, with moments of its own
            rate, own = settings.auxiliary_rate, [w for w in self.objectives.parameters() if w.requires_grad]
            decays = {w: x for o in self._objectives() for part, x in o.decays().items() for w in part.parameters()}
            kinds = dict.fromkeys(encoder, (0.0, rate * settings.auxiliary_encoder_factor))
            kinds |= {weight: (decays.get(weight, 0.0), rate) for weight in own}
            for i, (decay, rate) in enumerate(sorted(set(kinds.values()))):
                weights = [weight for weight in kinds if kinds[weight] == (decay, rate)]
                self.optimizers[f"auxiliary_{i}"] = Adam(weights, rate, decay=decay)

    def compute_in(self, dtype: torch.dtype) -> None:
        for module in self.modules():
            if isinstance(module, MixedPrecision):
                module.dtype = dtype

    def _windows(self, episode: Named, ends: Tensor, slow: nn.Module, length: int = 0) -> Encoded:
        """The windows of one episode's (T, 1) records that end at these steps, as a batch."""
        steps = ends + torch.arange(-(length or self.config.replay.batch_length) - self.history, 1)[:, None]
        return self.encode({key: x[steps.clamp(min=0), 0] for key, x in episode.items()}, slow)

    def imagine(self, episode: Named, context: int, generator: torch.Generator) -> Tensor | None:
        last = len(episode["image"]) - 1
        seen = self._windows(episode, torch.tensor([last]), self.encoder, last)
        return next((x for o in self._objectives() if (x := o.imagine(seen, context)) is not None), None)

    def reconstruct(self, episode: Named, generator: torch.Generator) -> Named:
        parts = []
        for ends in torch.arange(len(episode["image"])).split(64) if self.objectives else ():
            seen = self._windows(episode, ends, self.encoder)  # the decoder knows only this encoder's latents
            parts.append({k: x for objective in self._objectives() for k, x in objective.pictures(seen).items()})
        return {kind: torch.cat([part[kind] for part in parts])[:, None] for kind in (parts[0] if parts else ())}

    def diagnose(self, episodes: list[Named], generator: torch.Generator) -> dict[str, float]:
        """The effective rank of the latent means, and the objectives' diagnostics within single episodes."""
        means, diagnostics = [], list[Named]()
        for episode in episodes:
            ends = 1 + torch.randperm(len(episode["image"]) - 1, generator=generator)
            for i, batch in enumerate(ends[:256].split(self.config.replay.batch_size)):
                seen = self._windows(episode, batch, self.target_encoder)
                means.append(seen.posterior.mean[-1])
                if self.objectives and i == 0:
                    diagnostics.append(self.auxiliary_loss(seen, generator)[1])
        latents = torch.cat(means)
        shares = F.normalize(torch.linalg.svdvals(latents - latents.mean(0)), p=1, dim=0)
        found = {"effective_rank": torch.special.entr(shares).sum().exp().item(), "stacks": len(latents)}
        names = diagnostics[0] if diagnostics else ()
        return found | {f"same_episode/{k}": torch.stack([x[k] for x in diagnostics]).mean().item() for k in names}
