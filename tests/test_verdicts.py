"""Statistics against values worked out by hand, error rates by simulation, and when a claim may be judged."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fabricated import episode, plan, record
from scipy import stats

from undistracted import load_study
from undistracted.analysis.claims import CLAIMS, Arm, Claim, Exceeds
from undistracted.analysis.statistics import Sample, interquartile_mean, interval, stratified, welch
from undistracted.analysis.verdicts import decide, judge, on_published


def test_welch_and_the_interval():
    test = welch(Sample.of([1, 2, 3]), Sample.of([4, 5, 6]))  # t = -3.674 with 4 degrees of freedom
    assert (test.mean, test.high) == pytest.approx((-3, -3 + 2.776 * (2 / 3) ** 0.5), rel=1e-3)
    a, b = [1, 5, 2, 9], [0, 1]
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval(0.99)
    assert welch(Sample.of(a), Sample.of(b), comparisons=5)[1:3] == pytest.approx(tuple(expected))
    assert welch(Sample.of([1]), Sample.of([2, 3]))[:3] == (-1.5, -np.inf, np.inf)
    half = interval(pd.DataFrame([[1, 2, 3], [1, np.nan, np.nan]]))
    assert half[0] == pytest.approx(4.303 / 3**0.5, rel=1e-3)
    assert np.isnan(half[1])


def test_aggregates_redraw_seeds_within_each_task():
    assert interquartile_mean(np.array([1000, 0, 4, 5, 6])) == 5
    assert list(stratified([np.zeros(4), np.full(4, 10.0)], interquartile_mean)) == [5, 5, 5]
    mean, low, high = stratified([np.array([0.0, 1.0])] * 50, lambda runs: runs.mean(-1))
    assert (mean, low, high) == pytest.approx((0.5, 0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05), abs=0.015)


@pytest.mark.parametrize("seeds", [3, 5])
def test_true_ties_are_decided_at_most_one_time_in_twenty(seeds):
    rng = np.random.default_rng(0)

    def draw():
        return Sample.of(rng.normal(100, 10, seeds))

    assert 0.035 < np.mean([decide([(draw(), Sample(100))], 1)[0] != "undecided" for _ in range(3000)]) < 0.06
    assert np.mean([decide([(draw(), draw()) for _ in range(27)], 27)[0] == "fails" for _ in range(400)]) < 0.05


def test_equal_seeds_decide_and_one_seed_does_not():
    assert [decide([(Sample(500), Sample.of(x))], 1)[0] for x in ([0, 0, 0], [0], [500, 500])] == [
        "holds",
        "undecided",
        "undecided",
    ]


def test_the_papers_own_numbers_get_the_same_test():
    assert {on_published(claim) for claim in CLAIMS["Dreamer-CDP"]} == {"holds"}
    natural, _, close, _, without = map(on_published, CLAIMS["DePre"][:5])
    assert (natural, close, without) == ("holds", "undecided", "no numbers")  # the second is 572 against 658


SAC, DEPRE, TIA = (Arm(method, "cartpole_swingup", "natural") for method in ("sac", "depre", "tia"))


@pytest.fixture
def verdict(tmp_path):
    """SAC earns 100, 102 and 104, DePre 100 more, and each half as much half way. `changes` are to DePre."""

    def build(*comparisons, seeds=(0, 1, 2), info=None, every=200_000, **changes):
        grid = {"tasks": ["cartpole_swingup-natural"], "variants": ["sac", "depre"], "seeds": [0, 1, 2]}
        grid |= {"set": {"env_steps": 400_000, "evaluation.every": every}, "set_for": {"depre": changes}}
        (root := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        folder, configs = plan(root, {"study": "a", "studies": {"a": {"scale": "workstation", "grids": {"a": grid}}}})
        for name, config in configs.items():
            final, own = 100 + 2 * config.seed + 100 * (config.method == "depre"), config.method == "depre"
            tests = [(step, [final * step / 400_000]) for step in range(every, config.env_steps + 1, every)]
            if config.seed in seeds or not own:
                record(folder, name, config, (), {"test": [final]}, tests, info=info if own else None)
        return judge(load_study(folder), Claim("", "", [Exceeds(*x) for x in comparisons]))[:2]

    return build


def test_a_claim_holds_if_every_comparison_does(verdict):
    assert [verdict((SAC, x))[0] for x in (90, 101, 110)] == ["holds", "undecided", "fails"]  # SAC has 102 ± 5
    assert verdict((SAC, 105, 0.1))[0] == "holds"
    assert verdict((TIA, SAC)) == ("not run", "it needs TIA (Cartpole Swingup, natural)")
    assert verdict((SAC, 90), (SAC, TIA))[0] == "undecided"
    assert verdict((SAC, 90), (SAC, TIA), (SAC, 120))[0] == "fails"
    word, reason = verdict((DEPRE, SAC))
    assert word == "holds" and all(
        x in reason for x in ("200, 202, 204", "100, 102, 104", "difference 100 (95 to 105)")
    )


def test_a_missing_seed_decides_nothing_and_is_named(verdict):
    assert verdict((DEPRE, SAC), seeds=(0, 2)) == ("undecided", "cartpole_swingup-natural-depre-1 is not trained")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"env.image_size": 48}, "differ in env.image_size"),
        ({"env.action_repeat": 4}, "differ in env.action_repeat"),
        ({"info": {"videos": "others"}}, "differ in clips"),
        ({"env_steps": 4000}, "ran for 4,000 and 400,000 steps"),
        ({"env_steps": 150_000}, "never evaluated at the same step"),
    ],
)
def test_runs_under_other_protocols_are_not_compared_even_through_a_threshold(verdict, changes, reason):
    word, why = verdict((DEPRE, 150), (150, SAC), **changes)
    assert word == "not comparable" and reason in why


def test_unequal_budgets_are_compared_at_the_shorter(verdict, tmp_path):
    word, reason = verdict((DEPRE, SAC), env_steps=200_000)
    assert word == "holds" and "50, 51, 52" in reason and "At 200,000 steps" in reason
    grid = {"tasks": ["crafter"], "variants": ["dreamer_cdp", "mudreamer"], "seeds": [0, 1]}
    folder, configs = plan(tmp_path, {"study": "a", "studies": {"a": {"scale": "quick", "grids": {"a": grid}}}})
    for name, config in configs.items():
        late = config.method == "dreamer_cdp"  # it overtakes the other only after that one's budget
        log = [episode(0), episode(22)] if late else [episode(1)]
        record(folder, name, replace(config, env_steps=100 * len(log)), log)
    assert judge(load_study(folder), CLAIMS["Dreamer-CDP"][1]).word == "fails"
