"""A module's dataclass fields as settings: checked when they are set, and stored as JSON."""

import ast
import collections.abc
import contextlib
import dataclasses
import math
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np

from rgbd_jax.errors import InputError

_FLAX_FIELDS = ("parent", "name")
_WORDS = {"true": True, "false": False, "none": None}


def defaults_of(kind: type) -> dict[str, Any]:
    """Returns the default of each field, which is `dataclasses.MISSING` if it has none."""
    return {
        field.name: field.default
        if field.default_factory is dataclasses.MISSING
        else field.default_factory()
        for field in dataclasses.fields(kind)
        if field.init and field.name not in _FLAX_FIELDS
    }


def values_of(instance: Any) -> dict[str, Any]:
    """Returns the value of each field."""
    return {name: getattr(instance, name) for name in defaults_of(type(instance))}


def is_plain(value: Any) -> bool:
    """Tells whether a value is data that JSON and TOML can hold, rather than code."""
    if isinstance(value, tuple | list):
        return type(value) in (tuple, list) and all(map(is_plain, value))
    if isinstance(value, Mapping):
        return all(isinstance(key, str) and is_plain(part) for key, part in value.items())
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str)


def as_stored(value: Any) -> Any:
    """Returns a plain value with tuples for its lists, so that it equals itself after JSON."""
    if isinstance(value, Mapping):
        return {key: as_stored(part) for key, part in value.items()}
    return tuple(map(as_stored, value)) if isinstance(value, tuple | list) else value


def split_fields(instance: Any) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Returns the plain fields' values, and the names of the fields that were set to code."""
    values, defaults = values_of(instance), defaults_of(type(instance))
    values = {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}
    plain = {name: as_stored(value) for name, value in values.items() if is_plain(value)}
    others = (name for name in values if name not in plain)
    return plain, tuple(name for name in others if not _same(values[name], defaults[name]))


def _same(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and (value == default) is True)


def checked(kind: type, name: str, value: Any, *, as_text: bool = True) -> Any:
    """Returns a value for a field, or raises InputError if it is not of the field's type.

    With `as_text`, text as from `--set` is read as what the field takes: `3`, `true` or `1,2`.
    """
    value = value.item() if isinstance(value, np.generic) else value
    if as_text and not is_plain(value):
        return value
    default, hint = defaults_of(kind)[name], _hint(kind, name)
    for reading in map(as_stored, _readings(value) if as_text else [value]):
        if is_plain(reading) and (_same(reading, default) or _fits(reading, hint)):
            return float(reading) if hint is float and reading is not None else reading
    wanted = hint.__name__ if isinstance(hint, type) else str(hint).replace("typing.", "")
    raise InputError(f"The setting '{name}' takes {wanted}; got {value!r}.")


def _hint(kind: type, name: str) -> Any:
    hint = next(field.type for field in dataclasses.fields(kind) if field.name == name)
    if isinstance(hint, str):  # Under `from __future__ import annotations`.
        with contextlib.suppress(NameError, TypeError):
            return typing.get_type_hints(_holder(kind, name, hint))[name]
    return hint


def _holder(kind: type, name: str, hint: str) -> type:
    """Returns a class with this one annotation, since Flax's own cannot all be evaluated."""
    return type("Holder", (), {"__annotations__": {name: hint}, "__module__": kind.__module__})


def _readings(value: Any) -> Iterator[Any]:
    if isinstance(value, str):
        yield _literal(value)
    yield value
    if isinstance(value, str):
        yield [_literal(part.strip()) for part in value.strip("[]()").split(",")]
    elif isinstance(value, tuple | list):
        yield [_literal(part) if isinstance(part, str) else part for part in value]


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text.lower(), text)


def _fits(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Literal:
        return value in parts
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, part) for part in parts)
    if origin in (tuple, list, collections.abc.Sequence):
        if not isinstance(value, tuple):
            return False
        if origin is not tuple or parts[1:] in ((), (...,)):
            parts = (parts[0] if parts else Any,) * len(value)
        return len(parts) == len(value) and all(map(_fits, value, parts))
    if origin is float:
        return type(value) in (int, float)
    if origin in (bool, int, str, dict, types.NoneType):
        return type(value) is origin
    return origin not in (collections.abc.Callable, type)  # Nothing is known of any other type.
