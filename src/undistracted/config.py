"""Every setting of a run. The defaults are those of DreamerV3's code at size 200M, and of DePre's."""

import re
from dataclasses import field
from itertools import accumulate
from typing import Annotated, Any, Literal

from pydantic import Field

from undistracted.schema import Count, Fraction, Natural, Positive, Section, Weight


class Env(Section):
    count: Count = 1  # environments stepped together
    image_size: Annotated[int, Field(ge=16, le=512)] = 64
    action_repeat: Count = 1  # environment steps per decision
    effects: bool = True  # shadows, reflections and sky, which are most of the cost of rendering on a CPU
    random_scope: Literal["clip", "pool"] = "clip"  # where the random background draws its frames from


class Videos(Section):
    source: Literal["samples", "kinetics", "folder"] = "samples"
    train: str = "videos/train"
    test: str = "videos/test"
    clips: Annotated[int, Field(gt=0, le=800)] = 100  # per split, from samples or kinetics
    seed: Natural = 0  # chooses those clips, alike for every run
    url: Annotated[str, Field(pattern="^https?://")] = "https://s3.amazonaws.com/kinetics/400"

    def __post_init__(self) -> None:
        if self.source == "kinetics" and self.clips > 200:
            raise ValueError("clips cannot exceed 200: Kinetics has 20 test archives, and each gives 10")
        if self.source != "folder" and (self.train, self.test) != (Videos.train, Videos.test):
            raise ValueError(f"train and test are read only if source is 'folder', and it is {self.source!r}")


class Evaluation(Section):
    """Episodes that are played during training, and neither stored nor counted as steps."""

    every: Natural = 0  # environment steps; 0 for never
    episodes: Count = 10  # on test clips, and as many on training clips


class Curious(Section):
    """Curious Replay's priority: scale * decay^visits + (loss + epsilon)^exponent."""

    scale: Weight = 1e4
    decay: Fraction = 0.7
    exponent: Weight = 0.7
    epsilon: Positive = 0.01
    initial: Positive = 1e5  # priority of a step that has not been trained on


class Replay(Section):
    capacity: Count = 5_000_000  # records, over all environments
    batch_size: Count = 16
    batch_length: Count = 64  # trained steps per row; one more record gives the context
    train_ratio: Positive = 32  # Dreamer's replayed steps per collected record
    sampler: Literal["online", "uniform", "curious", "episodic"] = "online"
    curious: Curious = Curious()


class Network(Section):
    deter: Count = 8192  # width of the deterministic state h
    hidden: Count = 1024  # width of the RSSM's layers
    latents: Count = 32  # categorical variables in z
    classes: Annotated[int, Field(ge=2, le=256)] = 64  # replay stores a class in one byte
    depth: Count = 64  # base number of convolution channels
    units: Count = 1024  # width of the heads
    blocks: Count = 8  # blocks of the block-diagonal layers
    unimix: Annotated[float, Field(gt=0, le=1)] = 0.01  # share of the uniform distribution in z's
    vision: Literal["full", "light"] = "full"  # light: three strided stages, for small machines
    posterior_norm: Literal["rms", "batch"] = "rms"

    def __post_init__(self) -> None:
        if self.deter % self.blocks or 4 * self.depth % self.blocks:
            raise ValueError(f"deter and 4 * depth must be multiples of blocks ({self.blocks})")


class Losses(Section):
    """Scales of the terms that every Dreamer has, and where their gradients stop."""

    dyn: Weight = 1.0
    rep: Weight = 0.1
    rew: Weight = 1.0
    con: Weight = 1.0
    policy: Weight = 1.0
    value: Weight = 1.0
    repval: Weight = 0.3
    free_nats: Weight = 1.0
    reward_grad: bool = True  # the reward loss trains the world model, not only its head
    repval_grad: bool = True  # the replay value loss trains the world model, not only the critic


class Behavior(Section):
    horizon: Count = 15  # imagined steps
    start_steps: Natural = 0  # imagine from this many last steps of each row; 0 for all
    discount: Fraction = 1 - 1 / 333
    return_lambda: Fraction = 0.95
    entropy: Weight = 3e-4
    slow_critic_rate: Fraction = 0.02
    reward_scale: Positive = 1.0  # multiplies rewards for learning; logged returns are unscaled


class Rates(Section):
    encoder: Weight = 4e-5  # the convolutional network
    dynamics: Weight = 4e-5  # core, prior, posterior and CDP's predictor
    heads: Weight = 4e-5  # reward, continue, critic, decoder and other objectives
    actor: Weight = 4e-5


class Optimizer(Section):
    rates: Rates = Rates()
    warmup_updates: Count = 1000
    clip: Positive = 0.3  # largest gradient norm, relative to its tensor's norm
    beta1: Annotated[float, Field(ge=0, lt=1)] = 0.9
    beta2: Annotated[float, Field(ge=0, lt=1)] = 0.999
    epsilon: Positive = 1e-20


Stride = Annotated[int, Field(ge=1, le=2)]


