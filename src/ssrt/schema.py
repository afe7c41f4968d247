"""Type checks for configuration dataclasses, whose values come from TOML, JSON and callers."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from ssrt.errors import SSRTError, error_context

T = TypeVar("T")


def require(condition: bool, name: str, value: object, rule: str) -> None:
    """Refuse the setting `name` unless `condition`, which `rule` puts in words, holds."""
    if not condition:
        raise SSRTError(f"{name} must be {rule}, not {value!r}")


def check_types(settings: object) -> None:
    """Refuse a dataclass with a value that is not of its field's type."""
    for name, kind in get_type_hints(type(settings)).items():
        value = getattr(settings, name)
        require(_is(value, kind), name, value, _in_words(kind))


def _is(value: object, kind: Any) -> bool:
    origin = get_origin(kind)
    parts = get_args(kind)
    if origin in (Union, UnionType):
        return any(_is(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin is tuple and parts[-1] is ...:
        return type(value) is tuple and all(_is(each, parts[0]) for each in value)
    if origin is tuple:
        return type(value) is tuple and len(value) == len(parts) and all(map(_is, value, parts))
    return type(value) is kind or (kind is float and type(value) is int)


def _in_words(kind: Any) -> str:
    origin = get_origin(kind)
    parts = get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(_in_words(part) for part in parts if part is not NoneType)
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin is tuple:
        return f"a list of {'names' if parts[0] is str else 'numbers' if parts[-1] is ... else 'two numbers'}"
    return f"of type {kind.__name__}"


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
        with error_context(f"[{name}]"):
            plain = tuple(value) if isinstance(value, list) else value
            arguments[name] = from_mapping(kind, value) if is_dataclass(kind) else plain
    return cls(**arguments)
