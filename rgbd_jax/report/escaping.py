"""Keeping users' names as plain text in each format."""

import re
import unicodedata

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*-`'"},  # No options and no ligatures.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
# The accents that LaTeX can put on a letter with its default fonts.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_LETTERS = {"ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "AE", "ł": "l", "Ł": "L"}


def printable(text: str) -> str:
    """Replaces line breaks and other control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def code_point(character: str) -> str:
    """Spells out a character that a font lacks."""
    return f"[U+{ord(character):04X}]"


def csv_text(text: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown_text(text: str) -> str:
    """Escapes Markdown's and HTML's special characters."""
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    """Escapes to ASCII that any LaTeX compiles. A character it lacks becomes `[U+4E2D]`."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", printable(text))))


def _latex_character(character: str) -> str:
    if character.isascii():
        return _LATEX.get(character, character)
    if character in _LETTERS:
        return f"{{\\{_LETTERS[character]}}}"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{{code_point(character)}}}"
