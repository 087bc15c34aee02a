"""The `rgbd-jax` command."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

import cyclopts

import rgbd_jax
from rgbd_jax import runtime
from rgbd_jax.cli import ablate, audit, cache, depth_plus, eval, export, info, predict, train
from rgbd_jax.cli.messages import run_reporting

app = cyclopts.App(
    name="rgbd-jax",
    help="RGB-D salient object detection.",
    version=rgbd_jax.__version__,
    default_parameter=cyclopts.Parameter(negative_iterable=(), consume_multiple=True),
    result_action="return_value",
    suppress_keyboard_interrupt=False,  # Or it exits before we can say what was saved.
)
for _module in (train, predict, eval, export, info, audit, depth_plus, ablate, cache):
    app.command(_module.command, name=_module.__name__.rpartition(".")[2].replace("_", "-"))


def _expand_home(argument: str) -> str:
    """A shell leaves `~` alone in quotes and after `--option=`."""
    return re.sub(r"^(--[\w-]+=)?~(?=/|$)", lambda m: f"{m[1] or ''}{Path.home()}", argument)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    runtime.one_thread_per_call()
    runtime.collect_seldom()
    words = list(map(_expand_home, sys.argv[1:] if arguments is None else arguments))
    return run_reporting(lambda: app(words, exit_on_error=False, print_error=False))
