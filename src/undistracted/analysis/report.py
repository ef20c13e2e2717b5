"""Writes figures and tables to files, and gathers a study's into one offline page."""

from pathlib import Path
from typing import TypeAlias

import jinja2
import pandas as pd
import plotly.graph_objects as go
import plotly.io as pio
from plotly.offline import get_plotlyjs
from plotly.subplots import make_subplots

from undistracted.analysis.depre import fullest_task, progress_of, scene_title
from undistracted.analysis.explorer import add_returns
from undistracted.analysis.images import save_images
from undistracted.analysis.plots import add_curve
from undistracted.analysis.statistics import interval
from undistracted.analysis.study import Study, StudyRun
from undistracted.analysis.style import finish
from undistracted.analysis.tables import Table, table
from undistracted.files import write_json

Item: TypeAlias = go.Figure | Table


def _suite(run: StudyRun) -> str:
    return "Crafter" if run.config.task == "crafter" else "Control"


def headline(study: Study) -> go.Figure:
    """Training returns on Crafter, and test returns on a control task, behind videos if methods meet there."""
    scenes = [(fullest_task(study, background), background) for background in ("natural", "random", "standard")]
    scene = max(scenes, key=lambda x: min(2, len(study.by_variant(*x))))
    crafter, control = study.by_variant("crafter"), study.by_variant(*scene)
    titles = ("Crafter", scene_title(*scene) + " background")
    figure = make_subplots(1, 2, subplot_titles=titles, horizontal_spacing=0.12).update_annotations(font_size=14)
    if crafter:
        add_returns(figure, crafter, row=1, col=1)
    for variant, runs in control.items():
        seeds = progress_of(runs)
        add_curve(figure, variant, seeds.mean(axis=1), interval(seeds), row=1, col=2)
    figure.update_yaxes(title="Training return", col=1).update_yaxes(title="Test return", col=2)
    figure.update_xaxes(title="Environment steps", rangemode="tozero", col=2)
    figure.update_layout(showlegend=True, legend={"tracegroupgap": 0, "font_size": 11}).update_yaxes(rangemode="tozero")
    notes = (study.scale([run for runs in groups.values() for run in runs]) for groups in (crafter, control))
    note = "Left: {} Faint lines are single seeds. Right: {} Bands, from two seeds on, are 95% intervals.".format(
        *notes
    )
    legend_height = 19 * len(crafter | control)
    return finish(figure, "Results at this scale", note, max(470, 170 + legend_height))


def departures(study: Study) -> Table:
    """Every setting that differs from the paper's protocol, and the runs that have it."""
    users: dict[tuple[str, ...], list[StudyRun]] = {}
    for run in study.runs:
        for key, values in run.departures.items():
            texts = (f"{x:g}" if isinstance(x, float) else str(x) for x in values)
            users.setdefault((_suite(run), key, *texts), []).append(run)
    rows = []
    for (suite, key, paper, here), runs in sorted(users.items()):
        everyone = [run for run in study.runs if _suite(run) == suite]
        tasks, variants = {run.config.task for run in runs}, {run.variant for run in runs}
        all_tasks = tasks == {run.config.task for run in everyone}
        all_variants = variants >= {run.variant for run in everyone if run.config.learner != "random"}
        rows.append(
            {"Tasks": suite if all_tasks else ", ".join(sorted(tasks)), "Setting": key, "Paper": paper, "Here": here}
            | {"Variants": "all" if all_variants else ", ".join(sorted(variants))}
        )
    note = f"Study {study.name}, against the same methods at scale paper." + ("" if rows else " There are none.")
    return table("Departures from the papers' settings", note, rows)


def provenance(study: Study) -> Table:
    rows = [
        {"Run": run.folder.name, "Commit": "; ".join([run.info["commit"] or "–", *run.kept])}
        | {"Hardware": "{device}; threads: {threads}; {precision}".format(**run.info["hardware"])}
        | {"Minutes": f"{run.info['wall_seconds'] / 60:.1f}", "Command": run.command}
        for run in study.runs
    ]
    return table("Where each run comes from", f"Study {study.name}. Commands are for today's presets.", rows)


def save(study: Study, items: dict[str, Item]) -> None:
    """Write each item under its name, in every format."""
    figures = {name: item for name, item in items.items() if isinstance(item, go.Figure)}
    for folder in ("figures", "tables"):
        (study.folder / folder).mkdir(exist_ok=True)
    for name, item in items.items():
        if isinstance(item, Table):
            item.write(study.folder / "tables" / name)
        else:
            item.write_html(study.folder / "figures" / f"{name}.html", include_plotlyjs="directory", div_id=name)
    if fault := save_images(figures, study.folder / "figures"):
        print(f"Figures are saved as HTML only, not PNG and PDF: {fault}")


def write_page(study: Study, sections: dict[str, dict[str, Item]]) -> Path:
    """index.html, which needs no network and no other file."""

    def fragment(name: str, item: Item) -> str:
        if isinstance(item, Table):
            return item.html()
        return pio.to_html(item, include_plotlyjs=False, full_html=False, div_id=name)

    environment = jinja2.Environment(loader=jinja2.PackageLoader("undistracted", "analysis"), autoescape=True)
    page = environment.get_template("report.html.jinja").render(
        study=study,
        departs=any(run.departures for run in study.runs),
        sections={title: [fragment(*pair) for pair in items.items()] for title, items in sections.items() if items},
        plotly=get_plotlyjs(),
    )
    path = study.folder / "index.html"
    path.write_text(page, encoding="utf-8")
    return path


def write_summary(study: Study, results: list[pd.DataFrame], curves: list[pd.DataFrame]) -> None:
    """What `dvc metrics show` and `dvc plots show` read: means over seeds, by task and variant."""
    metrics: dict[str, dict] = {}
    for runs in results:
        for task, own in runs.drop(columns=["seed", "env_steps"]).groupby("task"):
            metrics[task] = own.drop(columns="task").groupby("variant").mean().round(2).to_dict("index")
    write_json(study.folder / "metrics.json", metrics)
    pd.concat(curves)[["task", "variant", "env_steps", "return"]].to_csv(study.folder / "curves.csv", index=False)
