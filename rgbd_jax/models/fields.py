"""A module's dataclass fields as settings: checked when they are set, and stored as JSON."""

import ast
import collections.abc
import contextlib
import dataclasses
import enum
import functools
import math
import re
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np

from rgbd_jax.errors import InputError

CODE = "<code: "  # How the description of a field that holds code starts.
_FLAX_FIELDS = ("parent", "name")
_DTYPES = {name: getattr(jnp, name) for name in ("float32", "bfloat16", "float16", "float64")}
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


def split_fields(instance: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the values of the fields that are data, and a description of those set to code."""
    kind, defaults = type(instance), defaults_of(type(instance))
    values = {name: _as_data(kind, name, value) for name, value in values_of(instance).items()}
    plain = {name: as_stored(value) for name, value in values.items() if is_plain(value)}
    code = [
        name for name in values if name not in plain and not _same(values[name], defaults[name])
    ]
    return plain, {name: f"{CODE}{_describe(values[name])}>" for name in code}


def changed_fields(instance: Any) -> dict[str, Any]:
    """Returns the values of the fields that are data, and are not at their defaults."""
    defaults = defaults_of(kind := type(instance))
    return {
        name: value
        for name, value in split_fields(instance)[0].items()
        if value != as_stored(_as_data(kind, name, defaults[name]))
    }


def build(kind: type, values: Mapping[str, Any]) -> Any:
    """Returns an instance, given values of its fields that may be in their stored form."""
    known = defaults_of(kind)
    return kind(**{k: _from_data(kind, k, v) if k in known else v for k, v in values.items()})


def _is_dtype(value: Any) -> bool:
    numpy_scalar = isinstance(value, type) and issubclass(value, np.generic)
    return numpy_scalar or isinstance(value, np.dtype | type(jnp.float32))


def _choices(kind: type, name: str) -> Mapping[str, Any]:
    """Returns by name what a field can be, if it holds an enum or a dtype."""
    default, hint = defaults_of(kind)[name], _hint(kind, name)
    for each in (type(default), hint):
        if isinstance(each, enum.EnumType):
            return each.__members__
    is_float = _is_dtype(default) and np.dtype(default).name in _DTYPES
    return _DTYPES if is_float or hint is np.dtype else {}


def _as_data(kind: type, name: str, value: Any) -> Any:
    if isinstance(value, enum.Enum) and value in list(_choices(kind, name).values()):
        return value.name
    if _is_dtype(value) and np.dtype(value).name in _DTYPES:
        return np.dtype(value).name
    return value.item() if isinstance(value, np.generic) else value


def _from_data(kind: type, name: str, value: Any) -> Any:
    if isinstance(value, str):
        return _choices(kind, name).get(value, value)
    return as_stored(value) if is_plain(value) else value


def _describe(code: Any) -> str:
    """Names a function, a class or an object in a way that holds from one process to the next."""
    if isinstance(code, functools.partial):
        return _describe(code.func) + _describe((*code.args, *sorted(code.keywords.items())))
    if isinstance(code, tuple | list):
        return f"({', '.join(map(_describe, code))})"
    if dataclasses.is_dataclass(code) and not isinstance(code, type):
        return type(code).__name__ + _describe(tuple(values_of(code).items()))
    return getattr(code, "__name__", None) or re.sub(r" at 0x\w+", "", repr(code))


def _same(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and (value == default) is True)


def checked(kind: type, name: str, value: Any, *, as_text: bool = True) -> Any:
    """Returns a value for a field, or raises InputError if it is not of the field's type.

    With `as_text`, text as from `--set` is read as what the field takes: `3`, `true` or `1,2`.
    """
    value = _as_data(kind, name, value)
    if (choices := _choices(kind, name)) and value not in (None, "None"):
        if value not in list(choices):
            raise InputError(f"The setting '{name}' takes {', '.join(choices)}; got {value!r}.")
        return value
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
    with contextlib.suppress(TypeError):  # Nothing is known of `Any`, nor of what is not a class.
        return isinstance(value, origin)
    return True
