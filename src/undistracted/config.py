"""Every setting of a run. The defaults are those of DreamerV3 at size 200M, of the first Dreamer, and of DePre."""

import re
from dataclasses import field
from functools import cache
from itertools import accumulate
from typing import Annotated, Any, Literal

from pydantic import Field, model_serializer, model_validator

from undistracted.schema import Count, Fraction, Natural, Positive, Section, Weight

PROJECT = "UNDISTRACTED_PROJECT"  # the folder of the user's own code; a variable, so that launched runs inherit it


class Env(Section):
    count: Count = 1  # environments stepped together
    image_size: Annotated[int, Field(ge=16, le=512)] = 64
    action_repeat: Count = 1  # environment steps per decision
    effects: bool = True  # shadows, reflections and sky, which are most of the cost of rendering on a CPU
    meshes: Literal["stock", "coarse"] = "stock"  # coarse: fewer polygons, and the body's mask from the same pass
    random_scope: Literal["clip", "pool"] = "clip"  # where the random background draws its frames from
    colour_jitter: Fraction = 0.0  # how far the body's colours wander
    camera_jitter: Fraction = 0.0  # how far the camera does


class Videos(Section):
    source: Literal["samples", "kinetics", "dmc_gb", "folder"] = "samples"
    train: str = "videos/train"
    test: str = "videos/test"
    clips: Annotated[int, Field(gt=0, le=800)] = 100  # per split, but from a folder all; dmc_gb has only 80 and 20
    seed: Natural = 0  # chooses those clips, alike for every run
    url: Annotated[str, Field(pattern="^https?://")] = "https://s3.amazonaws.com/kinetics/400"  # or a mirror

    def __post_init__(self) -> None:
        if self.source == "kinetics" and self.clips > 200:
            raise ValueError("clips cannot exceed 200: Kinetics has 20 test archives, and each gives 10")
        if self.source != "folder" and (self.train, self.test) != (Videos.train, Videos.test):
            raise ValueError(f"train and test are read only if source is 'folder', and it is {self.source!r}")


class Evaluation(Section):
    """Episodes that are played during training, and neither stored nor counted as steps."""

    every: Natural = 0  # environment steps; 0 for never
    episodes: Count = 10  # on test clips, and as many on training clips
    max_decisions: Count = 10_000  # ends any episode that is played outside training


class CuriousSettings(Section):
    """Curious Replay's priority: scale * decay^visits + (loss + epsilon)^exponent."""

    scale: Weight = 1e4
    decay: Fraction = 0.7
    exponent: Weight = 0.7
    epsilon: Positive = 0.01
    initial: Positive = 1e5  # priority of a step that has not been trained on


class ReplaySettings(Section):
    capacity: Count = 5_000_000  # records, over all environments
    batch_size: Count = 16
    batch_length: Count = 64  # trained steps per row; one more record gives the context
    train_ratio: Positive = 32  # Dreamer's replayed steps per collected record
    sampler: Literal["online", "uniform", "curious", "episodic"] = "online"
    curious: CuriousSettings = CuriousSettings()


class Network(Section):
    deter: Count = 8192  # width of the deterministic state h
    hidden: Count = 1024  # width of the RSSM's layers
    latents: Count = 32  # categorical variables in z
    classes: Annotated[int, Field(ge=2, le=256)] = 64  # replay stores a class in one byte
    depth: Count = 64  # base number of convolution channels
    units: Count = 1024  # width of the heads
    blocks: Count = 8  # blocks of the block-diagonal layers
    unimix: Annotated[float, Field(gt=0, le=1)] = 0.01  # share of the uniform distribution in z's
    vision: Literal["full", "light", "tiles"] = "full"  # light: three strided stages; tiles: Crafter's, one by one
    reward_from: Literal["state", "deter"] = "state"  # the reward head reads h and z, or h alone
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


class BehaviorSettings(Section):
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


