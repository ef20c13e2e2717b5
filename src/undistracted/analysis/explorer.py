"""Views of any few variants of one task, and of one episode, for the notebooks."""

import html

import numpy as np
import pandas as pd
import plotly.express as px
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from undistracted.analysis.plots import add_curve
from undistracted.analysis.study import Study, StudyRun, longest_first, training_returns
from undistracted.analysis.style import colour, finish, label
from undistracted.analysis.tables import Table, table
from undistracted.config import reads
from undistracted.schema import UserError, flatten, to_dict, unknown

Picked = dict[str, list[StudyRun]]


def _scene(run: StudyRun) -> str:
    return run.folder.name.removesuffix(f"-{run.variant}-{run.config.seed}")


def contents(study: Study) -> Table:
    groups: dict[tuple[str, str], list[StudyRun]] = {}
    for run in study.runs:
        groups.setdefault((_scene(run), run.variant), []).append(run)
    rows = [
        {"Task": task, "Variant": variant, "Steps": f"{runs[0].config.env_steps:,}"}
        | {"Seeds": ", ".join(str(run.config.seed) for run in runs)}
        for (task, variant), runs in groups.items()
    ]
    return table("What there is to pick", f"Study {study.name}.", rows)


def pick(study: Study, task: str, variants: str = "") -> Picked:
    """The runs of a task as params.yaml names it, by variant. `variants` is names between spaces, or empty for all."""
    if not (runs := [run for run in study.runs if _scene(run) == task]):
        raise UserError(unknown("task", task, set(map(_scene, study.runs))))
    there = dict.fromkeys(run.variant for run in runs)
    for name in set(variants.split()) - there.keys():
        raise UserError(unknown("variant", name, there))
    return {name: [run for run in runs if run.variant == name] for name in variants.split() or there}


def _all(picked: Picked) -> list[StudyRun]:
    return [run for runs in picked.values() for run in runs]


def _add_seeds(figure: go.Figure, variant: str, seeds: pd.DataFrame, **where: int) -> None:
    for seed in [column.dropna() for _, column in seeds.items()] if seeds.shape[1] > 1 else ():
        faint = {"line": {"color": colour(variant), "width": 1}, "opacity": 0.35, "showlegend": False}
        figure.add_scatter(x=seed.index, y=seed, mode="lines", legendgroup=variant, hoverinfo="skip", **faint, **where)
    mean = seeds.mean(axis=1)
    add_curve(figure, variant, mean, mean * np.nan, **where)


def add_returns(figure: go.Figure, picked: Picked, **where: int) -> None:
    """Training returns in bins of steps: each seed faintly, and their mean."""
    width = max(run.config.env_steps for run in _all(picked)) / 12
    for variant in longest_first(picked):
        _add_seeds(figure, variant, training_returns(picked[variant], width), **where)
    figure.update_xaxes(title="Environment steps", rangemode="tozero", **where)


def returns(study: Study, picked: Picked) -> go.Figure:
    figure = go.Figure(layout={"showlegend": True, "legend_tracegroupgap": 0}).update_yaxes(title="Episode return")
    add_returns(figure, picked)
    note = f"{study.scale(_all(picked))} Training episodes in bins of steps; faint lines are single seeds."
    return finish(figure, html.escape(_scene(_all(picked)[0])), note, max(460, 180 + 19 * len(picked)))


def _log(run: StudyRun) -> pd.DataFrame:
    """By the step at which each line was due, since seeds pass it by different amounts."""
    log, every = pd.DataFrame(run.metrics), run.config.log_every
    return log.set_index(log.pop("env_steps") // every * every)


def metrics(study: Study, picked: Picked, names: str) -> go.Figure:
    """A panel for each of these keys of metrics.jsonl that some run logged."""
    logs = {variant: [_log(run) for run in picked[variant] if run.metrics] for variant in longest_first(picked)}
    logged = dict.fromkeys(key for frames in logs.values() for frame in frames for key in frame)
    if not (keys := [key for key in names.split() if key in logged]):
        raise UserError(unknown("metric", names, logged))
    figure = make_subplots(1, len(keys), subplot_titles=list(map(html.escape, keys))).update_annotations(font_size=13)
    for column, key in enumerate(keys, 1):
        for variant, frames in logs.items():
            if seeds := [frame[key].dropna() for frame in frames if key in frame]:
                _add_seeds(figure, variant, pd.concat(seeds, axis=1).sort_index(), row=1, col=column)
    figure.update_xaxes(title="Environment steps").update_layout(
        showlegend=True, legend={"orientation": "h", "y": -0.4}
    )
    return finish(figure, "Losses and diagnostics", study.scale(_all(picked)), 440)


def config_differences(picked: Picked) -> Table:
    configs = {label(name): runs[0].config for name, runs in picked.items() if runs[0].config.learner != "random"}
    settings = {name: flatten(to_dict(config)) for name, config in configs.items()}
    rows = []
    for key in dict.fromkeys(key for own in settings.values() for key, x in own.items() if x != {}):
        cells = {name: str(own.get(key, "none")) for name, own in settings.items() if reads(configs[name].learner, key)}
        if len(set(cells.values())) > 1 and not key.startswith(("runtime.", "seed")):
            rows.append({"Setting": key} | dict.fromkeys(configs, "–") | cells)
    return table("How their settings differ", "A dash means that the variant's learner has no such setting.", rows)


def film(panels: dict[str, np.ndarray], title: str, note: str) -> go.Figure:
    """Plays (T, H, W, 3) pictures side by side."""
    frames = np.concatenate(
        [np.pad(x, ((0, 0), (0, 0), (1, 1), (0, 0)), constant_values=255) for x in panels.values()], 2
    )
    figure = px.imshow(frames, animation_frame=0, binary_string=True, labels={"animation_frame": "decision"})
    centres = (np.arange(len(panels)) + 0.5) * frames.shape[2] / len(panels)
    figure.update_xaxes(tickvals=centres, ticktext=list(panels), ticks="", showline=False, side="top")
    figure.update_yaxes(visible=False).update_traces(hoverinfo="skip", hovertemplate=None)
    figure.layout.updatemenus[0].buttons[0].args[1]["frame"]["duration"] = 150
    figure = finish(figure, html.escape(title), note, 500)
    return figure.update_layout(margin_t=figure.layout.margin.t + 20)
