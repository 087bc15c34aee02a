"""Importing a model that a user names as `FILE.py:NAME` or `package.module:NAME`."""

import functools
import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from rgbd_jax.errors import InputError


def import_named(text: str) -> Any:
    """Returns the object that `text` names, or raises InputError with the line that failed."""
    place, _, name = text.rpartition(":")
    path = Path(place).expanduser()
    if place.endswith(".py") and not path.is_file():
        raise InputError(f"{place} is not a file. Check the path in --model.")
    try:
        if place.endswith(".py"):
            module = _import_file(path.resolve(), path.stat().st_mtime_ns)
        else:
            _search(Path.cwd())  # As `python -m` does.
            module = importlib.import_module(place)
    except Exception as error:  # A user's code can raise anything.
        raise InputError(f"{place} cannot be imported: {describe_failure(error)}") from error
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if _module_of(value) == module.__name__]
        raise InputError(f"{place} has no '{name}'. It defines {', '.join(own) or 'nothing'}.")
    return getattr(module, name)


def with_absolute_path(text: str) -> str:
    """Returns a model's name so that it holds in any working directory."""
    place, _, name = text.rpartition(":")
    return f"{Path(place).expanduser().absolute()}:{name}" if place.endswith(".py") else text


def describe_failure(error: BaseException) -> str:
    """Returns an error's type and message, with the last line of a user's code that it passed."""
    ours = str(Path(__file__).parents[1])
    places = [
        f" (at {frame.filename}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((ours, "<", sys.prefix, sys.base_prefix))
    ]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"


def _module_of(value: Any) -> str | None:
    return getattr(value, "__module__", None)


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@functools.cache
def _import_file(path: Path, version: int) -> ModuleType:
    """Runs a file once for each `version` of it. It may import the files beside it."""
    _search(path.parent)
    name = f"rgbd_jax_user_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
