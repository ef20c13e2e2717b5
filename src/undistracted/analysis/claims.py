"""Each empirical claim of the two papers, and some questions beyond them, as comparisons between runs."""

from typing import NamedTuple

from undistracted.analysis.published import DEPRE_BASELINES as BASELINES

ON_PAR = 0.1  # "on par" allows a shortfall of this share of the other side's mean
DENSE = ("cheetah_run", "walker_walk", "cartpole_swingup")
SPARSE = ("pendulum_swingup", "reacher_easy", "cup_catch")
RANDOM = ("cheetah_run", "cartpole_swingup")
CARTPOLE = "cartpole_swingup"


class Arm(NamedTuple):
    """One number per seed: Crafter's score, the final test return, or the diagnostic that `measure` names."""

    variant: str
    task: str = "crafter"
    background: str = "standard"
    measure: str = ""


class Exceeds(NamedTuple):
    first: Arm | float
    second: Arm | float
    margin: float = 0.0


class Claim(NamedTuple):
    """It holds if all of its comparisons do."""

    text: str
    published: str
    comparisons: list[Exceeds]


def _crafter(text: str, published: str, other: str, margin: float = 0.0) -> Claim:
    return Claim(text, published, [Exceeds(Arm("dreamer_cdp"), Arm(other), margin)])


def _against(
    first: str, others: tuple[str, ...], tasks: tuple[str, ...], background: str, margin: float = 0.0
) -> list[Exceeds]:
    return [Exceeds(Arm(first, t, background), Arm(other, t, background), margin) for t in tasks for other in others]


def _natural(variant: str, measure: str = "") -> Arm:
    return Arm(variant, CARTPOLE, "natural", measure)


DREAMER_CDP = [
    _crafter("Dreamer-CDP is on par with DreamerV3", "16.2 ± 2.1 against 14.5 ± 1.6; p = 0.10", "dreamer_v3", ON_PAR),
    _crafter("It beats MuDreamer", "16.2 ± 2.1 against 7.3 ± 2.6", "mudreamer"),
    _crafter("It beats DreamerPro", "16.2 ± 2.1 against 4.7 ± 0.5", "dreamer_pro"),
    _crafter("It needs its prediction loss", "16.2 ± 2.1 against 3.2 ± 1.2", "cdp_no_prediction"),
    _crafter("It gains from the reward's gradient", "16.2 ± 2.1 against 12.7 ± 1.6", "cdp_no_reward_gradient"),
    _crafter("It needs the dyn and rep losses", "16.2 ± 2.1 against 6.3 ± 1.9", "cdp_no_kl"),
    Claim(
        "Earlier reconstruction-free models trail DreamerV3",
        "14.5 ± 1.6 against 7.3 ± 2.6 and 4.7 ± 0.5",
        _against("dreamer_v3", ("mudreamer", "dreamer_pro"), ("crafter",), "standard"),
    ),
]
DEPRE = [
    Claim(
        "With natural videos DePre beats nine baselines on the dense tasks",
        "263, 454 and 658 against at most 122, 250 and 181",
        _against("depre", BASELINES, DENSE, "natural"),
    ),
    Claim(
        "With random frames it beats them too",
        "248 and 572 against at most 155 and 268",
        _against("depre", BASELINES, RANDOM, "random"),
    ),
    Claim(
        "Random frames cost it little more than videos do",
        "248 and 572 against 263 and 658",
        [Exceeds(Arm("depre", task, "random"), Arm("depre", task, "natural"), ON_PAR) for task in RANDOM],
    ),
    Claim(
        "Behind videos only DePre does more than spin the pole",
        "658 against at most 181; spinning earns up to 200",
        [Exceeds(_natural("depre"), 200), *(Exceeds(200, _natural(method)) for method in BASELINES)],
    ),
    Claim(
        "Without distractors it is competitive",
        "Figure 4, without numbers",
        _against("depre", BASELINES, DENSE, "standard", ON_PAR),
    ),
    Claim(
        "Without distractors Dreamer leads or ties",
        "Figure 4, without numbers",
        _against("dreamer_v1", ("depre", *BASELINES[1:]), DENSE, "standard", ON_PAR),
    ),
    Claim(
        "Colour videos degrade the baselines",
        "Figure 4 against Figure 7",
        [Exceeds(Arm(method, task), Arm(method, task, "natural")) for method in BASELINES for task in DENSE],
    ),
    Claim(
        "Behind videos nothing learns the sparse tasks (half of the 1,000 possible)",
        "At most 333 ± 576",
        [Exceeds(500, Arm(method, task, "natural")) for method in ("depre", *BASELINES) for task in SPARSE],
    ),
    Claim(
        "DePre's reconstructions keep the body better than the background",
        "Figures 1 and 6, by eye",
        [
            Exceeds(Arm("depre", task, "random", "error_on_background"), Arm("depre", task, "random", "error_on_body"))
            for task in RANDOM
        ],
    ),
    Claim(
        "Each of its four losses matters",
        "Announced, and not shown",
        _against("depre", tuple(f"depre_no_{loss}" for loss in ("ltc", "club", "nce", "rec")), (CARTPOLE,), "natural"),
    ),
]
BEYOND = [
    Claim("Behind videos Dreamer-CDP beats DreamerV3", "–", [Exceeds(_natural("dreamer_cdp"), _natural("dreamer_v3"))]),
    Claim("Behind videos Dreamer-CDP beats DePre", "–", [Exceeds(_natural("dreamer_cdp"), _natural("depre"))]),
    Claim(
        "Behind videos Dreamer-CDP needs its prediction loss, and not only to lose the decoder",
        "–",
        [Exceeds(_natural("dreamer_cdp"), _natural("cdp_no_prediction"))],
    ),
    Claim("Behind videos DePre beats plain SAC", "–", [Exceeds(_natural("depre"), _natural("sac"))]),
    Claim(
        "Curious Replay lifts Dreamer-CDP",
        "It lifts DreamerV3 from 14.5 ± 1.6 to 19.4 ± 1.6",
        [Exceeds(Arm("cdp_curious"), Arm("dreamer_cdp"))],
    ),
    Claim(
        "A video moves Dreamer-CDP's latent less than DreamerV3's",
        "–",
        [Exceeds(_natural("dreamer_v3", "video_shift"), _natural("dreamer_cdp", "video_shift"))],
    ),
    Claim(
        "A video moves DePre's latent less than SAC's",
        "–",
        [Exceeds(_natural("sac", "video_shift"), _natural("depre", "video_shift"))],
    ),
]
CLAIMS = {"Dreamer-CDP": DREAMER_CDP, "DePre": DEPRE, "Beyond both": BEYOND}
