"""Noticing that this process was forked from one in which JAX had started."""

import os
import sys

from rgbd_jax.errors import RunError

_inherited_jax = False


def _note_fork() -> None:
    global _inherited_jax
    # JAX has no public way to ask this that does not start it.
    _inherited_jax = bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def check_not_forked() -> None:
    """Raises RunError where JAX would hang, since its threads stayed behind in the parent."""
    if _inherited_jax:
        raise RunError(
            "This process was forked after JAX had started, so predicting here would hang. Start "
            "workers with multiprocessing.get_context('spawn')."
        )
