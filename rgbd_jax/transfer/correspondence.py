"""From pixel matches to matches between superpixels and between boxes (Eqs. 1-5)."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.optimize import linear_sum_assignment

from rgbd_jax._util.compiling import compiled
from rgbd_jax.transfer.flow import Flow


def superpixel_similarity(
    flow: Flow,
    labels: Int[np.ndarray, "rows columns"],
    other_labels: Int[np.ndarray, "other_rows other_columns"],
) -> Float[np.ndarray, "n other_n"]:
    """Eq. 1: of the pixel matches that start in i or end in j, the share that do both.

    The flow and the two label maps cover the same frames, each at any resolution. A match beyond
    the border ends at the border, so that every superpixel is similar to some other.
    """
    return _similarity(
        flow.astype(np.int32), labels.astype(np.int32), other_labels.astype(np.int32)
    )


def best_matches(similarity: Float[np.ndarray, "n other_n"]) -> Int[np.ndarray, " n"]:
    """Eqs. 2 and 4: each row's most similar column; the first of equals, and -1 if all are 0."""
    return np.where(similarity.max(axis=1) > 0, similarity.argmax(axis=1), -1)


def box_similarity(
    matches: Int[np.ndarray, " n"],
    members: Bool[np.ndarray, "m n"],
    other_members: Bool[np.ndarray, "other_m other_n"],
) -> Float[np.ndarray, "m other_m"]:
    """Eq. 3: of the superpixel matches that start in box i or end in box j, the share that do both.

    `members` says which superpixels are in which box. Where there is no such match, the share is 0.
    """
    starts, ends = members[:, None], other_members[:, matches] & (matches >= 0)
    return (starts & ends).sum(axis=-1) / np.maximum((starts | ends).sum(axis=-1), 1)


def realign(
    similarity: Float[np.ndarray, "n other_n"],
) -> tuple[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"]]:
    """Eq. 5: pairs the superpixels of two boxes one to one, and returns the rows and the columns.

    The paper prints a minimum; a similarity is to be maximised. A pair of similarity 0 adds
    nothing to the sum and is an arbitrary choice among many, so it is left out, like the larger
    box's spare superpixels that the paper pairs with dummy nodes.
    """
    rows, columns = linear_sum_assignment(similarity, maximize=True)
    similar = similarity[rows, columns] > 0
    return rows[similar], columns[similar]


@compiled()
def _similarity(
    flow: Flow,
    labels: Int[np.ndarray, "rows columns"],
    other_labels: Int[np.ndarray, "other_rows other_columns"],
) -> Float[np.ndarray, "n other_n"]:
    shared = np.zeros((labels.max() + 1, other_labels.max() + 1), np.float32)
    starting, ending = np.zeros(shared.shape[0], np.float32), np.zeros(shared.shape[1], np.float32)
    (height, width), (other_height, other_width) = labels.shape, other_labels.shape
    row_step, column_step = flow.shape[0] / height, flow.shape[1] / width
    row_scale, column_scale = other_height / flow.shape[0], other_width / flow.shape[1]
    for row in range(height):
        for column in range(width):
            down, across = (row + 0.5) * row_step, (column + 0.5) * column_step
            move = flow[int(down), int(across)]
            other_row = min(max(int((down + move[0]) * row_scale), 0), other_height - 1)
            other_column = min(max(int((across + move[1]) * column_scale), 0), other_width - 1)
            one, other = labels[row, column], other_labels[other_row, other_column]
            shared[one, other] += 1
            starting[one] += 1
            ending[other] += 1
    for one in range(len(starting)):
        for other in range(len(ending)):
            if shared[one, other] > 0:
                shared[one, other] /= starting[one] + ending[other] - shared[one, other]
    return shared
