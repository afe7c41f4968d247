"""Type checks for configuration dataclasses, whose values come from TOML, JSON and callers."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from ssrt.errors import SSRTError, naming

T = TypeVar("T")


def require(condition: bool, name: str, value: object, rule: str) -> None:
    """Refuse the setting `name` unless `condition`, which `rule` puts in words, holds."""
    if not condition:
        raise SSRTError(f"{name} must be {rule}, not {value!r}")


def check_types(settings: object) -> None:
    """Refuse a dataclass with a value that is not of its field's type."""
    for name, kind in get_type_hints(type(settings)).items():
        value = getattr(settings, name)
        if get_origin(kind) is UnionType:  # Only ever `T | None`.
            if value is None:
                continue
            kind = get_args(kind)[0]
        if get_origin(kind) is Literal:
            require(value in get_args(kind), name, value, " or ".join(map(repr, get_args(kind))))
        elif get_origin(kind) is tuple:  # Only ever a range.
            fits = type(value) is tuple and len(value) == 2 and all(_is(end, float) for end in value)
            require(fits, name, value, "a list of two numbers")
        else:
            require(_is(value, kind), name, value, f"of type {kind.__name__}")


def _is(value: object, kind: type) -> bool:
    return type(value) is kind or (kind is float and type(value) is int)


def from_mapping(cls: type[T], values: object) -> T:
    """Build a dataclass, and those nested in it, from parsed TOML or JSON. Unknown keys are errors."""
    if not isinstance(values, Mapping):
        raise SSRTError(f"expected a table of {cls.__name__} settings, not {values!r}")
    kinds: dict[str, Any] = get_type_hints(cls)
    arguments = {}
    for name, value in values.items():
        if name not in kinds:
            raise SSRTError(f"unknown setting {name!r}; the settings here are {', '.join(kinds)}")
        kind: type[Any] = kinds[name]
        with naming(f"[{name}]"):
            plain = tuple(value) if isinstance(value, list) and get_origin(kind) is tuple else value
            arguments[name] = from_mapping(kind, value) if is_dataclass(kind) else plain
    return cls(**arguments)
