"""The `rgbd-jax` command."""

from collections.abc import Sequence

import cyclopts

import rgbd_jax
from rgbd_jax import runtime
from rgbd_jax.cli import ablate, audit, depth_plus, eval, export, predict, train
from rgbd_jax.cli.messages import run_reporting

app = cyclopts.App(
    name="rgbd-jax",
    help="RGB-D salient object detection.",
    version=rgbd_jax.__version__,
    default_parameter=cyclopts.Parameter(negative_iterable=(), consume_multiple=True),
    result_action="return_value",
)
for _module in (train, predict, eval, export, audit, depth_plus, ablate):
    app.command(_module.command, name=_module.__name__.rpartition(".")[2].replace("_", "-"))


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    runtime.one_thread_per_call()
    runtime.collect_seldom()
    return run_reporting(lambda: app(arguments, exit_on_error=False, print_error=False))
