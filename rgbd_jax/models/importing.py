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

_PREFIX = "rgbd_jax_user_"
_folders: set[Path] = set()  # Those that model files have been imported from.
_being_imported: list[Path] = []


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
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{kind}{error}{''.join(places[-1:])}"


def _module_of(value: Any) -> str | None:
    return getattr(value, "__module__", None)


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def check_not_importing() -> None:
    """Raises InputError if a model's file starts training as it is imported."""
    if _being_imported:
        raise InputError(
            'it trains as soon as it is imported. Put that under `if __name__ == "__main__":`.'
        )


@functools.cache
def _import_file(path: Path, version: int) -> ModuleType:
    """Runs a file once for each `version` of it. It may import the files beside it."""
    others = _folders - {path.parent}
    for key, loaded in list(sys.modules.items()):  # Another experiment's may have the same names.
        if others and _is_in(path.parent, key) and _is_from(others, key, loaded):
            del sys.modules[key]
    _folders.add(path.parent)
    spec = importlib.util.spec_from_file_location(_PREFIX + path.stem, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    _being_imported.append(path)
    try:
        spec.loader.exec_module(module)
    finally:
        _being_imported.pop()
        sys.path.remove(str(path.parent))
    _search(path.parent)  # For imports within its functions.
    return module


def _is_from(folders: set[Path], name: str, module: ModuleType) -> bool:
    file = Path(getattr(module, "__file__", None) or "")
    return bool(folders.intersection(file.parents[: name.count(".") + 2]))


def _is_in(folder: Path, module: str) -> bool:
    top = folder / module.partition(".")[0]
    return top.is_dir() or top.with_suffix(".py").is_file()
