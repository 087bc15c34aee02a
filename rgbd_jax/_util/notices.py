"""Logging a message about an input only once, however often that input is read."""

import logging

from rgbd_jax.errors import worded

log = logging.getLogger(__name__)

_said: dict[object, object] = {}


def say_once(topic: object, message: str, level: int = logging.WARNING) -> None:
    """Logs a message, unless one on this topic has been logged. Threads may call it at once."""
    if _said.setdefault(topic, turn := object()) is turn:
        log.log(level, worded(message))


def forget() -> None:
    """Forgets which topics have been logged, as at the start of a command."""
    _said.clear()
