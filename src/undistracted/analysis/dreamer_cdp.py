"""The figures and tables of the Dreamer-CDP paper, from a study's Crafter runs."""

import html

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from undistracted.analysis import published
from undistracted.analysis.comparisons import are_rivals
from undistracted.analysis.crafter_scores import ACHIEVEMENTS
from undistracted.analysis.figures import Figure, Item, NotRun, scale
from undistracted.analysis.plots import film_strips, learning_curves
from undistracted.analysis.study import Study
from undistracted.analysis.style import label
from undistracted.analysis.tables import Number, Row, Table, mark_best

COMPARED = ("dreamer_v3", "dreamer_pro", "mudreamer", "dreamer_cdp")
ABLATIONS = ("cdp_no_reward_gradient", "cdp_no_prediction", "cdp_no_kl")


def _runs(study: Study, *series: str) -> pd.DataFrame:
    """Those that finished an episode."""
    runs = study.on("crafter").dropna(subset="score")
    return runs[runs.series.isin(series)] if series else runs


def _absent(runs: pd.DataFrame, methods: tuple[str, ...]) -> str:
    missing = [label(method) for method in methods if method not in set(runs.series)]
    return f" Not run: {', '.join(missing)}." * bool(missing)


def table_1(study: Study) -> Table:
    columns = {
        "Reconstruction-free": "reconstruction",
        "Non-contrastive": "negatives",
        "No action prediction": "actions",
        "No view augmentation": "augmentation",
    }
    rows: list[Row] = [
        {"Method": label(method)}
        | {name: "no" if use in study.ingredients[method] else "yes" for name, use in columns.items()}
        for method in COMPARED
    ]
    note = (
        "Derived from the objectives that each method trains here. The paper's table differs: it marks Dreamer "
        "and MuDreamer as contrastive, DreamerPro as predicting actions and MuDreamer as augmenting views."
    )
    return Table("Table 1. What each method uses", "", note, rows)


def table_2(study: Study) -> Table:
    runs, rows, columns = _runs(study), list[Row](), {"score": "score (%)", "final_return": "reward"}
    for series in dict.fromkeys([*published.CRAFTER, *runs.series]):
        own, theirs = runs[runs.series == series], published.CRAFTER.get(series, {})
        row: Row = {"Method": study.label(own) if len(own) else label(series)}
        for key, name in columns.items():
            row[f"Published {name}"] = Number(theirs[key][0], 1, theirs[key][1]) if key in theirs else Number(np.nan)
        row |= {f"Our {name}": Number.of(own[key], 1, ddof=0) for key, name in columns.items()}
        rows.append(row | {"Steps": Number(own.env_steps.max()), "Seeds": Number(len(own) or np.nan)})
    mark_best(rows, [f"Published {name}" for name in columns.values()])
    longest = [row for row in rows if row["Steps"] == Number(runs.env_steps.max())]
    rivals = are_rivals(study, runs[runs.env_steps == runs.env_steps.max()])
    mark_best(longest, [f"Our {name}" for name in columns.values()] * rivals)
    note = (
        "Our score covers all training episodes, and our reward those of the last tenth of the steps; ± is the "
        "population standard deviation over seeds. Published values are for 1,000,000 steps, and DreamerV3's are from "
        "its 2023 network at 16 times the train ratio."
    )
    return Table("Table 2. Crafter score and reward", scale(study, runs), note, rows)


def runs_table(study: Study) -> Item:
    """Every seed, with the diagnostics that tell learning from collapse."""
    runs, rows = _runs(study), list[Row]()
    columns = {"loss/cdp": "Prediction loss", "cdp_batch_mean": "Batch-mean loss", "embedding_spread": "Spread"}
    last = study.metrics.groupby("run").last().reindex(runs.run, columns=list(columns))
    for run in runs.itertuples():
        row: Row = {
            "Method": study.label(runs[runs.run == run.run]),
            "Seed": Number(run.seed),
            "Steps": Number(run.env_steps),
        }
        row |= {"Score (%)": Number(run.score, 2), "Reward": Number(run.final_return, 2)}
        row["Frozen policy"] = Number(study.test_returns.reindex(columns=[run.run]).ffill().tail(1).mean().iloc[0], 2)
        rows.append(row | {name: Number(last.loc[run.run, key], 3) for key, name in columns.items()})
    note = (
        "Losses are 1 - cos over the last logging interval. Prediction means something only if its loss is well below "
        "that of predicting the batch's mean embedding, and the embeddings' spread (0 to 1) is not near 0."
    )
    return Table("Every Crafter run", scale(study, runs), note, rows) if rows else NotRun("Every Crafter run")


