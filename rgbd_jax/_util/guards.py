"""Checking, before any slow work, that a file which a user named may be written."""

import os
from collections.abc import Callable
from pathlib import Path

from rgbd_jax._util.runs import belongs_to_run
from rgbd_jax._util.storage import is_stream
from rgbd_jax.errors import InputError


def check_output(path: Path, option: str, kind: str, is_ours: Callable[[Path], bool]) -> Path:
    """Checks that an output file can be written without destroying a file of the user's.

    A link stands for its target. An empty file, a pipe and a device such as /dev/null may always be
    written. Any other existing file must pass `is_ours`.

    Args:
        path: The file that the user named.
        option: The option that named the file, for messages.
        kind: A description of the files that `is_ours` accepts, for messages.
        is_ours: Tells whether an existing file is an earlier output, which may be replaced.

    Returns:
        The path to write to.

    Raises:
        InputError: If writing would fail or would destroy a file.
    """
    if is_stream(path):
        return path
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give {option} the name of a file.")
    if belongs_to_run(target) or belongs_to_run(path):
        raise InputError(f"{path} is a run's own file. Choose another {option}.")
    if os.path.lexists(target) and not (
        target.is_file() and (not target.stat().st_size or is_ours(target))
    ):
        raise InputError(
            f"{path} is not {kind}, so it is not replaced. Choose another {option}, or move it "
            "away."
        )
    check_writable(target.parent, path, option)
    return target if path.is_symlink() else path


def check_writable(folder: Path, output: Path, option: str) -> None:
    """Raises InputError, which names `output`, unless files can be made in `folder`."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        cause = "is not a folder"
    elif not os.access(nearest, os.W_OK | os.X_OK):
        cause = "is read-only"
    else:
        return
    raise InputError(f"{output} cannot be written: {nearest} {cause}. Choose another {option}.")
