"""A study's runs as tidy tables, which every statistic and figure reads."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from undistracted.analysis import crafter_scores as crafter
from undistracted.analysis.style import Look, looks, series_label
from undistracted.config import Config
from undistracted.runs.folder import CONFIG, EVALUATION, INFO, PICTURES, Records, read_config
from undistracted.schema import UserError, differences

KEYS = ["run", "study", "task", "background", "variant", "seed"]  # of every table
SCENE = ["task", "background"]
RESULTS = ["score", "final_return", "train_clips_return", "minutes"]


def _read(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else default


@dataclass(frozen=True)
class StudyRun(Records):
    entry: dict[str, Any] = field(hash=False)  # its variant, departures, command and sweep, from the plan

    def _evaluated(self, name: str) -> Path | None:
        """Until the evaluate stage has run, its link may be to the evaluation of the run that this one replaced."""
        folder = self.folder.parents[1] / "evaluation" / self.folder.name
        outdated = folder.is_symlink() and folder.resolve().name.rpartition("-")[0] != self.folder.resolve().name
        return None if outdated or not (folder / name).exists() else folder / name

    @cached_property
    def evaluation(self) -> dict[str, Any]:
        return json.loads(path.read_bytes()) if (path := self._evaluated(EVALUATION)) else {}

    @cached_property
    def pictures(self) -> dict[str, np.ndarray]:
        return dict(np.load(path, allow_pickle=False)) if (path := self._evaluated(PICTURES)) else {}


def _listed(folder: Path) -> Iterator[tuple[dict[str, Any], Config, StudyRun | None, str]]:
    """Each planned run's entry and config, and either its records or why they cannot be shown."""
    states = {row["name"]: f"{row['state']}: {row['reason']}" for row in _read(folder / "trained.json", [])}
    clips = {manifest["digest"] for manifest in _read(folder / "videos/manifest.json", [])}
    for entry in _read(folder / "plan/study.json", {})["runs"]:
        name = Path(entry["name"]).name
        plan, own = folder / "plan" / f"{name}.yaml", folder / "runs" / name
        config = read_config(plan if plan.exists() else own / CONFIG)
        if not (own / INFO).exists():
            yield entry, config, None, "not trained" if states.get(name, "finished").startswith("fin") else states[name]
            continue
        run = StudyRun(own, entry)
        same_budget = replace(run.config, env_steps=config.env_steps, runtime=config.runtime)
        changed = [] if same_budget == config else list(differences(same_budget, config))
        hashes = [run.info["code_hash"], *run.info.get("former_hashes", [])]
        changed += ["its code"] * (entry.get("code_hash", hashes[0]) not in hashes)
        changed += ["its clips"] * bool(clips and run.info["videos"] and run.info["videos"] not in clips)
        yield entry, config, None if changed else run, f"stale: {changed[0]} changed" if changed else ""


