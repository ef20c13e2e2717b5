"""Diagrams of the methods."""

import math
from typing import NamedTuple

import plotly.graph_objects as go

from undistracted.analysis.figures import Figure

INK, GREY, GREEN, RED = "#222222", "#8A8A8A", "#009E73", "#D55E00"
RADIUS = 0.36


class Node(NamedTuple):
    x: float
    y: float
    shape: str = "circle"  # stochastic or observed; "rect" is deterministic
    colour: str = INK


class Diagram:
    def __init__(self, width: float, height: float):
        self.figure = go.Figure(go.Scatter(x=[], y=[]))
        self.figure.update_xaxes(visible=False, range=[0, width])
        self.figure.update_yaxes(visible=False, range=[0, height], scaleanchor="x")

    def text(self, x: float, y: float, text: str, colour: str = INK, size: int = 13) -> None:
        self.figure.add_annotation(x=x, y=y, text=text, showarrow=False, font={"color": colour, "size": size})

    def node(self, x: float, y: float, text: str, shape: str = "circle", colour: str = INK) -> Node:
        box = {"x0": x - RADIUS, "x1": x + RADIUS, "y0": y - RADIUS, "y1": y + RADIUS}
        line = {"color": colour, "width": 1.5}
        self.figure.add_shape(type=shape, **box, line=line, fillcolor="white", opacity=1)
        self.text(x, y, text, colour, 14)
        return Node(x, y, shape, colour)

    def _ends(self, a: Node, b: Node) -> tuple[float, float, float, float]:
        dx, dy = b.x - a.x, b.y - a.y
        start, end = (
            RADIUS / (math.hypot(dx, dy) if node.shape == "circle" else max(abs(dx), abs(dy))) for node in (a, b)
        )
        return a.x + start * dx, a.y + start * dy, b.x - end * dx, b.y - end * dy

    def arrows(self, *path: Node, colour: str = INK) -> None:
        for a, b in zip(path, path[1:]):
            ax, ay, x, y = self._ends(a, b)
            arrow = {"arrowhead": 2, "arrowwidth": 1.4, "arrowcolor": colour, "axref": "x", "ayref": "y"}
            self.figure.add_annotation(x=x, y=y, ax=ax, ay=ay, text="", **arrow)

    def loss(self, a: Node, b: Node, name: str, shift: tuple[float, float] = (0, 0.25)) -> None:
        x0, y0, x1, y1 = self._ends(a, b)
        line = {"color": RED, "dash": "dot", "width": 2}
        self.figure.add_shape(type="line", x0=x0, y0=y0, x1=x1, y1=y1, line=line, opacity=1)
        self.text((x0 + x1) / 2 + shift[0], (y0 + y1) / 2 + shift[1], f"L<sub>{name}</sub>", RED)


def dreamer_cdp() -> Figure:
    d = Diagram(16, 6.4)
    for left, name in ((0.5, "DreamerV3"), (8.7, "Dreamer-CDP")):
        d.text(left + 3.3, 6.1, f"<b>{name}</b>", size=15)
        x0, x1, x2 = left + 0.5, left + 3.1, left + 5.9
        h0, h1 = d.node(x0, 5, "h<sub>t-1</sub>", "rect"), d.node(x1, 5, "h<sub>t</sub>", "rect")
        z0, z1 = d.node(x0, 3.5, "z<sub>t-1</sub>"), d.node(x1, 3.5, "z<sub>t</sub>")
        u0, u1 = d.node(x0, 2, "u<sub>t-1</sub>", "rect"), d.node(x1, 2, "u<sub>t</sub>", "rect")
        frame0, frame1 = d.node(x0, 0.5, "x<sub>t-1</sub>"), d.node(x1, 0.5, "x<sub>t</sub>")
        prior, action = d.node(x2, 3.5, "ẑ<sub>t</sub>"), d.node(x0 + 1.4, 3.1, "a<sub>t-1</sub>")
        for path in (
            (frame0, u0, z0, h1),
            (frame1, u1, z1),
            (h0, z0),
            (h0, h1, z1),
            (action, h1),
            (h1, prior),
        ):
            d.arrows(*path)
        d.loss(z1, prior, "dyn, rep", (0.4 if name == "DreamerV3" else -0.5, -0.25))
        if name == "DreamerV3":
            output, target, loss = d.node(x2, 0.5, "x̂<sub>t</sub>", colour=GREY), frame1, "recon"
            d.arrows(z1, output, colour=GREY)
        else:
            output, target, loss = d.node(x2, 2, "û<sub>t</sub>", "rect", GREEN), u1, "CDP"
            d.text(x1 + 1.4, 1.7, "target: sg(u<sub>t</sub>)", RED, 11)
        d.arrows(h1, output, colour=output.colour)
        d.loss(target, output, loss)
    note = (
        "Squares are deterministic. DreamerV3 decodes the frame from h and z (grey). Dreamer-CDP instead predicts "
        "the embedding u from h, which has not seen that frame (green). Both also predict reward and continuation."
    )
    return Figure(
        "Figure 1a, b. Reconstruction and representation prediction", "", note, d.figure.update_layout(height=390)
    )


