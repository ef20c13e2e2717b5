"""Every setting of a run. The defaults are those of DreamerV3's official code, at size 200M."""

from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import Field

from undistracted.schema import Count, Fraction, Natural, Positive, Section, Weight


class Env(Section):
    count: Count = 1  # environments stepped together
    image_size: Count = 64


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
    train_ratio: Positive = 32  # replayed steps per collected record
    sampler: Literal["online", "uniform", "curious"] = "online"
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


class Runtime(Section):
    """How a run is computed. These may change when it is resumed."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    compile: bool | None = None  # null: when the run is long enough to repay it
    cuda_graphs: bool = True
    overlap: bool = True  # on a GPU, collect during an update, with the weights from before it
    threads: Natural = 0  # 0: torch's choice
    snapshot_minutes: Positive = 20
    keep_snapshot: bool = True  # after the last step, so that a larger budget can continue the run


class Config(Section):
    method: str
    task: str
    scale: str
    size: str
    learner: Literal["dreamer", "random"]
    seed: Natural = 0
    env_steps: Count = 1_000_000
    log_every: Count = 10_000  # environment steps per line of metrics.jsonl
    env: Env = Env()
    replay: Replay = Replay()
    network: Network = Network()
    losses: Losses = Losses()
    behavior: Behavior = Behavior()
    optimizer: Optimizer = Optimizer()
    objectives: dict[str, dict[str, Any]] = field(default_factory=dict)  # by module of models/objectives
    viewer_steps: Natural = 0  # steps per row that train a decoder on detached states, for pictures
    runtime: Runtime = Runtime()

    def __post_init__(self) -> None:
        replay = self.replay
        needed = replay.batch_length * (replay.batch_size + self.env.count) + 2 * self.env.count
        if replay.capacity < needed:
            raise ValueError(f"replay.capacity must be at least {needed} for this batch")
        if self.learner != "dreamer":
            return
        if self.env.image_size % 16:
            raise ValueError("env.image_size must be a multiple of 16 for Dreamer")
        if replay.batch_length < 2 or self.behavior.start_steps == 1:
            raise ValueError("replay.batch_length and behavior.start_steps must cover at least 2 steps")
        if max(self.behavior.start_steps, self.viewer_steps) > replay.batch_length:
            raise ValueError("behavior.start_steps and viewer_steps cannot exceed replay.batch_length")
        if self.network.posterior_norm == "batch" and replay.batch_size < 2:
            raise ValueError("batch normalisation needs a replay.batch_size of at least 2")
