"""Views of any few variants of one task, for the notebooks."""

import pandas as pd

from undistracted.analysis import denoising, dreamer_cdp
from undistracted.analysis.figures import Figure, Item, NotRun, scale
from undistracted.analysis.plots import FEW, Panels, learning_curves
from undistracted.analysis.study import KEYS, Study
from undistracted.analysis.style import plain, scene_title
from undistracted.analysis.tables import Row, Table
from undistracted.config import only_read
from undistracted.schema import UserError, flatten, to_dict, unknown


def scenes(study: Study) -> pd.Series:
    """Each run's task, as params.yaml names it."""
    runs = study.runs
    names = (study.records[run].folder.name for run in runs.run)
    return pd.Series([x.removesuffix(f"-{v}-{seed}") for x, v, seed in zip(names, runs.variant, runs.seed)], dtype=str)


def pick(study: Study, task: str, variants: str = "") -> pd.DataFrame:
    """The runs of a task. `variants` is names between spaces, or empty for all."""
    if (runs := study.runs[scenes(study) == task]).empty:
        raise UserError(unknown("task", task, set(scenes(study))))
    for name in set(variants.split()) - set(runs.series):
        raise UserError(unknown("variant", name, set(runs.series)))
    return pd.concat([runs[runs.series == name] for name in variants.split()] or [runs])


def returns(study: Study, picked: pd.DataFrame) -> Item:
    return learning_curves(study, picked, scene_title(picked.task.iloc[0], picked.background.iloc[0]))


def logged(study: Study, picked: pd.DataFrame) -> list[str]:
    """The metrics that some of these runs have."""
    own = study.metrics[study.metrics.run.isin(picked.run)].dropna(axis=1, how="all")
    return [key for key in own if key not in (*KEYS, "env_steps", "updates")]


def metrics(study: Study, picked: pd.DataFrame, names: str) -> Item:
    """A panel for each of these keys of metrics.jsonl that some run logged."""
    if not (keys := [key for key in names.split() if key in logged(study, picked)]):
        return NotRun(f"Losses and diagnostics: {names}")
    panels = Panels(keys)
    for series, runs in picked.groupby("series", sort=False):
        own, every = study.metrics[study.metrics.run.isin(runs.run)], study.records[runs.run.iloc[0]].config.log_every
        own = own.assign(env_steps=own.env_steps // every * every)  # seeds pass each mark by different amounts
        for panel, key in enumerate(keys):
            if len(seeds := own.pivot_table(key, "env_steps", "run")):
                few = len(picked) <= FEW
                panels.seeds(panel, study.looks[series], seeds if few else seeds.mean(axis=1).to_frame(), faint=True)
    return Figure("Losses and diagnostics", scale(study, picked), "", *panels.finish("Environment steps", None))


def _difference(key: str, value: str, usual: str) -> str:
    if key.startswith("objectives.") and "none" in (value, usual):
        return f"{'without' if value == 'none' else 'with'} objectives.{key.split('.')[1]}"
    return f"{key} = {value} (not {usual})"


def config_differences(study: Study, picked: pd.DataFrame) -> Table:
    """A row for each variant, with what it has that most of the others do not."""
    firsts = picked[picked.method != "random"].drop_duplicates("series")
    configs = {study.looks[x.series].label: study.records[x.run].config for x in firsts.itertuples()}
    values = {name: flatten(only_read(config.learner, to_dict(config))) for name, config in configs.items()}
    settings = pd.DataFrame(
        {name: {key: plain(x) for key, x in own.items() if x != {}} for name, own in values.items()}
    )
    settings = settings[[not key.startswith(("runtime.", "seed", "method")) for key in settings.index]]
    rows = list[Row]()
    for name, config in configs.items():
        peers = settings[[other for other, x in configs.items() if x.learner == config.learner]].fillna("none")
        usual = peers.apply(lambda row: max(row, key=list(row).count), axis=1)
        odd = dict.fromkeys(_difference(key, x, usual[key]) for key, x in peers[name].items() if x != usual[key])
        rows.append({"Variant": name, "Learner": config.learner, "Its own settings": "; ".join(odd) or "–"})
    return Table("How their settings differ", "", "Against the commonest value among those of the same learner.", rows)


def learned(study: Study, picked: pd.DataFrame) -> Item:
    """On Crafter, how often each achievement was unlocked. On a control task, what the latent holds."""
    return (dreamer_cdp.achievements if picked.task.iloc[0] == "crafter" else denoising.probes_table)(study, picked)
