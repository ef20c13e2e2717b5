"""A table with its title and notes, as CSV, Markdown, LaTeX and HTML. Text stays text, and numbers stay numbers."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

LATEX = {char: rf"\{char}" for char in "&%$#_{}"} | {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}
LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "±": r"$\pm$", "–": "--", "†": r"$\dagger$"}
LATEX |= {"²": "$^2$", "×": r"$\times$"}


class Number(NamedTuple):
    value: float
    digits: int = 0
    spread: float = np.nan
    mark: str = ""
    best: bool = False
    spread_is: str = "std"

    @classmethod
    def of(cls, seeds: Sequence[float] | pd.Series, digits: int = 0, ddof: int = 1) -> "Number":
        values = pd.Series(seeds, dtype=float).dropna()
        return cls(values.mean(), digits, values.std(ddof=ddof) if len(values) > 1 else np.nan)

    def __str__(self) -> str:
        parts = [f"{x:z,.{self.digits}f}" for x in (self.value, self.spread) if not np.isnan(x)]
        return f"{' ± '.join(parts) or '–'} {self.mark}".strip()


Row = dict[str, Any]  # each cell is text or a Number


def mark_best(rows: list[Row], columns: Sequence[str]) -> None:
    """The largest number in each of these columns, if it has rivals."""
    for column in columns:
        rivals = [(row, x) for row in rows if isinstance(x := row.get(column), Number) and not np.isnan(x.value)]
        for row, cell in rivals if len(rivals) > 1 else ():
            row[column] = cell._replace(best=cell.value == max(x.value for _, x in rivals))


@dataclass(frozen=True)
class Table:
    title: str
    scale: str  # one line on the runs that it shows
    note: str
    rows: list[Row]

    @property
    def cells(self) -> pd.DataFrame:
        """As they are printed."""
        return pd.DataFrame([{key: str(x) for key, x in row.items()} for row in self.rows]).fillna("–")

    def _render(self, form: str, escape: Any, bold: str) -> str:
        def text(cell: str | Number) -> str:
            return (bold if isinstance(cell, Number) and cell.best else "%s") % escape(str(cell))

        columns = list(dict.fromkeys(key for row in self.rows for key in row))
        align = ["right" if any(isinstance(row.get(key), Number) for row in self.rows) else "left" for key in columns]
        cells = [[text(row.get(key, "–")) for key in columns] for row in self.rows]
        return tabulate(cells, list(map(escape, columns)), form, disable_numparse=True, colalign=align)

    def __repr__(self) -> str:
        return "\n".join([self.title, self._render("simple", str, "%s"), f"{self.scale} {self.note}"]).strip()

    def html(self) -> str:
        return self._render("unsafehtml", html.escape, "<b>%s</b>")

    def _repr_html_(self) -> str:
        left = re.sub("<(t[dh])>", r'<\1 style="text-align: left;">', self.html())  # Jupyter's default is right
        return caption(self.title, self.scale, self.note) + left

    def markdown(self, titled: bool = True) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([|<\[*`\\])", r"\\\1", " ".join(text.split()))

        body = re.sub(" +", " ", re.sub("---+", "---", self._render("pipe", escape, "**%s**")))
        return f"**{escape(self.title)}**\n\n{body}\n\n{escape(f'{self.scale} {self.note}')}\n" if titled else body

    def latex(self, name: str) -> str:
        """For a document with booktabs and graphicx, which numbers it. A wide one shrinks to the line."""

        def escape(text: str) -> str:
            return " ".join(text.split()).translate(str.maketrans(LATEX))

        top, _, head, _, *body, _, end = self._render("latex_raw", escape, r"\textbf{%s}").splitlines()
        tabular = "\n".join([top, r"\toprule", head, r"\midrule", *body, r"\bottomrule", end])
        title = re.sub(r"^Table \d+\. ", "", self.title)
        return (
            f"\\begin{{table}}\n\\centering\n\\caption{{{escape(f'{title}. {self.scale} {self.note}')}}}\n"
            f"\\label{{tab:{name}}}\n"
            f"\\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n{tabular}}}\n\\end{{table}}\n"
        )

    @property
    def data(self) -> pd.DataFrame:
        """Plain numbers, with each spread in a column of its own."""
        rows: list[dict[str, Any]] = [{} for _ in self.rows]
        for row, plain in zip(self.rows, rows):
            for key, x in row.items():
                plain |= {key: x.value, f"{key} ±{x.spread_is}": x.spread} if isinstance(x, Number) else {key: x}
        data = pd.DataFrame(rows)
        empty = [key for key in data if " ±" in key and data[key].isna().all()]
        return data.drop(columns=empty).rename(columns=lambda key: key.replace(" ±", " "))


def caption(title: str, scale: str, note: str) -> str:
    return f"<p><b>{html.escape(title)}</b><br><small>{html.escape(f'{scale} {note}')}</small></p>"


def csv(data: pd.DataFrame) -> str:
    def text(cell: Any) -> Any:  # a spreadsheet would take a cell that starts like this for a formula
        return re.sub(r"^(?=[=+@\t\r-])", "'", cell) if isinstance(cell, str) else cell

    return data.map(text).rename(columns=text).to_csv(index=False, float_format="%.10g")