class Study:
    """The finished runs of a study's folder, and of those that it includes. See `load_study`."""

    def __init__(self, folder: Path | str):
        self.folder = folder = Path(folder).expanduser()
        if not (manifest := _read(folder / "plan/study.json", None)):
            raise UserError(
                f"{folder} holds no study. `dvc repro` builds results/quick; a checkout has results/recorded"
            )
        self.name: str = manifest["study"]
        self.baseline: str | None = manifest.get("baseline")
        self.failed_evaluations: dict[str, str] = _read(folder / "evaluated.json", {}).get("failures", {})
        self.ingredients: dict[str, list[str]] = manifest["ingredients"]
        others = {name: folder.parent / Path(name).name for name in manifest.get("include", [])}
        self.folders = {self.name: folder} | {k: x for k, x in others.items() if (x / "plan/study.json").exists()}
        self.records: dict[str, StudyRun] = {}  # by `run`
        rows = []
        for study, home in self.folders.items():
            for entry, config, run, reason in _listed(home):
                name = entry["name"] if study == self.name else f"{study}/{entry['name']}"
                keys = (name, study, config.task, config.background, entry["variant"], config.seed)
                rows.append(
                    (*keys, config.method, (run.config if run else config).env_steps, entry.get("sweep"), reason)
                )
                self.records |= {name: run} if run else {}
        planned = pd.DataFrame(rows, columns=[*KEYS, "method", "env_steps", "sweep", "reason"])
        self.planned = planned.assign(series=_series(planned))
        self.missing = self.planned[self.planned.reason != ""]
        self.looks: dict[str, Look] = looks(self.planned, self.name)

    def _table(self, frames: dict[str, pd.DataFrame], columns: list[str]) -> pd.DataFrame:
        parts = [frame.assign(run=name) for name, frame in frames.items() if len(frame)]
        rows = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["run", *columns])
        return self.planned[KEYS].merge(rows.astype({"run": self.planned.run.dtype}), on="run")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per finished run, with its results and its final diagnostics."""
        done = self.planned[self.planned.reason == ""].drop(columns="reason").reset_index(drop=True)
        results = pd.DataFrame([_results(self.records[name]) for name in done.run], dtype=float)
        return done.join(results.reindex(columns=list(dict.fromkeys([*RESULTS, *results.columns]))))

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """A row per training episode, at the step where it ended."""
        frames = {
            k: pd.DataFrame(x.episodes).assign(env_steps=crafter.ends(x.episodes)) for k, x in self.records.items()
        }
        return self._table(frames, ["episode", "length", "reward", "env_steps"])

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row per line of metrics.jsonl."""
        return self._table({name: pd.DataFrame(run.metrics) for name, run in self.records.items()}, ["env_steps"])

    @cached_property
    def evaluations(self) -> pd.DataFrame:
        """A row per episode that was played outside training: during it, or by the `final` policy."""
        columns = ["env_steps", "split", "final", "return"]
        frames = {name: pd.DataFrame(_played(run), columns=columns) for name, run in self.records.items()}
        return self._table(frames, columns).astype({"env_steps": int, "final": bool, "return": float})

    @cached_property
    def test_returns(self) -> pd.DataFrame:
        """Each run's mean on the test split, by the step at which it was due. At the end, the final policy's."""
        tests = self.evaluations[self.evaluations.split == "test"]
        means = tests.groupby(["run", "env_steps", "final"])["return"].mean().reset_index()
        return means.drop_duplicates(["run", "env_steps"], keep="last").pivot(
            index="env_steps", columns="run", values="return"
        )

    def training_episodes(self, run: str, until: float = np.inf) -> pd.DataFrame:
        """Those that end within its budget, and by this step."""
        own = self.episodes.iloc[self._episode_rows.get(run, [])]
        return own[own.env_steps <= min(until, self.records[run].config.env_steps)]

    @cached_property
    def _episode_rows(self) -> dict[Any, np.ndarray]:
        return self.episodes.groupby("run").indices

    def label(self, runs: pd.DataFrame) -> str:
        """For a row of these runs. A series may take other tasks from another study, which its legend also names."""
        return series_label(runs, self.name)

    def on(self, task: str, background: str = "standard") -> pd.DataFrame:
        return self.runs[(self.runs.task == task) & (self.runs.background == background)]

    def illustrated(self, runs: pd.DataFrame) -> StudyRun | None:
        """The first of these runs that has pictures."""
        return next((run for name in runs.run if (run := self.records[name]).pictures), None)


def _series(planned: pd.DataFrame) -> pd.Series:
    """A variant's name. If several studies have it on a task, the longest has it, and the others `variant@study`."""
    scene = ["task", "background", "variant"]
    longest = planned.sort_values("env_steps", ascending=False, kind="stable").groupby(scene).study.transform("first")
    return planned.variant.where(planned.study == longest.sort_index(), planned.variant + "@" + planned.study)


def _results(run: StudyRun) -> dict[str, float]:
    returns = {split: np.mean(x) for split, x in run.evaluation.get("returns", {}).items() if x}
    found = {"final_return": returns.get("test", np.nan), "train_clips_return": returns.get("train", np.nan)}
    if run.config.task == "crafter":
        episodes = crafter.within(run.episodes, run.config.env_steps)
        found |= {"score": crafter.score(episodes)} if episodes else {}
        found["final_return"] = crafter.final_return(episodes) if episodes else np.nan
    return run.evaluation.get("diagnostics", {}) | found | {"minutes": run.info["wall_seconds"] / 60}


def _played(run: StudyRun) -> list[tuple[int, str, bool, float]]:
    every, last = run.config.evaluation.every or 1, run.evaluation
    rows = [(e["env_steps"] // every * every, e["split"], False, x) for e in run.evaluations for x in e["returns"]]
    finals = last.get("returns", {}) | last.get("robustness", {})
    return rows + [(run.config.env_steps, split, True, x) for split, returns in finals.items() for x in returns]


def load_study(folder: Path | str) -> Study:
    """Open a study, such as results/quick, for its DataFrames `runs`, `episodes`, `metrics` and `evaluations`.

    Runs that are planned but not finished, failed or stale are in `missing`, with the reason. Nothing is executed.
    """
    return Study(folder)
