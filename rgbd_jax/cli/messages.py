"""What a command prints, and the status that it exits with."""

import logging
import pickle
import sys
import warnings
from collections.abc import Callable
from typing import Any

import cyclopts

from rgbd_jax._util import notices
from rgbd_jax._util.storage import cache_dir
from rgbd_jax.errors import InputError, RunError, naming_flags

_WRONG_PATH = (
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)


class _Printer(logging.Handler):
    """Prints progress to standard output and warnings to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        _print("Warning: " * warning + record.getMessage(), error=warning)


def _print(text: str, *, error: bool) -> None:
    stream = sys.stderr if error else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _numba_folders() -> list[str]:
    """Returns the folders in which Numba keeps the code of our two packages that use it."""
    import numba

    from rgbd_jax._util.compiling import can_cache
    from rgbd_jax.kernels.support import available
    from rgbd_jax.transfer.gist import gist

    functions: list[Any] = [available.__wrapped__, gist]  # Any function of a package will do.
    cached = [numba.njit(cache=True)(each) for each in functions if can_cache(each)]
    return [str(each.stats.cache_path) for each in cached]


@naming_flags()
def run_reporting(job: Callable[[], object]) -> int:
    """Runs a command's job, and prints its log and any error, which name flags.

    Args:
        job: The work to do.

    Returns:
        The exit status: 0, 2 for a user's mistake, 1 if the job failed or 130 if it was stopped.
    """
    logger = logging.getLogger("rgbd_jax")
    logger.handlers, logger.propagate = [_Printer()], False
    logger.setLevel(logging.INFO)
    notices.forget()
    warnings.filterwarnings("ignore", message="Image size .* exceeds limit")  # We have our own.
    try:
        job()
    except cyclopts.UnusedCliTokensError as error:
        status = 2
        message = f"Error: {error} Give a folder in place of several files, and quote any spaces."
    except (InputError, cyclopts.CycloptsError) as error:
        status, message = 2, f"Error: {error}"
    except RunError as error:
        status, message = 1, f"Error: {error}"
    except OSError as error:
        status = 2 if isinstance(error, _WRONG_PATH) else 1
        message = f"Error: {error}. Check the path, its permissions and the free space."
        if str(error.filename).startswith(str(cache_dir())):
            message += " It is in the cache, which RGBD_JAX_CACHE moves."
    except KeyboardInterrupt as interrupt:
        status, message = 130, f"Stopped. {interrupt}".strip()
    except (pickle.UnpicklingError, EOFError) as error:
        if "numba" not in sys.modules:  # We unpickle nothing, but Numba's cache is pickled.
            raise
        status = 1
        message = (
            f"Error: a file could not be unpickled ({error}), so Numba's cache seems damaged. "
            f"Delete {' and '.join(_numba_folders())}, and run this again."
        )
    else:
        return 0
    _print(message, error=True)
    return status
