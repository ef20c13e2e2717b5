"""Whether each claim holds in a study's runs, and on its paper's own numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from undistracted.analysis import published
from undistracted.analysis.claims import CLAIMS, ON_PAR, Arm, Claim, Exceeds
from undistracted.analysis.comparisons import Incomparable, check_protocol, common_step, digits, gaps, results_at
from undistracted.analysis.figures import Item, NotRun, scale
from undistracted.analysis.statistics import Sample, welch
from undistracted.analysis.study import Study
from undistracted.analysis.style import label, scene_title
from undistracted.analysis.tables import Row, Table

NOT_RUN = "not run"
SHORTEST = 0.25  # of the longest budget; a claim is not judged on less of it
Pair = tuple[Sample, Sample]


class Verdict(NamedTuple):
    word: str  # holds, fails, undecided, not comparable or not run
    reason: str = ""
    runs: tuple[str, ...] = ()


def decide(pairs: list[Pair], planned: int) -> tuple[str, int]:
    """The word for "each first exceeds its second", and which pair is the least favourable.

    To hold, every comparison must, which needs no correction. Any one can make it fail, so they share that error.
    """
    lows = [welch(*pair).low for pair in pairs]
    highs = [welch(*pair, planned).high for pair in pairs]
    if min(highs) < 0:
        return "fails", int(np.argmin(highs))
    worst = min(range(len(pairs)), key=lambda i: (lows[i] > 0, pairs[i][0].mean - pairs[i][1].mean))
    return "holds" if min(lows) > 0 and len(pairs) == planned else "undecided", worst


def _arms(comparison: Exceeds) -> list[Arm]:
    return [side for side in comparison[:2] if isinstance(side, Arm)]


def _name(arm: Arm) -> str:
    where = "; ".join(filter(None, [scene_title(arm.task, arm.background), arm.measure.replace("_", " ")]))
    return label(arm.variant) + f" ({where})" * (arm.task != "crafter")


def judge(study: Study, claim: Claim) -> Verdict:
    """Only on complete sets of seeds, under one protocol, and at one budget."""
    arms = dict.fromkeys(arm for comparison in claim.comparisons for arm in _arms(comparison))
    runs = {arm: (own := study.on(arm.task, arm.background))[own.series == arm.variant] for arm in arms}
    lacking = {arm: gaps(study, arm.variant, arm.task, arm.background) for arm in arms}
    begun = [x for x in claim.comparisons if all(len(runs[arm]) for arm in _arms(x))]
    if not begun:
        absent = next(arm for arm in arms if runs[arm].empty)
        return Verdict(NOT_RUN, (lacking[absent] or [f"it needs {_name(absent)}"])[0])
    missing = [line for lines in lacking.values() for line in lines]
    if not (complete := [x for x in begun if not any(lacking[arm] for arm in _arms(x))]):
        return Verdict("undecided", missing[0])
    used = pd.concat([runs[arm] for x in complete for arm in _arms(x)]).drop_duplicates("run")
    try:
        check_protocol(study, used)
        if used.env_steps.min() < SHORTEST * used.env_steps.max():
            raise Incomparable(f"they ran for {used.env_steps.min():,} and {used.env_steps.max():,} steps")
        step = common_step(study, used)
        values = {arm: results_at(study, runs[arm], step, arm.measure) for x in complete for arm in _arms(x)}
    except Incomparable as why:
        return Verdict("not comparable", str(why), tuple(used.run))

    def sample(side: Arm | float) -> Sample:
        return Sample.of(values[side]) if isinstance(side, Arm) else Sample(side)

    pairs = [(sample(x.first), sample(x.second).less(x.margin)) for x in complete]
    word, worst = decide(pairs, len(claim.comparisons))
    reason = _evidence(complete[worst], pairs[worst], values)
    if len(claim.comparisons) > 1:
        reason = f"Least favourable of {len(complete)} run, of {len(claim.comparisons)}: {reason}"
    if word == "undecided" and welch(*pairs[worst]).high < 0:
        reason += " Corrected for that many comparisons, the interval includes 0."
    reason += f" At {step:,} steps, which all reached." * (used.env_steps.nunique() > 1)
    return Verdict(word, " ".join([reason, *(f"{line}." for line in missing[:1])]), tuple(used.run))


def _evidence(comparison: Exceeds, pair: Pair, values: dict[Arm, list[float]]) -> str:
    form, (mean, low, high) = f"z.{digits([x.mean for x in pair])}f", welch(*pair)
    first, second = (
        f"{_name(side)} {', '.join(format(x, form) for x in values[side])}" if isinstance(side, Arm) else f"{side:g}"
        for side in comparison[:2]
    )
    span = f"{low:{form}} to {high:{form}}" if np.isfinite(low) else "one seed gives no interval"
    share = f"{1 - comparison.margin:.0%} of " * bool(comparison.margin)
    return f"{first} against {share}{second}; difference {mean:{form}} ({span})."


def on_published(claim: Claim) -> str:
    """The same test, on the means and spreads that the paper prints."""

    def sample(side: Arm | float) -> Sample | None:
        if not isinstance(side, Arm):
            return Sample(side)
        theirs = None if side.measure else published.result(side.variant, side.task, side.background, "score")
        seeds = published.CRAFTER_SEEDS if side.task == "crafter" else published.CONTROL_SEEDS
        return Sample(theirs[0], theirs[1] ** 2, seeds) if theirs else None

    sides = [(sample(x.first), sample(x.second), x.margin) for x in claim.comparisons]
    pairs = [(first, second.less(margin)) for first, second, margin in sides if first and second]
    return decide(pairs, len(pairs))[0] if len(pairs) == len(sides) else "no numbers"


def judged(study: Study, *papers: str) -> list[tuple[str, Claim, Verdict]]:
    """The claims under these keys of CLAIMS, by default all."""
    return [(paper, claim, judge(study, claim)) for paper in papers or CLAIMS for claim in CLAIMS[paper]]


def _scale(study: Study, found: list[tuple[str, Claim, Verdict]]) -> str:
    return scale(study, study.runs[study.runs.run.isin([run for *_, verdict in found for run in verdict.runs])])


def overview(study: Study, *papers: str) -> Item:
    """The claims that have runs."""
    found = judged(study, *papers)
    rows: list[Row] = [
        {"Paper": paper, "Claim": claim.text, "Here": verdict.word, "On its paper's numbers": on_published(claim)}
        for paper, claim, verdict in found
        if verdict.word != NOT_RUN
    ]
    note = "A verdict speaks only of that scale."
    note += f" {len(found) - len(rows)} of {len(found)} claims were not run." * (len(rows) < len(found))
    return Table("Verdicts", _scale(study, found), note, rows) if rows else NotRun("Verdicts on the papers' claims")


def evidence(study: Study, *papers: str) -> Table:
    found = judged(study, *papers)
    rows: list[Row] = [
        {"Claim": claim.text, "Published": claim.published, "On those numbers": on_published(claim)}
        | {"Here": verdict.word, "Why, by seed": verdict.reason}
        for _, claim, verdict in found
    ]
    note = (
        "Values are Crafter scores (%) and test returns. A claim holds if Welch's 95% interval of every difference "
        f"lies above 0, where near equality allows a shortfall of {ON_PAR:.0%}. It fails if one lies below 0 after "
        f"Bonferroni's correction. Published values are taken as {published.CRAFTER_SEEDS} seeds on Crafter, and "
        f"{published.CONTROL_SEEDS} on the control tasks."
    )
    return Table("The evidence for each claim", _scale(study, found), note, rows)
