"""Tables of scores, for a terminal, Markdown, LaTeX or a spreadsheet."""

import csv
import re
import sys
from collections.abc import Sequence
from typing import Literal

from ssrt.cli.display import print_table, printable

Style = Literal["text", "markdown", "latex", "csv"]

_IN_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def _latex(cell: str) -> str:
    return re.sub(r"[\\~^&%$#_{}]", lambda found: _IN_LATEX.get(found[0], "\\" + found[0]), cell)


def print_scores(style: Style, groups: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print rows whose first is the heading. The columns after the first fall into equal `groups`, if any."""
    (title, *measures), *body = ([printable(cell) for cell in row] for row in rows)
    groups, width = [*map(printable, groups)], len(measures) // max(len(groups), 1)
    heading = [
        title,
        *(f"{groups[index // width]} {each}" if groups else each for index, each in enumerate(measures)),
    ]
    if style == "text":
        above = (
            ["", *("" if index % width else groups[index // width] for index in range(len(measures)))]
            if groups
            else []
        )
        print_table([*filter(None, [above]), [title, *measures], *body])
    elif style == "csv":  # A spreadsheet would take a name that starts like a formula for one.
        csv.writer(sys.stdout, lineterminator="\n").writerows(
            [re.sub(r"^(?=[=+@]|-.*[^\d.])", "'", cell) for cell in row] for row in [heading, *body]
        )
    elif style == "markdown":
        lines = [[re.sub(r"[\\|*_`<\[]", r"\\\g<0>", cell) for cell in row] for row in [heading, *body]]
        for row in (lines[0], ["---", *["---:"] * len(measures)], *lines[1:]):
            print(f"| {' | '.join(row)} |")
    else:
        spans = ["", *(rf"\multicolumn{{{width}}}{{c}}{{{_latex(each)}}}" for each in groups)]
        head, *lines_of_body = (" & ".join(map(_latex, row)) + r" \\" for row in [[title, *measures], *body])
        top = [" & ".join(spans) + r" \\"] if groups else []
        print(
            rf"\begin{{tabular}}{{l{'r' * len(measures)}}}",
            r"\hline",
            *top,
            head,
            r"\hline",
            *lines_of_body,
            r"\hline",
            r"\end{tabular}",
            sep="\n",
        )
