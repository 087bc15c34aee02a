"""The errors that reach users as one message, without a traceback."""

import contextlib
from collections.abc import Iterable, Iterator


class InputError(ValueError):
    """A user's mistakes. Each problem names the file or option, the cause and the remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(dict.fromkeys(problems))

    def __str__(self) -> str:
        heading = [f"{len(self.problems)} problems:"] if len(self.problems) > 1 else []
        return "\n  ".join(heading + self.problems)


class NewerFormatError(InputError):
    """A later release stored this. It is not damaged, so nothing may replace it."""


class RunError(RuntimeError):
    """A job that started well and could not finish. The message says what was kept."""


def refuse(problems: Iterable[str]) -> None:
    """Raises one InputError that lists every problem, if there is any."""
    if listed := list(problems):
        raise InputError(*listed)


@contextlib.contextmanager
def about(subject: str) -> Iterator[None]:
    """Puts `subject` before the message of an InputError from code that had only an array."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject} {error}") from None
