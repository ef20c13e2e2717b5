"""A table with its title and note, as CSV, Markdown, LaTeX and HTML. Every cell stays text."""

import html
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tabulate import tabulate

NOT_RUN = "not run"
LATEX = {"±": r"$\pm$", "–": "--", "†": r"$\dagger$"}


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    cells: pd.DataFrame  # of strings

    def _render(self, form: str, cells: pd.DataFrame | None = None) -> str:
        cells = self.cells if cells is None else cells
        return tabulate(cells.to_numpy().tolist(), list(cells.columns), form, disable_numparse=True)

    def html(self) -> str:
        return f"<h3>{html.escape(self.title)}</h3><p>{html.escape(self.note)}</p>{self._render('html')}"

    _repr_html_ = html

    def markdown(self) -> str:
        def plain(text: str) -> str:
            return re.sub(r"([|<\[*`\\])", r"\\\1", text)

        cells = self.cells.map(plain).rename(columns=plain)
        return f"**{plain(self.title)}**\n\n{self._render('pipe', cells)}\n\n{plain(self.note)}\n"

    def latex(self) -> str:
        caption = tabulate([[f"{self.title}. {self.note}"]], tablefmt="latex").splitlines()[2].removesuffix(r"\\")
        table = f"\\begin{{table}}\n\\caption{{{caption.strip()}}}\n{self._render('latex_booktabs')}\n\\end{{table}}\n"
        return table.translate(str.maketrans(LATEX))

    def csv(self) -> str:
        # A spreadsheet would take a cell that starts like this for a formula.
        cells = self.cells.map(lambda text: re.sub(r"^(?=[=+@\t\r]|-(?![\d.]+$))", "'", text))
        return cells.assign(Note=[self.note] + [""] * (len(cells) - 1)).to_csv(index=False) if len(cells) else ""

    def write(self, stem: Path) -> None:
        for suffix, text in ((".csv", self.csv()), (".md", self.markdown()), (".tex", self.latex())):
            stem.with_suffix(suffix).write_text(text, encoding="utf-8-sig" if suffix == ".csv" else "utf-8")


def table(title: str, note: str, rows: list[dict[str, str]]) -> Table:
    return Table(title, note, pd.DataFrame(rows).fillna(""))
