"""The font of every picture, and text that it can draw."""

import functools
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font

from rgbd_jax.report.escaping import code_point, printable

FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")


@functools.cache
def _characters() -> frozenset[int]:
    return frozenset(FT2Font(str(FONT)).get_charmap())


def drawable(text: str) -> str:
    """Replaces each character that the font lacks with its code point."""
    return "".join(c if ord(c) in _characters() else code_point(c) for c in printable(text))
