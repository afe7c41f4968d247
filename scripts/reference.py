#!/usr/bin/env python3
"""Write the manual's reference tables, from the commands' help and the recipes' docstrings."""

import argparse
import ast
import inspect
import json
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer

from ssrt.cli.app import app
from ssrt.training.recipe import Recipe

DOCS = Path(__file__).resolve().parents[1] / "docs"
MARKER = "<!-- scripts/reference.py writes the rest of this page. -->\n"
LEAST_SHARED = 3
"""An option that this many commands have alike is described once."""

Row = tuple[str, str, str]


def table(heading: str, rows: list[Row]) -> str:
    lines = [(heading, "Default", "Meaning"), ("---",) * 3, *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def literal_values(annotation: Any) -> list[str]:
    """List the values that a `Literal` allows, within any union."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [value for part in get_args(annotation) for value in literal_values(part)]


def option_row(command: Any, option: Any) -> Row:
    names = ", ".join(f"`{name}`" for name in (*option.opts, *option.secondary_opts))
    choices = literal_values(get_type_hints(inspect.unwrap(command.callback))[option.name])
    default = option.show_default if isinstance(option.show_default, str) else option.default
    meaning = option.help or ""
    if choices:
        meaning += " " + ", ".join(f"`{each}`" for each in choices)
    return names, "" if default is None or isinstance(default, bool) else str(default), meaning


def command_sections() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    rows = {
        name: [option_row(command, each) for each in command.params if each.param_type_name == "option"]
        for name, command in group.commands.items()
    }
    uses = Counter(row for own in rows.values() for row in own)
    shared = [row for row, count in uses.items() if count >= LEAST_SHARED]
    yield f"## Shared options\n\n{table('Option', shared)}"
    for name, command in group.commands.items():
        yield f"## {name}\n\n{command.help}"
        for argument in (each for each in command.params if each.param_type_name == "argument"):
            yield f"`{argument.name.upper()}`: {argument.help}"
        if own := [row for row in rows[name] if row not in shared]:
            yield table("Option", own)
        if common := [row[0] for row in rows[name] if row in shared]:
            yield f"Shared: {', '.join(common)}."


def key_rows(settings: Any) -> list[Row]:
    """List a dataclass's fields, each with the string that follows it in the source."""
    definition: Any = ast.parse(inspect.getsource(type(settings))).body[0]
    meanings = {
        ast.unparse(field.target): " ".join(str(after.value.value).split())
        for field, after in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(after, ast.Expr)
        and isinstance(after.value, ast.Constant)
    }
    values = {each.name: getattr(settings, each.name) for each in fields(settings)}
    return [
        (f"`{name}`", "" if value is None else json.dumps(value), meanings.get(name, ""))
        for name, value in values.items()
        if not is_dataclass(value)
    ]


def recipe_sections() -> Iterator[str]:
    recipe = Recipe()
    yield f"## Keys\n\n{table('Key', key_rows(recipe))}"
    for name, settings in vars(recipe).items():
        if is_dataclass(settings):
            yield f"### `[{name}]`\n\n{inspect.getdoc(settings)}\n\n{table('Key', key_rows(settings))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a page is out of date"
    )
    check = parser.parse_args().check
    for page, sections in (
        (DOCS / "commands.md", command_sections()),
        (DOCS / "recipes.md", recipe_sections()),
    ):
        old = page.read_text("utf-8")
        new = old.partition(MARKER)[0] + MARKER + "\n" + "\n\n".join(sections) + "\n"
        if check and new != old:
            sys.exit(f"{page}: out of date; run scripts/reference.py")
        if new != old:
            page.write_text(new, "utf-8")


if __name__ == "__main__":
    main()
