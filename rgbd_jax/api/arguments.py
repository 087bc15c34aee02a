"""Taking one path or several, as text or as `Path`."""

import os
from collections.abc import Sequence
from pathlib import Path

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike] | None


def as_path(path: PathLike) -> Path:
    """Returns a path with `~` expanded."""
    return Path(path).expanduser()


def as_paths(paths: Paths) -> list[Path]:
    """Returns a list of paths, which is empty for None."""
    return (
        [as_path(paths)] if isinstance(paths, str | os.PathLike) else [*map(as_path, paths or ())]
    )
