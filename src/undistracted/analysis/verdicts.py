"""Whether each claim holds in a study's runs."""

from typing import NamedTuple

import numpy as np

from undistracted.analysis.claims import CLAIMS, ON_PAR, Arm, Claim, Exceeds
from undistracted.analysis.denoising import measured
from undistracted.analysis.depre import finals_of, scene_title
from undistracted.analysis.dreamer_cdp import scores_of
from undistracted.analysis.statistics import BOOTSTRAP_FROM, Estimate, estimate
from undistracted.analysis.study import Study, StudyRun
from undistracted.analysis.style import label
from undistracted.analysis.tables import NOT_RUN, Table, table


class Side(NamedTuple):
    values: list[float]
    text: str
    runs: list[StudyRun]


class Outcome(NamedTuple):
    estimate: Estimate
    needed: float  # the difference must exceed this
    sides: tuple[Side, Side]

    @property
    def verdict(self) -> str:
        low, high = self.estimate.low, self.estimate.high
        return "holds" if low > self.needed else "fails" if high < self.needed else "undecided"

    def __str__(self) -> str:
        difference, low, high, improvement = self.estimate
        form = _form(self.sides[0].values + self.sides[1].values)
        text = f"{self.sides[0].text} against {self.sides[1].text}. Difference {difference:{form}}"
        text += f" ({low:{form}} to {high:{form}})" if np.isfinite(low) else " (no interval)"
        return text + (f"; probability of improvement {improvement:.2f}" if improvement is not None else "")


def _form(values: list[float]) -> str:
    """The format with enough decimals to show three digits of the largest value."""
    largest = max((abs(x) for x in values if 0 < abs(x) < np.inf), default=1)
    return f".{np.clip(2 - np.floor(np.log10(largest)), 0, 6):.0f}f"


def _side(study: Study, arm: Arm | float) -> Side:
    if not isinstance(arm, Arm):
        return Side([arm] * BOOTSTRAP_FROM, f"{arm:g}", [])  # a threshold has no spread
    runs = study.by_variant(arm.task, arm.background).get(arm.variant, [])
    crafter = arm.task == "crafter"
    values = measured(runs, arm.measure) if arm.measure else scores_of(runs) if crafter else finals_of(runs)
    where = [] if crafter else [scene_title(arm.task, arm.background), *filter(None, [arm.measure.replace("_", " ")])]
    name = label(arm.variant) + (f" ({'; '.join(where)})" if where else "")
    return Side(values, f"{name}: {', '.join(format(x, _form(values)) for x in values)}", runs)


def outcome(study: Study, comparison: Exceeds) -> Outcome | None:
    """None unless both sides were run, for equally many steps."""
    first, second = _side(study, comparison.first), _side(study, comparison.second)
    if not (first.values and second.values) or len({run.config.env_steps for run in first.runs + second.runs}) > 1:
        return None
    needed = -comparison.margin * abs(float(np.mean(second.values)))
    return Outcome(estimate(first.values, second.values), needed, (first, second))


def judge(study: Study, claim: Claim) -> tuple[str, list[Outcome]]:
    """The verdict, and the outcomes behind it, the least favourable first."""
    outcomes = [x for comparison in claim.comparisons if (x := outcome(study, comparison))]
    outcomes.sort(key=lambda x: (("fails", "undecided", "holds").index(x.verdict), x.estimate.difference - x.needed))
    if not outcomes:
        return NOT_RUN, []
    incomplete = outcomes[0].verdict == "holds" and len(outcomes) < len(claim.comparisons)
    return "undecided" if incomplete else outcomes[0].verdict, outcomes


def verdicts(study: Study, *papers: str) -> Table:
    """Of the claims under these keys of CLAIMS, by default all."""
    rows, shown = [], list[StudyRun]()
    for paper in papers or CLAIMS:
        for claim in CLAIMS[paper]:
            verdict, outcomes = judge(study, claim)
            count = f"{len(outcomes)} of {len(claim.comparisons)} comparisons run. The least favourable is "
            ours = count * (len(claim.comparisons) > 1) + str(outcomes[0]) if outcomes else "–"
            rows.append(
                {
                    "Paper": paper,
                    "Claim": claim.text,
                    "Published": claim.published,
                    "Ours, by seed": ours,
                    "Verdict": verdict,
                }
            )
            shown += [run for x in outcomes for side in x.sides for run in side.runs]
    note = (
        f"{study.scale(shown)} A verdict speaks only of that scale. Values are Crafter scores (%) and final test "
        "returns, compared at equal budgets only. A claim holds if the 95% interval of every difference lies above 0 "
        f"(for near equality, above -{ON_PAR:.0%} of the other side), and fails if one lies below. From "
        f"{BOOTSTRAP_FROM} seeds a side, differences are of interquartile means, with bootstrap intervals; with fewer, "
        "of means, with Welch's."
    )
    return table("A verdict on each claim", note, rows)
