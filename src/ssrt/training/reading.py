"""Recipes and studies as TOML: bundled or in a file, each perhaps a change to a `base`."""

import tomllib
from pathlib import Path
from typing import Any

from ssrt.errors import SSRTError, error_context
from ssrt.model.variants import import_layers
from ssrt.schema import from_mapping, require
from ssrt.training.recipe import Recipe
from ssrt.weights.bundled import bundled_models

Table = dict[str, Any]

RECIPES, STUDIES = (Path(__file__).with_name(name) for name in ("recipes", "studies"))

BLOCK_KEYS = (
    "blocks",
    "neighbourhood",
    "channel_attention",
    "window",
    "feed_forward",
    "feed_forward_kind",
    "cross_attention",
)
"""The keys of [model] that change a block, and leave most trained weights fitting."""


def bundled_names(folder: Path) -> list[str]:
    """Return the names in `RECIPES` or `STUDIES`."""
    return sorted(path.stem for path in folder.glob("*.toml"))


def changed(base: Table, changes: Table) -> Table:
    """Return `base` with `changes` laid over it, table by table.

    A budget in steps replaces one in minutes.
    """
    result = {name: value for name, value in base.items() if name != "minutes" or "steps" not in changes}
    for name, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(result.get(name), dict)
        result[name] = changed(result[name], value) if both_tables else value
    return result


def with_block_changes(base: Table, own: Table) -> Table:
    """Lay a user's settings over `base`, and note the blocks that they change in case it has weights."""
    result = changed(base, own)
    keys = [key for key in BLOCK_KEYS if isinstance(own.get("model"), dict) and key in own["model"]]
    inherited = base.get("model_changes", [])
    if keys and "model_changes" not in own and isinstance(inherited, list):
        result["model_changes"] = [*inherited, *(key for key in keys if key not in inherited)]
    return result


def read_table(name: str, bundled: Path, beside: Path = Path(), inside: tuple[Path, ...] = ()) -> Table:
    """Return the settings of a name in `bundled`, or of a path from `beside`, laid over those of its base."""
    names = bundled_names(bundled)
    path = bundled / f"{name}.toml" if name in names else beside / name
    with error_context(path):
        if not path.exists():
            from ssrt.migrations import retired_recipe

            if bundled == RECIPES and (retired := retired_recipe(name)):
                base = retired.pop("base", None)
                return changed(read_table(base, RECIPES) if base else {}, retired)
            raise SSRTError(f"no such file, nor one of the bundled {bundled.name} ({', '.join(names)})")
        if path.resolve() in inside:
            raise SSRTError("it is its own base")
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise SSRTError(f"not valid TOML in UTF-8 ({error})") from error
        if not values:
            raise SSRTError("the file is empty")
        for table, key in ((values, "weights"), (values.get("loss"), "teacher")):
            if (
                isinstance(table, dict)
                and isinstance(table.get(key), str)
                and table[key] not in bundled_models()
            ):
                table[key] = str(path.parent / table[key])
        if isinstance(values.get("layers"), str):
            values["layers"] = str(path.parent / values["layers"])
            import_layers(values["layers"])
        lay_over = changed if name in names else with_block_changes
        if (base := values.pop("base", None)) is None:
            return lay_over({}, values)
        require(isinstance(base, str) and base != "", "base", base, "a recipe's name or path")
        return lay_over(read_table(base, RECIPES, path.parent, (*inside, path.resolve())), values)


def as_recipe(values: Table) -> Recipe:
    """Check a recipe's settings, which may be an earlier release's."""
    try:
        return from_mapping(Recipe, values)
    except SSRTError:
        from ssrt.migrations import upgraded_recipe

        return from_mapping(Recipe, upgraded_recipe(values))


def read_recipe(name: str, changes: Table | None = None) -> Recipe:
    """Return a bundled recipe or a TOML file, with `changes` laid over it."""
    values = read_table(name, RECIPES)
    with error_context(name):
        return as_recipe(changed(values, changes or {}))