class SAC(Section):
    frames: Count = 3  # stacked into one observation
    channels: Count = 32
    strides: Annotated[tuple[Stride, ...], Field(min_length=1)] = (2, 1, 1, 1)  # one per 3x3 convolution
    latent: Count = 250
    latent_noise: bool = True  # the actor and critics read samples of z, not its mean
    units: Count = 256
    shift: Natural = 0  # largest random shift of training images, in pixels
    discount: Fraction = 0.99  # per decision
    rate: Weight = 1e-4  # of the actor, the critics and the encoder
    auxiliary_rate: Weight = 1e-4  # of the objectives, and of the encoder through them
    temperature: Positive = 0.1  # at the start
    temperature_rate: Weight = 1e-4
    critic_tau: Fraction = 0.01
    encoder_tau: Fraction = 0.05
    actor_every: Annotated[int, Field(ge=1, le=8)] = 2  # updates per step of the actor and the targets
    random_decisions: Count = 1000
    updates_per_decision: Positive = 1

    def sides(self, image_size: int) -> list[int]:
        """The side of the image, and of each convolution's output."""
        return list(accumulate(self.strides, lambda side, stride: (side - 3) // stride + 1, initial=image_size))


class Runtime(Section):
    """How a run is computed. These may change when it is resumed."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    compile: bool | None = None  # null: when the run is long enough to repay it
    cuda_graphs: bool = False  # faster by design, but not yet run on a GPU
    overlap: bool = True  # with graphs, collect during an update, with the weights from before it
    threads: Natural = 0  # 0: torch's choice
    snapshot_minutes: Positive = 20
    keep_snapshot: bool = True  # after the last step, so that a larger budget can continue the run


LEARNER_KEYS = {
    "dreamer": ("network", "losses", "behavior", "optimizer", "viewer_steps", "replay.train_ratio", "replay.curious"),
    "sac": ("sac",),
}


def reads(learner: str, key: str) -> bool:
    """Whether a dotted key means anything to a learner."""
    others = (name for other, names in LEARNER_KEYS.items() if other != learner for name in names)
    return not any(f"{key}.".startswith(f"{name}.") for name in others)


class Config(Section):
    method: str
    task: str
    background: Literal["standard", "natural", "random"] = "standard"
    scale: str
    size: str
    learner: Literal["dreamer", "sac", "random"]
    seed: Natural = 0
    env_steps: Count = 1_000_000
    log_every: Count = 10_000  # environment steps per line of metrics.jsonl
    env: Env = Env()
    videos: Videos = Videos()
    evaluation: Evaluation = Evaluation()
    replay: Replay = Replay()
    network: Network = Network()
    losses: Losses = Losses()
    behavior: Behavior = Behavior()
    optimizer: Optimizer = Optimizer()
    sac: SAC = SAC()
    objectives: dict[str, dict[str, Any]] = field(default_factory=dict)  # by module of models/objectives
    viewer_steps: Natural = 0  # steps per row that train a decoder on detached states, for pictures
    runtime: Runtime = Runtime()

    def __post_init__(self) -> None:
        if self.task == "crafter" and self.env.action_repeat != 1:
            raise ValueError("Crafter has no action repeat")
        replay = self.replay
        needed = replay.batch_length * (replay.batch_size + self.env.count) + 2 * self.env.count
        if replay.capacity < needed:
            raise ValueError(f"replay.capacity must be at least {needed} for this batch")
        if self.learner == "dreamer":
            self._check_dreamer()
        if self.learner == "sac":
            self._check_sac()

    @property
    def name(self) -> str:
        """For a folder. It does not identify the run."""
        return re.sub(r"[^\w-]", "_", f"{self.task}-{self.background}-{self.method}-{self.scale}-{self.seed}")

    @property
    def task_module(self) -> str:
        """The module that a Gymnasium id asks to import, if any."""
        return self.task.rpartition(":")[0]

    def _check_sac(self) -> None:
        replay, sac = self.replay, self.sac
        if self.task == "crafter":
            raise ValueError(f"{self.method} needs continuous actions, and Crafter's are discrete")
        if replay.sampler != "episodic":
            raise ValueError("SAC needs replay.sampler=episodic")
        if min(sac.sides(self.env.image_size)) < 1:
            raise ValueError("sac.strides leave nothing of an image of this env.image_size")
        if min(replay.batch_size, replay.batch_length) < 2:
            raise ValueError("replay.batch_size and replay.batch_length must be at least 2")
        needed = 2 * (sac.frames + replay.batch_length) * self.env.count
        if min(sac.random_decisions, replay.capacity) < needed:
            raise ValueError(f"sac.random_decisions and replay.capacity must be at least {needed} to fill a window")

    def _check_dreamer(self) -> None:
        replay = self.replay
        if self.env.image_size % 16:
            raise ValueError("env.image_size must be a multiple of 16 for Dreamer")
        if replay.batch_length < 2 or self.behavior.start_steps == 1:
            raise ValueError("replay.batch_length and behavior.start_steps must cover at least 2 steps")
        if max(self.behavior.start_steps, self.viewer_steps) > replay.batch_length:
            raise ValueError("behavior.start_steps and viewer_steps cannot exceed replay.batch_length")
        if self.network.posterior_norm == "batch" and replay.batch_size < 2:
            raise ValueError("batch normalisation needs a replay.batch_size of at least 2")
