"""Each score written slowly, pixel by pixel, from its definition."""

import numpy as np
import scipy.ndimage
import scipy.stats

EPSILON = np.spacing(1)


def ratio(above, below):
    return above / below if below else 0.0


def f_measure(marked, mask):
    precision, recall = (
        ratio((marked & mask).sum(), marked.sum()),
        ratio((marked & mask).sum(), mask.sum()),
    )
    return ratio(1.3 * precision * recall, 0.3 * precision + recall), precision, recall


def e_measure(marked, mask):
    if mask.all() or not mask.any():
        enhanced = marked == mask
    else:
        a, b = marked - marked.mean(), mask - mask.mean()
        enhanced = (1 + 2 * a * b / (a * a + b * b + EPSILON)) ** 2 / 4
    return enhanced.sum() / max(mask.size - 1, 1)


def deviation(values):
    return values - values.mean() if np.ptp(values) else 0 * values


def similarity(x, y):
    pairs = max(x.size - 1, 1)
    covariance = (deviation(x) * deviation(y)).sum() / pairs
    above = 4 * x.mean() * y.mean() * covariance
    below = (
        (x.mean() ** 2 + y.mean() ** 2)
        * ((deviation(x) ** 2).sum() + (deviation(y) ** 2).sum())
        / pairs
    )
    return above / (below + EPSILON) if below else 1.0


def s_measure(saliency, mask):
    if mask.all() or not mask.any():
        return 1 - np.abs(saliency - mask).mean()
    objects = regions = 0
    for values in (saliency[mask], 1 - saliency[~mask]):
        spread = values.std(ddof=1) if values.size > 1 else 0
        objects += values.size * 2 * values.mean() / (values.mean() ** 2 + 1 + spread)
    row, column = np.argwhere(mask).mean(0).round()
    rows, columns = np.indices(mask.shape)
    quadrant = 2 * (rows > row) + (columns > column)
    for part in (quadrant == index for index in np.unique(quadrant)):
        regions += part.sum() * similarity(saliency[part], mask[part].astype(float))
    return max(0, (objects + regions) / 2 / mask.size)


def weighted_f(saliency, mask):
    if not mask.any():
        return 0.0
    distance, nearest = scipy.ndimage.distance_transform_edt(~mask, return_indices=True)
    error = np.abs(saliency - mask)
    kernel = np.exp(-((np.indices((7, 7)) - 3) ** 2).sum(0) / 50)
    blurred = scipy.ndimage.correlate(error[tuple(nearest)], kernel / kernel.sum(), mode="constant")
    hits = (1 - np.minimum(error, blurred))[mask].sum()
    alarms = (error * (2 - 0.5 ** (distance / 5)))[~mask].sum()
    precision, recall = ratio(hits, hits + alarms), hits / mask.sum()
    return ratio(2 * precision * recall, precision + recall)


def auc(saliency, mask):
    positives, negatives = mask.sum(), (~mask).sum()
    if not positives * negatives:
        return 0.5
    ranks = scipy.stats.rankdata(saliency).reshape(mask.shape)
    return (ranks[mask].sum() - positives * (positives + 1) / 2) / (positives * negatives)


def scores(levels, mask):
    saliency = levels / 255
    if np.ptp(saliency):
        saliency = (saliency - saliency.min()) / np.ptp(saliency)
    marks = [(saliency * 255).astype(int) >= threshold for threshold in range(256)]
    f, e = (
        [f_measure(marked, mask)[0] for marked in marks],
        [e_measure(marked, mask) for marked in marks],
    )
    adaptive = (saliency >= min(2 * saliency.mean(), 1)) & (saliency.any() or mask.any())
    return {
        "mae": np.abs(saliency - mask).mean(),
        "s_measure": s_measure(saliency, mask),
        "max_f": max(f),
        "mean_f": np.mean(f),
        "weighted_f": weighted_f(saliency, mask),
        "max_e": max(e),
        "mean_e": np.mean(e),
        "adaptive_e": e_measure(adaptive, mask),
        "auc": auc(saliency, mask),
        **dict(
            zip(
                ("adaptive_f", "adaptive_precision", "adaptive_recall"),
                f_measure(adaptive, mask),
                strict=True,
            )
        ),
    }
