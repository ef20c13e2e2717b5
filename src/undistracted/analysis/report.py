"""Writes a study's figures and tables to files, and gathers them into one offline page."""

import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import plotly.io as pio
from plotly.offline import get_plotlyjs

from undistracted.analysis import provenance, published, verdicts
from undistracted.analysis.comparisons import caveat
from undistracted.analysis.figures import Figure, Item, NotRun
from undistracted.analysis.images import FORMATS, save_images
from undistracted.analysis.plots import CROWD, is_tested, learning_curves, returns_by_step
from undistracted.analysis.study import SCENE, Study
from undistracted.analysis.style import scene_title
from undistracted.analysis.tables import Number, Table, csv
from undistracted.files import write_json
from undistracted.schema import UserError

PRINCIPALS = ("dreamer_cdp", "dreamer_v3", "depre", "sac")  # each paper's method, and what it builds on
LONG = 32  # rows, beyond which a table is folded
Sections = dict[str, dict[str, Item]]


def main_runs(study: Study) -> list[pd.DataFrame]:
    """The longest on Crafter, and those of the other task that has the most, behind videos if there are any."""
    crafter, others = study.on("crafter").dropna(subset="score"), study.runs.query("task != 'crafter'")
    scenes = [runs for _, runs in others.dropna(subset="final_return").groupby(SCENE)]
    fullest = sorted(scenes, key=lambda runs: (runs.background.iloc[0] == "natural", len(runs)))[-1:]
    return [runs[runs.env_steps == runs.env_steps.max()] for runs in [crafter, *fullest] if len(runs)]


def headline(study: Study) -> Item:
    shown = [x if x.series.nunique() <= CROWD else x[x.series.isin(PRINCIPALS)] for x in main_runs(study)]
    return learning_curves(study, pd.concat(shown or [study.runs]), "Results at this scale")


def findings(study: Study) -> list[str]:
    """A few sentences, computed from the runs."""
    lines = []
    for runs in main_runs(study):
        task, background, steps = runs.iloc[0][[*SCENE, "env_steps"]]
        column, what, digits = ("score", "score (%)", 1) if task == "crafter" else ("final_return", "test return", 0)
        series = sorted(runs.groupby("series")[column], key=lambda pair: -pair[1].mean())
        best = []
        for name, seeds in series[:3]:
            theirs, count = published.result(name, task, background, "score"), len(seeds)
            known = f"{count} seed{'s' * (count > 1)}" + (f"; published, at full size: {theirs[0]:g}" if theirs else "")
            result = Number.of(seeds, digits, int(task != "crafter"))
            best.append(f"{study.label(runs[runs.series == name])} {result} ({known})")
        ranking = f"{', then '.join(best)}.{caveat(study, runs[runs.series.isin(dict(series[:3]))])}"
        lines.append(f"{scene_title(task, background)}, {what} after {steps:,} steps: {ranking}")
    words = Counter(verdict.word for *_, verdict in verdicts.judged(study))
    counts = ", ".join(f"{n} × {word}" for word, n in words.most_common())
    return [*lines, f"Verdicts on the {words.total()} claims: {counts}."]


def save(study: Study, items: dict[str, Item]) -> None:
    """Write each item under its name, in every format."""
    figures, tables = study.folder / "figures", study.folder / "tables"
    for folder in (figures, tables):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    for name, item in items.items():
        if isinstance(item, Table) and item.rows:
            for form, text in (("csv", csv(item.data)), ("md", item.markdown()), ("tex", item.latex(name))):
                (tables / f"{name}.{form}").write_text(text, "utf-8-sig" if form == "csv" else "utf-8")
        elif isinstance(item, Figure):
            item.plot.write_html(figures / f"{name}.html", include_plotlyjs="directory", div_id=name)
            (figures / f"{name}.txt").write_text(f"{item.title}. {item.scale} {item.note}\n", "utf-8")
            if item.data is not None:
                (figures / f"{name}.csv").write_text(csv(item.data), "utf-8-sig")
    if fault := save_images({name: x for name, x in items.items() if isinstance(x, Figure)}, figures):
        print(f"Figures are saved as HTML only, not PDF, SVG and PNG: {fault}")


def _entry(study: Study, name: str, item: Figure | Table) -> dict[str, Any]:
    folder = "tables" if isinstance(item, Table) else "figures"
    files = {form: f"{folder}/{name}.{form}" for form in ("csv", *FORMATS, "tex", "md")}
    links = {form.upper(): path for form, path in files.items() if (study.folder / path).exists()}
    entry = {"name": name, "item": item, "links": links | {"notebook": "notebooks/figures.ipynb"}}
    if isinstance(item, Table):
        return entry | {"body": item.html(), "folded": len(item.rows) > LONG}
    options = {"div_id": name, "config": {"responsive": True, "displaylogo": False}, "default_height": None}
    return entry | {"body": pio.to_html(item.plot, include_plotlyjs=False, full_html=False, **options)}


def write_page(study: Study, sections: Sections) -> Path:
    """index.html, which needs no network and no other file."""
    parts = {
        title: {
            "entries": [_entry(study, name, x) for name, x in items.items() if not isinstance(x, NotRun)],
            "not_run": [x.title for x in items.values() if isinstance(x, NotRun)],
        }
        for title, items in sections.items()
        if items
    }
    environment = jinja2.Environment(loader=jinja2.PackageLoader("undistracted", "analysis"), autoescape=True)
    texts = {"notices": provenance.notices(study), "findings": findings(study), "plotly": get_plotlyjs()}
    page = environment.get_template("report.html.jinja").render(study=study, parts=parts, **texts)
    (path := study.folder / "index.html").write_text(page, encoding="utf-8")
    return path


def write_summary(study: Study) -> None:
    """What `dvc metrics show` and `dvc plots show` read: the study's own means over seeds, by task and variant."""
    metrics: dict[str, dict] = {}
    curves = [pd.DataFrame(columns=["task", "variant", "env_steps", "return"])]
    for (task, background), runs in study.runs[study.runs.study == study.name].groupby(SCENE, sort=False):
        scene = task if task == "crafter" else f"{task}-{background}"
        for variant, seeds in runs.groupby("variant", sort=False):
            means = seeds[["score", "final_return"]].mean().dropna().round(2)
            named = means.rename({"final_return": "reward" if task == "crafter" else "return"})
            metrics.setdefault(scene, {})[variant] = named.to_dict()
            curve = returns_by_step(study, seeds, is_tested(study, runs)).mean(axis=1)
            curves.append(pd.DataFrame({"task": scene, "variant": variant, "env_steps": curve.index, "return": curve}))
    write_json(study.folder / "metrics.json", metrics)
    pd.concat(curves[1:] or curves).to_csv(study.folder / "curves.csv", index=False)


def write(study: Study, sections: Sections) -> None:
    """Then fail if a run has, and change the plan's folder, so that the next `dvc repro` tries that run again."""
    save(study, {name: item for items in sections.values() for name, item in items.items()})
    write_summary(study)
    print(f"Open {write_page(study, sections)}")
    own = study.missing[study.missing.study == study.name]
    if (study.folder / "trained.json").exists() and (len(own) or study.failed_evaluations):
        (study.folder / "plan/retry.txt").write_text(f"{time.time()}\n")
        raise UserError("\n".join(["the report is incomplete. `dvc repro` tries again.", *provenance.notices(study)]))
