"""Tables of scores, for a terminal, Markdown, LaTeX or a spreadsheet."""

import csv
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ssrt.cli.display import print_table, printable

Style = Literal["text", "markdown", "latex", "csv"]

_IN_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # After a row's end, a bracket or a star would be read as an argument. Hyphens would join into a dash.
    **{letter: f"{{{letter}}}" for letter in "[]*"},
    "--": "-{}-{}",
    **{letter: "\\" + letter for letter in "&%$#_{}"},
}


class Best(str):
    """A cell that is the best of its column."""


@dataclass(frozen=True)
class Table:
    """Rows of a name, then `measures` once for each of the `groups` if there are any, then `facts`."""

    title: str
    groups: Sequence[str]
    measures: Sequence[str]
    facts: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]

    @property
    def short_heading(self) -> list[str]:
        """The columns' names, for a table that has its groups on a line above."""
        return [self.title, *[*self.measures] * max(len(self.groups), 1), *self.facts]

    @property
    def whole_heading(self) -> list[str]:
        """The columns' names, each with its group."""
        named = [f"{group} {measure}" for group in self.groups for measure in self.measures]
        return [self.title, *(named or self.measures), *self.facts]


def print_scores(style: Style, table: Table) -> None:
    """Print a table, in which names stay text."""
    {"text": _print_text, "csv": _print_csv, "markdown": _print_markdown, "latex": _print_latex}[style](table)


def _print_text(table: Table) -> None:
    spread = [cell for group in table.groups for cell in (group, *[""] * (len(table.measures) - 1))]
    above = [["", *spread, *[""] * len(table.facts)]] if spread else []
    print_table([*above, table.short_heading, *table.rows])
    print(*map(printable, table.notes), sep="\n")


def _print_csv(table: Table) -> None:
    rows = [[*table.whole_heading, "notes"], *([*row, " ".join(table.notes)] for row in table.rows)]
    # A spreadsheet would take a name that starts like a formula for one.
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [re.sub(r"^(?=[=+@]|-.*[^\d.])", "'", printable(cell)) for cell in row] for row in rows
    )


def _markdown(cell: str) -> str:
    text = re.sub(r"[\\|*_`<>\[\]~$&#]", r"\\\g<0>", printable(cell))
    return f"**{text}**" if isinstance(cell, Best) else text


def _print_markdown(table: Table) -> None:
    heading, *body = ([*map(_markdown, row)] for row in (table.whole_heading, *table.rows))
    for row in (heading, ["---", *["---:"] * (len(heading) - 1)], *body):
        print(f"| {' | '.join(row)} |")
    print("", " ".join(map(_markdown, table.notes)), sep="\n")


def _latex(cell: str) -> str:
    text = re.sub("|".join(map(re.escape, _IN_LATEX)), lambda found: _IN_LATEX[found[0]], printable(cell))
    return rf"\textbf{{{text}}}" if isinstance(cell, Best) else text


def _print_latex(table: Table) -> None:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    columns = len(table.short_heading)
    spans = [rf"\multicolumn{{{len(table.measures)}}}{{c}}{{{_latex(each)}}}" for each in table.groups]
    head, *body = (line([*map(_latex, row)]) for row in (table.short_heading, *table.rows))
    notes = (
        line([rf"\multicolumn{{{columns}}}{{l}}{{\footnotesize {_latex(each)}}}"]) for each in table.notes
    )
    top = [line(["", *spans])] if spans else []
    lines = [r"\hline", *top, head, r"\hline", *body, r"\hline", *notes]
    print(rf"\begin{{tabular}}{{l{'r' * (columns - 1)}}}", *lines, r"\end{tabular}", sep="\n")
