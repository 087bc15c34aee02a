"""The largest picture that is read. Each decoder checks it from the file's header."""

import math
from collections.abc import Sequence

from rgbd_jax.errors import InputError

MAX_PIXELS = 102_000_000
TOO_LARGE = f"is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it."


def check_size(shape: Sequence[int]) -> None:
    """Raises InputError if an array of this shape holds too many pixels."""
    sides = sorted(map(int, shape))
    if math.prod(sides[-2:]) > MAX_PIXELS or math.prod(sides) > 4 * MAX_PIXELS:
        raise InputError(TOO_LARGE)
