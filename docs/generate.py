"""Rewrites the manual's tables and pictures, and the tours' outputs, from the recorded runs: `make docs`."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from PIL import Image, PngImagePlugin

from undistracted import load_run, load_study
from undistracted.analysis import crafter_scores, denoising, depre, dreamer_cdp, published, report, verdicts
from undistracted.analysis.images import save_images
from undistracted.analysis.style import label, scene_title, task_title
from undistracted.analysis.tables import Number, Table, csv
from undistracted.pipeline.notebooks import execute
from undistracted.runs.folder import Records

ROOT = Path(__file__).parents[1]
RECORDED = ROOT / "results/recorded"
PAGES = (ROOT / "README.md", ROOT / "docs/results.md")
HEADLINE = ROOT / "docs/headline.png"
TOURS = ("tour_dreamer_cdp", "tour_depre")


def headline(study):
    rows = []
    for runs in report.main_runs(study):
        for series, own in runs[runs.series != "cdp_no_prediction"].groupby("series", sort=False):
            task, background, crafter = own.task.iloc[0], own.background.iloc[0], own.task.iloc[0] == "crafter"
            theirs = published.result(series, task, background, "score") or (np.nan, np.nan)
            ours = Number.of(own.score, 1, ddof=0) if crafter else Number.of(own.final_return)
            row = {"Task": "Crafter score (%)" if crafter else "Cartpole Swingup, unseen videos"}
            row |= {"Method": label(series), "Steps": Number(own.env_steps.max()), "Seeds": Number(len(own))}
            rows.append(row | {"Ours": ours, "Published": Number(theirs[0], ours.digits, theirs[1])})
    return Table("", "", "", rows)


def undone():
    """The runs that lack one of our changes, and Dreamer-CDP's seeds up to the same step."""
    runs = [Records(folder) for folder in sorted(RECORDED.glob("crafter_undone/runs/*"))]
    budget, rows = min(run.config.env_steps for run in runs), []
    for run in [*map(Records, sorted(RECORDED.glob("runs/crafter-dreamer_cdp-*"))), *runs]:
        episodes, network = crafter_scores.within(run.episodes, budget), run.config.network
        row = {"Vision": network.vision, "Reward from": network.reward_from, "Seed": Number(run.config.seed)}
        row |= {"Steps": Number(budget), "Score (%)": Number(crafter_scores.score(episodes), 2)}
        rows.append(row | {"Reward": Number(crafter_scores.final_return(episodes), 2)})
    return Table("", "", "", rows)


def random_frames(study):
    columns = {"env_steps": ("Steps", 0), "final_return": ("Test return", 0)}
    columns |= {"error_on_body": ("Error on the body", 3), "error_on_background": ("On the background", 3)}
    columns |= {"probe_body": ("Body (R²)", 2), "probe_video": ("Video (R²)", 2)}
    rows = [
        {"Task": task_title(run["task"])} | {name: Number(run[key], digits) for key, (name, digits) in columns.items()}
        for run in study.runs.query("background == 'random'").to_dict("records")
    ]
    return Table("", "", "", rows)


def only(table, *without, **wanted):
    rows = [row for row in table.rows if all(row[key] == x for key, x in wanted.items())]
    return Table("", "", "", [{key: x for key, x in row.items() if key not in (*without, *wanted)} for row in rows])


def tables():
    study, early = load_study(RECORDED), load_study(RECORDED / "crafter_100k")
    natural, standard = ({"Task": scene_title("cartpole_swingup", x)} for x in ("natural", "standard"))
    return {
        "headline": headline(study),
        "verdicts": verdicts.overview(study),
        "crafter_runs": dreamer_cdp.runs_table(study),
        "undone": undone(),
        "crafter_100k": only(dreamer_cdp.runs_table(early), "Prediction loss", "Batch-mean loss", "Spread", "Steps"),
        "behind_videos": only(depre.finals_table(study), **natural),
        "probes": only(denoising.probes_table(study), "Steps", **natural),
        "random_frames": random_frames(study),
        "without_videos": only(depre.finals_table(study), "On training clips", "Each seed", **standard),
        "robustness": only(denoising.robustness_table(study)),
    }


def filled(text, tables):
    def block(match):
        return f"<!-- {match[1]} -->\n\n{tables[match[1]].markdown(titled=False)}\n\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->.*?<!-- end -->", block, text, flags=re.DOTALL)


def curves():
    """The headline figure, and a digest of what it draws, which its PNG carries."""
    figure = report.headline(load_study(RECORDED))
    return figure, hashlib.sha256(csv(pd.DataFrame(figure.data).round(3)).encode()).hexdigest()


def main():
    os.chdir(ROOT)
    made = tables()
    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8"), made), "utf-8")
    (figure, digest), note = curves(), PngImagePlugin.PngInfo()
    note.add_text("data", digest)
    with tempfile.TemporaryDirectory() as folder:
        if fault := save_images({"headline": figure}, Path(folder), ("png",)):
            raise SystemExit(fault)
        Image.open(Path(folder, "headline.png")).convert("RGB").quantize().save(HEADLINE, pnginfo=note)

    from undistracted.evaluation.film import record

    agent = load_run(RECORDED / "runs/crafter-dreamer_cdp-0").under(evaluation={"max_decisions": 69})  # a small file
    record(agent, Path("docs/agent.gif"), seed=0, side=192)
    os.environ["PLOTLY_RENDERER"] = "png"  # the repository's pages show no scripts
    for name in TOURS:
        execute(path := Path(f"notebooks/{name}.ipynb"), path, {})
        notebook = nbformat.read(path, 4)
        notebook.metadata.pop("papermill")
        for cell in notebook.cells:
            cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
            if cell.cell_type == "code":  # what a tour prints depends on the video cache
                cell.outputs = [output for output in cell.outputs if output.get("name") != "stdout"]
        nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