def depre_state_space() -> Figure:
    d = Diagram(13, 5.2)
    steps = ("t-1", "t", "t+1")
    latents, histories = [], []
    for i, step in enumerate(steps):
        x, colour = 2.5 + 4 * i, (INK, GREEN, GREY)[i]
        latent, history = (
            d.node(x, 2.5, f"z<sub>{step}</sub>", colour=colour),
            d.node(x, 4.5, f"h<sub>{step}</sub>", "rect"),
        )
        latents.append(latent)
        histories.append(history)
        if i < 2:
            d.arrows(d.node(x - 0.6 * i, 0.5, f"o<sub>{step}</sub>"), latent)
        if i > 0:
            d.arrows(latent, d.node(x + 0.6 * (2 - i), 0.5, f"ô<sub>{step}</sub>", colour=GREY), colour=GREY)
    for i, step in enumerate(steps[:2]):
        action = d.node(5.2 + 4 * i, 1.3, f"a<sub>{step}</sub>")
        for source in (latents[i], histories[i], action):
            d.arrows(source, latents[i + 1], colour=(INK, GREY)[i])
        d.arrows(latents[i], histories[i + 1], colour=(INK, GREY)[i])
        d.arrows(histories[i], histories[i + 1], colour=(INK, GREY)[i])
    note = (
        "The current latent (green) is the bottleneck between the past (black) and what is predicted (grey). "
        "The history h is a GRU's state, which also takes in each action. Only the auxiliary losses use it."
    )
    return Figure("Figure 2. DePre's state-space model", "", note, d.figure.update_layout(height=350))


def depre_losses() -> Figure:
    d = Diagram(16, 5.6)
    for left, title in ((0.2, "a. Consistency and CLUB"), (8.6, "b. Contrast and reconstruction")):
        d.text(left + 3.5, 5.3, f"<b>{title}</b>", size=15)
        frames = d.node(left + 0.5, 3.2, "o<sub>k</sub>"), d.node(left + 0.5, 1, "o<sub>k+1</sub>")
        latent, target = d.node(left + 3, 3.2, "z<sub>k</sub>"), d.node(left + 3, 1, "z<sub>k+1</sub>", colour=GREY)
        d.arrows(frames[0], latent)
        d.arrows(frames[1], target, colour=GREY)
        d.text(left + 1.75, 3, "encoder", size=11)
        d.text(left + 1.75, 0.8, "slow encoder", GREY, 11)
        if left < 1:
            predicted = d.node(left + 6, 3.2, "ẑ<sub>k+1</sub>", colour=GREEN)
            for source in (
                latent,
                d.node(left + 4.5, 4.4, "a<sub>k</sub>"),
                d.node(left + 6, 4.4, "h<sub>k</sub>", "rect"),
            ):
                d.arrows(source, predicted, colour=GREEN)
            d.text(left + 4.4, 3, "transition", GREEN, 11)
            d.loss(target, predicted, "LTC, CLUB", (0.7, -0.25))
        else:
            merged, decoded = d.node(left + 5.5, 1.6, "c", "rect", GREEN), d.node(left + 1.75, 4.4, "ô<sub>k</sub>")
            for source in (target, d.node(left + 6.7, 0.6, "a<sub>k</sub>")):
                d.arrows(source, merged, colour=GREEN)
            d.arrows(latent, decoded)
            d.loss(latent, merged, "NCE", (0.35, 0.25))
            d.loss(frames[0], decoded, "Rec", (-0.35, 0.2))
    note = (
        "The slow encoder, a moving average, gets no gradient. LTC fits the prediction to it, and CLUB charges for "
        "what the prediction knows. NCE must tell the true current latent from those of the batch's other rows."
    )
    return Figure("Figure 3. DePre's auxiliary losses", "", note, d.figure.update_layout(height=350))
