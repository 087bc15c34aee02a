"""The errors that reach users as one message, without a traceback.

Messages are written with the commands' flags, such as `--near dark`. Outside a command, `worded`
turns these into the arguments of the Python functions, such as `near="dark"`.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator

_FLAGS = """
    afe backbone batch cfe checkpoint-every coarse-saliency columns common compare coordinator crop
    data database degraded depth depth-plus epochs freeze-backbone fusion gca gt host hosts init
    jitter json keep-best learning-rate model near out outputs precision pred published recipe
    retrieval rotate rows sample seed seeds set size sources stages steps test untagged val
    weighted-f weights width windows workers
""".split()  # noqa: SIM905
# A word after a flag is its value only if it is one of these, a number or a placeholder.
_CHOICES = """
    dark bright stored upright random shipped paper fast tune float32 bfloat16
    bpgnet bpgnet-lite rgdnet dgrnet idsf twophase
""".split()  # noqa: SIM905
_END = r"(?= [.,:;)]* (?:\s|$) )"
_FLAG = re.compile(
    rf"""
    `[^`]*` | (?<!\w) '[^'\n]*' (?!\w)                      # A command or a quoted name stays,
    | (?<!\S) \S*[/\\]\S* (?<![.,:;)]) (?:\ --\S+(?:\ \S+(?=\ --))?)+  # as does a path with spaces.
    | (?<![^\s(]) --(?P<negated>no-)? (?P<name>{"|".join(_FLAGS)})
      (?:\ (?:
          (?P<text>{"|".join(_CHOICES)}|[\w./-]+:\w+)
          | (?P<bare>\d+(?:\.\d+)?(?:e-?\d+)?|DIR|FILE|RUN|N)
          | (?P<field>\w+)=(?P<value>\S+?)
      ))? {_END}
    """,
    re.VERBOSE,
)

_commands: list[None] = []  # An entry for each running command. Its threads see it too.


@contextlib.contextmanager
def naming_flags() -> Iterator[None]:
    """Makes messages keep their flags while a command runs, also where one quotes another."""
    _commands.append(None)
    try:
        yield
    finally:
        _commands.pop()


def worded(message: str) -> str:
    """Words a message for its reader.

    Args:
        message: Text that may name flags of our commands.

    Returns:
        The same text while a command runs, and otherwise the text with arguments for its flags.
    """
    return message if _commands else _FLAG.sub(_as_argument, message)


def _as_argument(found: re.Match[str]) -> str:
    if not found["name"]:
        return found[0]
    name = "fields" if found["name"] == "set" else found["name"].replace("-", "_")
    if found["field"]:
        value = found["value"]
        is_text = re.fullmatch(r"(?!True|False|None|VALUE)[A-Za-z][\w-]*", value)
        value = f'"{value}"' if is_text else value
        return f'`{name}={{"{found["field"]}": {value}}}`'
    value = f'"{found["text"]}"' if found["text"] else found["bare"]
    value = "False" if found["negated"] else value
    return f"`{name}={value}`" if value else f"`{name}`"


class InputError(ValueError):
    """A user's mistakes. Each problem names the file or option, the cause and the remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(dict.fromkeys(problems))

    def __str__(self) -> str:
        heading = [f"{len(self.problems)} problems:"] if len(self.problems) > 1 else []
        return "\n  ".join(map(worded, heading + self.problems))


class NewerFormatError(InputError):
    """A later release stored this. It is not damaged, so nothing may replace it."""


class RunError(RuntimeError):
    """A job that started well and could not finish. The message says what was kept."""

    def __str__(self) -> str:
        return worded(super().__str__())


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