class KL(Section):
    """dyn F(KL(sg q || p)) + rep F(KL(q || sg p)). Equal weights give the gradient of the plain term."""

    weight: Weight = 1.0  # of every KL term; a smaller image's loss has fewer terms to weigh against them
    dyn: Weight = 1.0
    rep: Weight = 1.0
    free_nats: Weight = 3.0
    floor: Literal["mean", "step"] = "mean"  # F floors the average, or each step


class Gates(Section):
    """The penalty on the sparse cell's gates."""

    weight: Weight = 0.1
    rate: Annotated[float, Field(gt=0, lt=1)] = 0.4  # kappa: the share that should be open
    free_nats: Weight = 0.1


class WorldSettings(Section):
    """The pathwise learner's world model."""

    model: str = "single"  # a module of models/pathwise/worlds
    cell: Literal["standard", "normalised", "sparse"] = "standard"
    latent: Literal["gaussian", "bounded_gaussian", "categorical"] = "gaussian"
    deter: Count = 200  # width of h
    hidden: Count = 200  # width of the RSSM's layers
    stoch: Count = 30  # variables in z
    classes: Annotated[int, Field(ge=2)] = 32  # of each categorical one
    min_std: Positive = 0.1  # of each Gaussian one
    depth: Count = 32  # base number of convolution channels
    activation: Literal["relu", "elu"] = "relu"  # of the convolutions
    standardise: bool = False  # encoders and decoders work relative to the mean frame; for short runs
    units: Count = 400  # width of the heads
    reward_layers: Count = 2
    reward: Weight = 1.0  # scale of its loss
    kl: KL = KL()
    gates: Gates = Gates()
    own: dict[str, Any] = field(default_factory=dict)  # the model's own settings, which files give under its name

    @model_validator(mode="before")
    @classmethod
    def _read_own(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(model := values.get("model"), str) and model in values:
            return {"own" if key == model else key: x for key, x in values.items()}
        return values

    @model_serializer(mode="wrap")
    def _write_own(self, write: Any) -> dict[str, Any]:
        return {self.model if key == "own" else key: x for key, x in write(self).items() if x != {}}

    def __post_init__(self) -> None:
        if self.cell == "sparse" and self.model != "single":
            raise ValueError("only the single model penalises a sparse cell's gates")


class PathwiseSettings(Section):
    """The pathwise learner's behaviour, optimisers and schedule."""

    actor: Literal["squashed", "truncated"] = "squashed"
    units: Count = 400
    actor_layers: Count = 4
    critic_layers: Count = 3
    horizon: Annotated[int, Field(ge=2)] = 15
    start_rows: Natural = 0  # imagine from this many rows of the batch; 0 for all
    discount: Fraction = 0.99  # per decision
    return_lambda: Fraction = 0.95
    entropy: Weight = 0.0
    exploration: Weight = 0.3  # deviation of the noise added to training actions
    slow_critic_every: Count = 1  # updates per copy; with 1, returns bootstrap from the critic itself
    first_action: bool = True  # the model is told the action that led to a window's first frame
    model_rate: Weight = 6e-4
    actor_rate: Weight = 8e-5
    critic_rate: Weight = 8e-5
    epsilon: Positive = 1e-7
    decay: Fraction = 0.0  # each weight's share that a step removes
    clip: Positive = 100.0  # largest gradient norm of each group
    random_steps: Count = 5000  # environment steps
    first_updates: Count = 100  # in one burst after those
    model_first: bool = False  # that burst trains only the model
    updates_per_step: Positive = 0.1  # per environment step


Stride = Annotated[int, Field(ge=1, le=2)]


class SACSettings(Section):
    frames: Count = 3  # stacked into one observation
    channels: Count = 32
    strides: Annotated[tuple[Stride, ...], Field(min_length=1)] = (2, 1, 1, 1)  # one per 3x3 convolution
    filters: Literal["taps", "edges"] = "taps"  # how they start: centre taps alone, or whole and blind to flat colour
    latent: Count = 250
    stochastic: bool = True  # the encoder gives a distribution over z, not a point
    latent_noise: bool = True  # the actor and critics read samples of z, not its mean
    units: Count = 256
    shift: Natural = 0  # largest random shift of training images, in pixels
    shift_alike: bool = True  # for the objectives, all stacks of a window, so that motion is kept
    discount: Fraction = 0.99  # per decision
    rate: Weight = 1e-4  # of the actor, the critics and the encoder
    auxiliary_rate: Weight = 1e-4  # of the objectives, and of the encoder through them
    auxiliary_encoder_factor: Weight = 1.0  # multiplies that rate for the encoder
    auxiliary_rows: Natural = 0  # windows drawn for the objectives alone; with 0 they share the critics'
    temperature: Positive = 0.1  # at the start
    temperature_rate: Weight = 1e-4
    critic_tau: Fraction = 0.01
    encoder_tau: Fraction = 0.05
    actor_every: Annotated[int, Field(ge=1, le=8)] = 2  # updates per step of the actor and the targets
    random_decisions: Count = 1000
    catch_up: bool = True  # their updates come in one burst, rather than never
    updates_per_decision: Positive = 1

    def sides(self, image_size: int) -> list[int]:
        """The side of the image, and of each convolution's output."""
        return list(accumulate(self.strides, lambda side, stride: (side - 3) // stride + 1, initial=image_size))


class Runtime(Section):
    """How a run is computed. These may change when it is resumed."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    compile: bool | None = None  # null: at every scale but quick
    cuda_graphs: bool = False  # faster by design, but not yet run on a GPU
    overlap: bool = True  # with graphs, collect during an update, with the weights from before it
    threads: Natural = 0  # 0: torch's choice
    snapshot_minutes: Positive = 20
    keep_snapshot: bool = True  # after the last step, so that a larger budget can continue the run


LEARNER_KEYS = {
    "dreamer": ("network", "losses", "behavior", "optimizer", "viewer_steps", "replay.train_ratio", "replay.curious"),
    "pathwise": ("world", "pathwise"),
    "sac": ("sac",),
}


def reads(learner: str, key: str) -> bool:
    """Whether a dotted key means anything to a learner."""
    return not f"{key}.".startswith(_unread(learner))


@cache
def _unread(learner: str) -> tuple[str, ...]:
    return tuple(f"{name}." for other, names in LEARNER_KEYS.items() if other != learner for name in names)


def only_read(learner: str, values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings, without those of other learners."""
    read = {key: x for key, x in values.items() if reads(learner, f"{prefix}{key}")}
    return {key: only_read(learner, x, f"{prefix}{key}.") if isinstance(x, dict) else x for key, x in read.items()}


class Config(Section):
    method: str
    task: str
    background: Literal["standard", "natural", "random"] = "standard"
    scale: str
    size: str
    learner: Literal["dreamer", "pathwise", "sac", "random"]
    seed: Natural = 0
    env_steps: Count = 1_000_000
    log_every: Count = 10_000  # environment steps per line of metrics.jsonl
    env: Env = Env()
    videos: Videos = Videos()
    evaluation: Evaluation = Evaluation()
    replay: ReplaySettings = ReplaySettings()
    network: Network = Network()
    losses: Losses = Losses()
    behavior: BehaviorSettings = BehaviorSettings()
    optimizer: Optimizer = Optimizer()
    world: WorldSettings = WorldSettings()
    pathwise: PathwiseSettings = PathwiseSettings()
    sac: SACSettings = SACSettings()
    objectives: dict[str, dict[str, Any]] = field(default_factory=dict)  # by module of models/objectives
    encoder: dict[str, dict[str, Any]] = field(default_factory=dict)  # one of the project's, in place of ours
    viewer_steps: Natural = 0  # steps per row that train a decoder on detached states, for pictures
    runtime: Runtime = Runtime()

    def __post_init__(self) -> None:
        if self.task == "crafter" and self.env.action_repeat != 1:
            raise ValueError("Crafter has no action repeat")
        if len(self.encoder) > (self.learner in ("dreamer", "sac")):
            raise ValueError("encoder takes one name, and only for the Dreamer and SAC learners")
        replay = self.replay
        needed = replay.batch_length * (replay.batch_size + self.env.count) + 2 * self.env.count
        if replay.capacity < needed:
            raise ValueError(f"replay.capacity must be at least {needed} for this batch")
        if self.continuous_only and self.task == "crafter":
            raise ValueError(f"{self.method} needs continuous actions, and Crafter's are discrete")
        if self.continuous_only and replay.sampler != "episodic":
            raise ValueError(f"{self.method} needs replay.sampler=episodic")
        if self.learner == "pathwise":
            self._check_pathwise()
        if self.learner == "dreamer":
            self._check_dreamer()
        if self.learner == "sac":
            self._check_sac()

    @property
    def name(self) -> str:
        """For a folder. It does not identify the run."""
        return re.sub(r"[^\w-]", "_", f"{self.task}-{self.background}-{self.method}-{self.scale}-{self.seed}")

    @property
    def decisions(self) -> int:
        return self.env_steps // self.env.action_repeat

    @property
    def expected_records(self) -> int:
        """In replay at the end. Each episode adds one for its first frame; replay grows if those are more than 2%."""
        return 1 if self.learner == "random" else min(self.replay.capacity, int(1.02 * self.decisions) + self.env.count)

    @property
    def task_module(self) -> str:
        """The module that a Gymnasium id asks to import, if any."""
        return self.task.rpartition(":")[0]

    @property
    def continuous_only(self) -> bool:
        return self.learner in ("pathwise", "sac")

    def _check_pathwise(self) -> None:
        if (length := self.replay.batch_length) < 2:
            raise ValueError("replay.batch_length must be at least 2")
        needed = 2 * (length + 1) * self.env.count * self.env.action_repeat
        if self.pathwise.random_steps < needed:
            raise ValueError(f"pathwise.random_steps must be at least {needed} to fill a window")

    def _check_sac(self) -> None:
        replay, sac = self.replay, self.sac
        if min(sac.sides(self.env.image_size)) < 1:
            raise ValueError("sac.strides leave nothing of an image of this env.image_size")
        if replay.batch_size < 2 or sac.auxiliary_rows == 1:
            raise ValueError("replay.batch_size and sac.auxiliary_rows must cover at least 2 rows")
        needed = 2 * (sac.frames + replay.batch_length) * self.env.count
        if min(sac.random_decisions, replay.capacity) < needed:
            raise ValueError(f"sac.random_decisions and replay.capacity must be at least {needed} to fill a window")

    def _check_dreamer(self) -> None:
        replay = self.replay
        if self.env.image_size % 16:
            raise ValueError("env.image_size must be a multiple of 16 for Dreamer")
        if self.network.vision == "tiles" and self.task != "crafter":
            raise ValueError("network.vision=tiles follows Crafter's grid, and fits no other task")
        if replay.batch_length < 2 or self.behavior.start_steps == 1:
            raise ValueError("replay.batch_length and behavior.start_steps must cover at least 2 steps")
        if max(self.behavior.start_steps, self.viewer_steps) > replay.batch_length:
            raise ValueError("behavior.start_steps and viewer_steps cannot exceed replay.batch_length")
        weights = [x for key, x in vars(self.losses).items() if key != "free_nats" and not key.endswith("_grad")]
        if not any([*weights, *(own.get("scale", 1) for own in self.objectives.values())]):
            raise ValueError("every loss has a weight of 0, so nothing would learn")
        if self.network.posterior_norm == "batch" and replay.batch_size < 2:
            raise ValueError("batch normalisation needs a replay.batch_size of at least 2")
