"""The S-measure (Fan et al., ICCV 2017), with alpha = 0.5, from counts of grey levels."""

import numpy as np
from jaxtyping import Float64

_LEVELS = np.arange(256.0)
_EPSILON = np.spacing(1)


def s_measure(counts: Float64[np.ndarray, "4 2 256"], low: int, span: int) -> float:
    """Scores the map (level - low) / span, whose pixels are counted by quadrant and class."""
    levels = _LEVELS - low
    # Sums of whole numbers are exact, so a flat region has a variance of exactly 0.
    sums = counts @ np.stack([np.ones(256), levels, levels**2], 1)
    quadrants = [[tuple(map(int, moments)) for moments in quadrant] for quadrant in sums.tolist()]
    background, foreground = (tuple(map(int, moments)) for moments in sums.sum(0).tolist())
    size = background[0] + foreground[0]
    if not foreground[0]:
        return 1 - background[1] / size / span
    if not background[0]:
        return foreground[1] / size / span
    objects = _object(foreground, span, origin=0) + _object(background, span, origin=1)
    regions = sum((back[0] + fore[0]) * _region(back, fore, span) for back, fore in quadrants)
    return max(0.0, (objects + regions) / size / 2)


def _object(moments: tuple[int, ...], span: int, origin: int) -> float:
    """Scores how far and how evenly one class lies from `origin`, times its pixel count."""
    count, total, squares = moments
    mean = abs(total / count / span - origin)
    variance = max(count * squares - total**2, 0) / (count * max(count - 1, 1)) / span**2
    return count * 2 * mean / (mean**2 + 1 + variance**0.5)


def _region(background: tuple[int, ...], foreground: tuple[int, ...], span: int) -> float:
    """The structural similarity of map and mask in one quadrant. An empty one has no weight."""
    count, total, squares = (a + b for a, b in zip(background, foreground, strict=True))
    if not count:
        return 0.0
    area, overlap = foreground[:2]
    map_mean, mask_mean, pairs = total / count / span, area / count, count * max(count - 1, 1)
    variances = ((count * squares - total**2) / span**2 + area * (count - area)) / pairs
    covariance = (count * overlap - total * area) / span / pairs
    above = 4 * map_mean * mask_mean * covariance
    below = (map_mean**2 + mask_mean**2) * variances
    return above / (below + _EPSILON) if above else float(below == 0)
