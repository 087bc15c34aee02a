"""The `rgbd-jax` command: its subcommands, its messages and its exit status."""

import logging
import sys
import warnings
from collections.abc import Sequence

import cyclopts

import rgbd_jax
from rgbd_jax.errors import InputError, RunError

app = cyclopts.App(
    name="rgbd-jax",
    help="RGB-D salient object detection.",
    version=rgbd_jax.__version__,
    default_parameter=cyclopts.Parameter(negative_iterable=(), consume_multiple=True),
    result_action="return_value",
)
for _name in ("train", "predict", "eval", "audit", "ablate"):
    app.command(f"rgbd_jax.cli.{_name}:command", name=_name)


class _Printer(logging.Handler):
    """Prints progress to standard output and warnings to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            _print_safely(f"Warning: {record.getMessage()}", error=True)
        else:
            _print_safely(record.getMessage())


def _print_safely(text: str, *, error: bool = False) -> None:
    stream = sys.stderr if error else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command. Returns 0, 2 for a user's mistake, 1 for a failed job or 130 if stopped."""
    logger = logging.getLogger("rgbd_jax")
    logger.handlers, logger.propagate = [_Printer()], False
    logger.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", message="Image size .* exceeds limit")  # We have our own.
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except (InputError, cyclopts.CycloptsError) as error:
        _print_safely(f"Error: {error}", error=True)
        return 2
    except RunError as error:
        _print_safely(f"Error: {error}", error=True)
        return 1
    except OSError as error:
        _print_safely(
            f"Error: {error}. Check the path, its permissions and the free space.", error=True
        )
        misplaced = (
            FileExistsError,
            NotADirectoryError,
            IsADirectoryError,
            FileNotFoundError,
            PermissionError,
        )
        return 2 if isinstance(error, misplaced) else 1
    except KeyboardInterrupt as interrupt:
        _print_safely(f"Stopped. {interrupt}", error=True)
        return 130
    return 0