def figure_1c(study: Study) -> Item:
    title = "Figure 1c. What each objective keeps of a frame"
    names = {"dreamer_v3": "Reconstruction", "dreamer_cdp": "CDP", "cdp_no_prediction": "Neither"}
    found = {method: run.pictures for method in names if (run := study.illustrated(_runs(study, method)))}
    if not (found := {method: pictures for method, pictures in found.items() if "reconstruction" in pictures}):
        return NotRun(title)
    first, runs = next(iter(found.values())), _runs(study, *found)
    rows = [("Frame", first["frame"]), *((names[method], x["reconstruction"]) for method, x in found.items())]
    note = (
        "One episode of random play, decoded from the states of each method's first seed. Where a method has no "
        "decoder, one learned from detached states (viewer_steps) and never shaped them." + _absent(runs, tuple(names))
    )
    return Figure(title, scale(study, runs), note, film_strips(rows, [f"step {step}" for step in first["step"]]))


def figure_a1(study: Study) -> Item:
    methods = ("dreamer_v3", "dreamer_cdp")
    runs = _runs(study, *methods)
    return achievements(study, runs, "Figure A.1. Success per achievement", _absent(runs, methods))


def achievements(study: Study, runs: pd.DataFrame, title: str = "Success per achievement", note: str = "") -> Item:
    """Bars for a few series, and a table of colours for more."""
    if (runs := runs.dropna(subset="score")).empty:
        return NotRun(title)
    columns = {f"achievement_{name}": name.replace("_", " ") for name in ACHIEVEMENTS}
    by_run = [100 * (study.training_episodes(run)[list(columns)] >= 1).mean() for run in runs.run]
    seeds = pd.DataFrame(by_run, index=list(runs.series)).rename(columns=columns)
    means = seeds.groupby(level=0, sort=False).mean()
    means = means[means.iloc[0].sort_values(ascending=False, kind="stable").index]
    labels, plot = [study.looks[series].label for series in means.index], go.Figure()
    if len(means) > 3:
        cells = {
            "text": means.round().astype(int),
            "texttemplate": "%{text}",
            "colorscale": "Blues",
            "showscale": False,
        }
        plot.add_heatmap(
            x=means.columns, y=list(map(html.escape, labels)), z=np.log1p(means), hoverinfo="skip", **cells
        )
        plot.update_yaxes(autorange="reversed").update_layout(height=170 + 28 * len(means))
        note = f"The percentage of all training episodes, as a mean over seeds.{note}"
    else:
        for series, name in zip(means.index, labels):
            group, own = {"offsetgroup": series, "name": html.escape(name)}, seeds.loc[[series]]
            plot.add_bar(x=means.columns, y=means.loc[series], marker_color=study.looks[series].colour, **group)
            dots = {"marker": {"color": "#222222", "size": 3}, "mode": "markers", "showlegend": False}
            plot.add_scatter(x=list(own.columns) * len(own), y=own.to_numpy().ravel(), **group, **dots)
        plot.update_yaxes(title="Success rate (%)", type="log", range=[-2, 2.05], dtick=1)
        plot.update_layout(scattermode="group", showlegend=True, height=420)
        note = (
            f"All training episodes. Bars are means over seeds, and dots single seeds. No bar means under 0.01%.{note}"
        )
    data = means.set_axis(labels).rename_axis("series").reset_index()
    return Figure(title, scale(study, runs), note, plot.update_xaxes(tickangle=-45), data)


def figure_a2(study: Study) -> Item:
    runs, title = _runs(study, "dreamer_cdp", *ABLATIONS), "Figure A.2. Ablations"
    if not runs.series.isin(ABLATIONS).any():
        return NotRun(title)
    return learning_curves(study, runs, title, _absent(runs, ("dreamer_cdp", *ABLATIONS)))


def all_curves(study: Study) -> Item:
    return learning_curves(study, _runs(study), "Every variant on Crafter")
