"""The figures and tables of the Dreamer-CDP paper, from a study's Crafter runs."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from undistracted.analysis import crafter_scores as crafter
from undistracted.analysis import published
from undistracted.analysis.plots import add_curve, film_strips
from undistracted.analysis.statistics import Summary, welch
from undistracted.analysis.study import Study, StudyRun, illustrated, longest_first, training_returns
from undistracted.analysis.style import DASHES, colour, finish, label
from undistracted.analysis.tables import NOT_RUN, Table, table

COMPARED = ("dreamer_v3", "dreamer_pro", "mudreamer", "dreamer_cdp")
ABLATIONS = ("dreamer_cdp", "cdp_no_reward_gradient", "cdp_no_prediction", "cdp_no_kl")


def _episodes(run: StudyRun) -> crafter.Episodes:
    return crafter.within(run.episodes, run.config.env_steps)


def scores_of(runs: list[StudyRun]) -> list[float]:
    return [crafter.score(episodes) for episodes in map(_episodes, runs) if episodes]


def _groups(study: Study) -> dict[str, list[StudyRun]]:
    """By variant, the runs that finished at least one episode."""
    groups = {variant: [r for r in runs if _episodes(r)] for variant, runs in study.by_variant("crafter").items()}
    return {variant: runs for variant, runs in groups.items() if runs}


def _scale(study: Study, variants: tuple[str, ...] = ()) -> str:
    groups = _groups(study)
    missing = [label(variant) for variant in variants if variant not in groups]
    runs = [run for variant in variants or groups for run in groups.get(variant, [])]
    return study.scale(runs) + (f" Not run: {', '.join(missing)}." if missing and runs else "")


def results(study: Study) -> pd.DataFrame:
    """One row per run: its score, and its return over the last tenth of its steps."""
    rows = [
        (variant, run.config.seed, run.config.env_steps, crafter.score(_episodes(run)))
        + (crafter.final_return(_episodes(run), run.config.env_steps // 10),)
        for variant, runs in _groups(study).items()
        for run in runs
    ]
    return pd.DataFrame(rows, columns=["variant", "seed", "env_steps", "score", "reward"]).assign(task="crafter")


def curves(study: Study) -> pd.DataFrame:
    """Training returns, averaged per seed in bins of steps, then over seeds."""
    frames = [pd.DataFrame(columns=["env_steps", "variant", "return", "std"])]
    groups = _groups(study)
    width = min(10_000, max((runs[0].config.env_steps for runs in groups.values()), default=0) / 10)
    for variant, runs in groups.items():
        seeds = training_returns(runs, width)
        curve = pd.DataFrame({"variant": variant, "return": seeds.mean(axis=1), "std": seeds.std(axis=1, ddof=0)})
        frames.append(curve.rename_axis("env_steps").reset_index())
    return pd.concat(frames[1:] or frames, ignore_index=True).assign(task="crafter")


def table_1(study: Study) -> Table:
    columns = {
        "Reconstruction-free": "reconstruction",
        "Non-contrastive": "negatives",
        "No action prediction": "actions",
        "No view augmentation": "augmentation",
    }
    rows = [
        {"Method": label(method)}
        | {name: "no" if use in study.ingredients[method] else "yes" for name, use in columns.items()}
        for method in COMPARED
    ]
    note = (
        "Derived from the objectives that each method trains here. The paper's table differs: it marks Dreamer "
        "and MuDreamer as contrastive, DreamerPro as predicting actions and MuDreamer as augmenting views."
    )
    return table("Table 1. What each method uses", note, rows)


def table_2(study: Study) -> Table:
    ours, rows = results(study), []
    reference = ours.query("variant == 'dreamer_v3'")
    for variant in dict.fromkeys([*published.CRAFTER, *ours.variant]):
        own, theirs = ours[ours.variant == variant], published.CRAFTER.get(variant, published.Published(""))
        comparable = variant != "dreamer_v3" and set(own.env_steps) == set(reference.env_steps)
        test = welch(own.score, reference.score) if comparable else None
        untested = "needs 2 seeds" if comparable and len(own) else "–"
        rows.append(
            {
                "Method": label(variant),
                "Published score (%)": theirs.score or "–",
                "Published reward": theirs.reward or "–",
                "Our score (%)": str(Summary.of(own.score)) if len(own) else NOT_RUN,
                "Our reward": str(Summary.of(own.reward)) if len(own) else NOT_RUN,
                "Our steps": f"{own.env_steps.max():,}" if len(own) else "–",
                "Our seeds": str(len(own)),
                "Our t-test against DreamerV3": (
                    f"p = {test.p:.2g}; difference {test.difference:z.1f} ({test.low:.1f} to {test.high:.1f})"
                    if test
                    else untested
                ),
            }
        )
    note = (
        f"{_scale(study)} Our score covers all training episodes, our reward those of the last tenth of the steps; "
        "± is the population standard deviation over seeds. The test is Welch's, on scores at equal budgets, with a "
        f"95% interval; the paper reports {published.CRAFTER_T_TEST} for Dreamer-CDP. Published values are for "
        "1,000,000 steps, and DreamerV3's are from its 2023 network at 16 times the train ratio."
    )
    return table("Table 2. Crafter score and reward", note, rows)


def runs_table(study: Study) -> Table:
    """Every seed, with the diagnostics that tell learning from collapse."""
    rows = []
    for variant, runs in _groups(study).items():
        for run in runs:
            last = run.metrics[-1] if run.metrics else {}
            frozen = run.evaluation.get("returns", {}).get("test", [])
            diagnostics = {"loss/cdp": "Prediction loss", "cdp_batch_mean": "Batch-mean loss"}
            diagnostics["embedding_spread"] = "Embedding spread"
            rows.append(
                {
                    "Method": label(variant),
                    "Seed": str(run.config.seed),
                    "Steps": f"{run.config.env_steps:,}",
                    "Score (%)": f"{crafter.score(_episodes(run)):.2f}",
                    "Return, last 30 episodes": f"{np.mean([e['reward'] for e in run.episodes[-30:]]):.2f}",
                    "Return, frozen policy": f"{np.mean(frozen):.2f} ({len(frozen)} episodes)" if frozen else NOT_RUN,
                }
                | {name: f"{last[key]:.3f}" if key in last else "–" for key, name in diagnostics.items()}
                | {
                    "Minutes": f"{run.info['wall_seconds'] / 60:.1f}",
                    "Device": run.info["hardware"]["device"],
                }
            )
    note = (
        f"{_scale(study)} Losses are 1 - cos over the last logging interval. Prediction means something only if its "
        "loss is well below that of predicting the batch's mean embedding, and the spread (0 to 1) is not near 0."
    )
    return table("Every Crafter run", note, rows)


def figure_1c(study: Study) -> go.Figure:
    groups = _groups(study)
    names = {"dreamer_v3": "Reconstruction", "dreamer_cdp": "CDP", "cdp_no_prediction": "Neither"}
    pictures = {variant: run.pictures for variant in names for run in illustrated(groups.get(variant, []))}
    names |= {v: f"{names[v]}<br>{groups[v][0].config.env_steps:,} steps" for v in pictures}
    shown = next((p for p in pictures.values() if p), {})
    rows = [("Frame", shown.get("frame", NOT_RUN))]
    for variant, name in names.items():
        missing = "no decoder: set viewer_steps" if pictures.get(variant) else NOT_RUN
        rows.append((name, pictures.get(variant, {}).get("reconstruction", missing)))
    note = (
        f"{_scale(study, tuple(names))} One episode of random play, decoded from the states of each method's first "
        "seed. For CDP and Neither, the decoder learned from detached states and never shaped them."
    )
    figure = film_strips(rows, [f"step {step}" for step in shown.get("step", [])])
    return finish(figure, "Figure 1c. What each objective keeps of a frame", note, 540)


def figure_a1(study: Study) -> go.Figure:
    return achievements(study, ("dreamer_v3", "dreamer_cdp"), "Figure A.1. Success per achievement")


def achievements(study: Study, variants: tuple[str, ...], title: str = "Success per achievement") -> go.Figure:
    groups = _groups(study)
    rates = {v: np.array([crafter.success_rates(_episodes(r)) for r in groups[v]]) for v in variants if v in groups}
    order = np.argsort(-next(iter(rates.values()), np.zeros((1, 22))).mean(0), kind="stable")
    names = [crafter.ACHIEVEMENTS[i].replace("_", " ") for i in order]
    figure = go.Figure()
    for variant, seeds in rates.items():
        seeds, name = seeds[:, order], f"{label(variant)}, {groups[variant][0].config.env_steps:,} steps"
        fill = {"color": colour(variant), "pattern": {"shape": "/" * (variant in DASHES), "solidity": 0.25}}
        figure.add_bar(x=names, y=seeds.mean(0), name=name, marker=fill, offsetgroup=variant)
        if len(seeds) > 1:
            dots = {"marker": {"color": "#333333", "size": 3}, "mode": "markers", "showlegend": False}
            figure.add_scatter(x=names * len(seeds), y=seeds.ravel(), offsetgroup=variant, name="seeds", **dots)
    figure.update_layout(scattermode="group", showlegend=True)
    figure.update_layout(legend={"x": 0.99, "xanchor": "right"} if len(rates) <= 4 else {})  # more would hide bars
    figure.update_xaxes(tickangle=-45)
    figure.update_yaxes(title="Success rate (%)", type="log", range=[-2, 2.05], dtick=1)
    note = (
        f"{_scale(study, variants)} All training episodes, sorted by the first method. Bars are means over seeds, "
        "and dots are single seeds. No bar means under 0.01%."
    )
    return finish(figure, title, note, 480)


def curves_figure(study: Study, variants: tuple[str, ...], title: str) -> go.Figure:
    figure, data = go.Figure(), curves(study).set_index("env_steps")
    for variant in variants:
        if len(own := data[data.variant == variant]):
            add_curve(figure, variant, own["return"], own["std"])
    figure.update_xaxes(title="Environment steps", rangemode="tozero").update_yaxes(title="Episode return")
    note = f"{_scale(study, variants)} Training episodes in bins of steps; bands are standard deviations over seeds."
    return finish(figure, title, note)


def figure_a2(study: Study) -> go.Figure:
    return curves_figure(study, ABLATIONS, "Figure A.2. Ablations")


def all_curves(study: Study) -> go.Figure:
    return curves_figure(study, longest_first(_groups(study)), "Every variant on Crafter")
