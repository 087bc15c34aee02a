"""Remarks on inputs that are logged once, however often those inputs are read."""

import logging

log = logging.getLogger(__name__)

_said: dict[object, object] = {}


def say_once(topic: object, message: str, level: int = logging.WARNING) -> None:
    """Logs a message, unless one on this topic has been logged. Threads may call it at once."""
    if _said.setdefault(topic, turn := object()) is turn:
        log.log(level, message)


def forget() -> None:
    """Lets every remark be made again, as at the start of a command."""
    _said.clear()
