"""One name and one colour per method, everywhere."""

from itertools import cycle, product
from typing import NamedTuple

import pandas as pd

from undistracted.analysis.published import DEPRE_BASELINES
from undistracted.envs.tasks import GYMNASIUM_ID, TASKS

# Colours are Okabe and Ito's and Paul Tol's. No palette keeps 25 lines apart for people with colour blindness, so
# ablations and baselines are dashed, and methods that share a task and a dash differ clearly in colour.
METHODS = {
    "dreamer_v3": ("DreamerV3", "#0072B2"),
    "dreamer_pro": ("DreamerPro (reimplemented)", "#332288"),
    "mudreamer": ("MuDreamer (reimplemented)", "#DDAA33"),
    "r2dreamer": ("R2-Dreamer (reimplemented)", "#332C00"),
    "dreamer_cdp": ("Dreamer-CDP", "#D55E00"),
    "cdp_no_reward_gradient": ("CDP without reward and value gradients", "#CC79A7"),
    "cdp_no_kl": ("CDP without dyn and rep losses", "#66CCEE"),
    "cdp_no_prediction": ("CDP without the prediction loss", "#009E73"),
    "cdp_curious": ("CDP with Curious Replay", "#882255"),
    "depre": ("DePre", "#000000"),
    "sac": ("SAC", "#56B4E9"),
    "depre_no_ltc": ("DePre without LTC", "#EE7733"),
    "depre_no_club": ("DePre without CLUB", "#AA4499"),
    "depre_no_nce": ("DePre without NCE", "#EE3377"),
    "depre_no_rec": ("DePre without reconstruction", "#997700"),
    "depre_reward": ("DePre with a reward head (ours)", "#882255"),
    "depre_released": ("DePre, authors' losses", "#CCBB44"),
    "dreamer_v1": ("Dreamer", "#88CCEE"),
    "dreamer_v2": ("DreamerV2", "#004488"),
    "tia": ("TIA", "#44AA99"),
    "denoised_mdp": ("Denoised MDPs", "#999933"),
    "vsg": ("VSG", "#DDCC77"),
    "iso_dream": ("Iso-Dream", "#AA3377"),
    "tpc": ("TPC", "#663333"),
    "dbc": ("DBC", "#555555"),
    "spr": ("SPR", "#E69F00"),
    "random": ("Random", "#999999"),
}
SPARE_COLOURS = ("#4477AA", "#228833", "#AA3377", "#CCBB44", "#33BBEE", "#EE6677", "#663333", "#999933")
PATTERNS = ("dash", "dot", "dashdot", "longdash", "longdashdot")
DASHES = dict(zip(DEPRE_BASELINES, PATTERNS[:3] * 3))
DASHES |= zip(("cdp_no_prediction", "cdp_no_reward_gradient", "cdp_no_kl"), PATTERNS)
DASHES |= zip(("depre_no_ltc", "depre_no_club", "depre_no_nce", "depre_no_rec"), PATTERNS)


class Look(NamedTuple):
    label: str
    colour: str
    dash: str = "solid"


def label(variant: str) -> str:
    return METHODS[variant][0] if variant in METHODS else variant


def plain(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def series_label(runs: pd.DataFrame, own: str) -> str:
    """For some runs of one series, with the studies that they come from unless that is only `own`."""
    first, homes = runs.iloc[0], list(runs.study.unique())
    name = label(first.variant)
    if isinstance(first.sweep, list):
        name = f"{first.sweep[0]} = {', '.join(map(plain, first.sweep[1].values()))}"
    return name + f" ({', '.join(homes)})" * (first.series != first.variant or homes != [own])


def looks(planned: pd.DataFrame, own: str) -> dict[str, Look]:
    """For each series of a study. Those that are no method's take spare colours in turn, and then other dashes."""
    found, spare = {}, cycle(product(("solid", *PATTERNS), SPARE_COLOURS))
    for series, runs in planned.groupby("series", sort=False):
        dash, colour = (DASHES.get(series, "solid"), METHODS[series][1]) if series in METHODS else next(spare)
        found[series] = Look(series_label(runs, own), colour, dash)
    return found


def task_title(task: str) -> str:
    return task if GYMNASIUM_ID.fullmatch(task) else task.replace("_", " ").title()


def scene_title(task: str, background: str) -> str:
    return task_title(task) + f", {background}" * (task in TASKS and TASKS[task].has_backgrounds)
