"""One name and one colour per method, everywhere, and the layout that figures share."""

import html
import textwrap
import zlib

import plotly.graph_objects as go
import plotly.io as pio

if pio.renderers.default == "plotly_mimetype":  # alone, it leaves figures blank when a notebook is exported
    pio.renderers.default = "plotly_mimetype+notebook"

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
SPARE_COLOURS = ("#77AADD", "#44BB99", "#BBCC33", "#FFAABB", "#6699CC", "#661100")
BASELINES = ("dreamer_v1", "dreamer_v2", "tia", "denoised_mdp", "vsg", "iso_dream", "tpc", "dbc", "spr")
PATTERNS = ("dash", "dot", "dashdot", "longdash", "longdashdot")
DASHES = dict(zip(BASELINES, PATTERNS[:3] * 3))
DASHES |= zip(("cdp_no_prediction", "cdp_no_reward_gradient", "cdp_no_kl"), PATTERNS)
DASHES |= zip(("depre_no_ltc", "depre_no_club", "depre_no_nce", "depre_no_rec"), PATTERNS)
WIDTH = 960


def label(variant: str) -> str:
    return METHODS[variant][0] if variant in METHODS else variant


def colour(variant: str) -> str:
    spare = SPARE_COLOURS[zlib.crc32(variant.encode()) % len(SPARE_COLOURS)]
    return METHODS[variant][1] if variant in METHODS else spare


def finish(figure: go.Figure, title: str, note: str, height: int = 460) -> go.Figure:
    """The note is part of the figure, so that its scale travels with every copy."""
    lines = [html.escape(line, quote=False) for line in textwrap.wrap(note, 140)]
    return figure.update_layout(
        template="simple_white",
        title={"text": title, "subtitle": {"text": "<br>".join(lines), "font": {"size": 11.5}}}
        | {"x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 24}},
        font={"family": "Helvetica, Arial, sans-serif"},
        modebar={"remove": ["sendChartToCloud"]},
        width=WIDTH,
        height=height + 16 * len(lines),
        margin={"t": 80 + 16 * len(lines), "r": 20},
    )
