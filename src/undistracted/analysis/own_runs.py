"""A study's own runs: against their baseline, and along a sweep."""

import html

import numpy as np
import pandas as pd

from undistracted.analysis.comparisons import (
    Incomparable,
    caveat,
    check_protocol,
    common_step,
    digits,
    gaps,
    results_at,
)
from undistracted.analysis.figures import Figure, Item, scale
from undistracted.analysis.plots import Panels, learning_curves
from undistracted.analysis.statistics import Sample, welch
from undistracted.analysis.study import SCENE, Study
from undistracted.analysis.style import SPARE_COLOURS, Look, plain, scene_title
from undistracted.analysis.tables import Number, Row, Table, mark_best


def _result(task: str) -> str:
    return "score" if task == "crafter" else "final_return"


def _pairs(study: Study) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each own series, and its baseline's runs; without a baseline, those of the same variant in an included study."""
    pairs = []
    for (*scene, _), own in study.runs[study.runs.study == study.name].groupby([*SCENE, "series"], sort=False):
        others = study.on(*scene).drop(own.index)
        others = others[others.variant == (study.baseline or own.variant.iloc[0])]
        pairs.append((own, others[others.study.isin(others.study[:1])]))  # the study's own, if it has them
    return pairs


def _against(study: Study, own: pd.DataFrame, others: pd.DataFrame, comparisons: int) -> Row:
    both = pd.concat([own, others])
    try:
        check_protocol(study, both)
        step = common_step(study, both)
        ours, theirs = (results_at(study, runs, step) for runs in (own, others))
    except Incomparable as why:
        return {"Verdict": f"not comparable: {why}"}
    places, (mean, low, high) = digits(ours + theirs), welch(Sample.of(ours), Sample.of(theirs), comparisons)
    missing = [line for key in both[["series", *SCENE]].drop_duplicates().to_numpy() for line in gaps(study, *key)]
    word = "undecided: one seed" if np.isinf(low) else "better" if low > 0 else "worse" if high < 0 else "undecided"
    return {
        "Steps": Number(step),
        "Result": Number.of(ours, places),
        "Baseline": study.label(others),
        "Its result": Number.of(theirs, places),
        "Difference": Number(mean, places, high - mean if np.isfinite(high) else np.nan, spread_is="half-width"),
        "Verdict": f"undecided: {missing[0]}" if missing else word,
    }


def table(study: Study) -> Table:
    pairs, by_scene = _pairs(study), dict[str, list[tuple[Row, pd.DataFrame]]]()
    for own, others in pairs:
        first, results = own.iloc[0], own[_result(own.task.iloc[0])]
        row: Row = {"Task": scene_title(first.task, first.background), "Variant": study.label(own)}
        row |= {"Seeds": Number(len(own)), "Steps": Number(first.env_steps)}
        row["Result"] = Number.of(results, digits(list(results)))
        row |= _against(study, own, others, sum(len(x) > 0 for _, x in pairs)) if len(others) else {}
        by_scene.setdefault(f"{row['Task']} {row['Steps']}", []).append((row, own))
    for rivals in by_scene.values():
        mark_best([row for row, _ in rivals], ["Result"] * (not caveat(study, pd.concat(own for _, own in rivals))))
    note = (
        "Results are Crafter scores (%) or test returns at equal steps, with the standard deviation over seeds. "
        "After a difference, ± gives Welch's interval; all hold together with 95% confidence."
    )
    shown = pd.concat([runs for pair in pairs for runs in pair]).drop_duplicates("run")
    return Table(
        "Results at equal steps", scale(study, shown), note, [row for rivals in by_scene.values() for row, _ in rivals]
    )


def curves(study: Study) -> dict[str, Item]:
    """For each task, as far as the study's own runs go."""
    shown, found = pd.concat([runs for pair in _pairs(study) for runs in pair]).drop_duplicates("run"), {}
    for number, (scene, runs) in enumerate(shown.groupby(SCENE, sort=False), 1):
        until = runs.env_steps[runs.study == study.name].max()
        found[f"own_curves_{number}"] = learning_curves(study, runs, f"Your runs on {scene_title(*scene)}", until=until)
    return found


def sweeps(study: Study) -> dict[str, Item]:
    """Result against the first swept value, with a line for each combination of the others."""
    swept, found = study.runs[study.runs.sweep.notna() & (study.runs.study == study.name)], dict[str, Item]()
    for name, runs in swept.groupby(swept.sweep.map(lambda sweep: sweep[0]), sort=False):
        scenes, (key, *more) = list(runs.groupby(SCENE, sort=False)), runs.sweep.iloc[0][1]
        values = runs.sweep.map(lambda sweep, key=key: sweep[1][key])
        numeric = all(type(x) in (int, float) for x in values.tolist())
        x = values if numeric else values.map(lambda value: html.escape(str(value)))
        rest = runs.sweep.map(lambda sweep, more=more: ", ".join(f"{k} = {plain(sweep[1][k])}" for k in more))
        panels = Panels([scene_title(*scene) for scene, _ in scenes])
        for panel, (scene, own) in enumerate(scenes):
            for i, (others, points) in enumerate(own.groupby(rest, sort=False)):
                look, y = Look(others or name, SPARE_COLOURS[i % len(SPARE_COLOURS)]), points[_result(scene[0])]
                dots = {"mode": "markers", "marker": {"color": look.colour, "opacity": 0.45}}
                panels.add(panel, look.label, x=x[points.index], y=y, **dots)
                panels.line(panel, look, y.groupby(x, sort=numeric).mean())
        plot, data = panels.finish(html.escape(key), "Score (%)" if (runs.task == "crafter").all() else "Result")
        logarithmic = numeric and x.min() > 0 and x.max() >= 10 * x.min()
        plot.update_xaxes(type="log" if logarithmic else "linear" if numeric else "category", rangemode="normal")
        plot.update_xaxes(tickvals=x.unique(), ticktext=list(map(plain, x.unique().tolist())))
        note = "Dots are single seeds, and lines their means."
        found[f"sweep_{len(found) + 1}"] = Figure(
            f"Sweep {name}", scale(study, runs), note, plot, data, len(scenes) > 1
        )
    return found


def section(study: Study) -> dict[str, Item]:
    """Empty for a study that is only the papers' methods, with nothing to hold them against."""
    own = study.runs[study.runs.study == study.name]
    plain_methods = (own.variant == own.method).all() and len(study.folders) == 1 and not study.baseline
    return {} if own.empty or plain_methods else {"own_runs": table(study)} | curves(study) | sweeps(study)
