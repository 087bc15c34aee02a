"""Maps and masks made by arithmetic alone, so that stored scores stay valid."""

import numpy as np


def case(seed):
    random = np.random.RandomState(seed)  # This generator's stream never changes.
    height, width = random.randint(30, 90, 2)
    rows, columns = np.indices((height, width))

    def blob():
        row, column, radius = (
            random.uniform(0.1, 0.9) * height,
            random.uniform(0.1, 0.9) * width,
            random.uniform(5, 20),
        )
        return radius - np.hypot(rows - row, (columns - column) * random.uniform(0.6, 1.5))

    field = np.maximum(blob(), blob())
    soft = np.maximum(field + random.normal(0, 2, field.shape), blob() - 6) / random.uniform(2, 12)
    low, high = [(0, 255), (20, 200), (0, 77)][seed % 3]
    saliency = low + (high - low) * np.clip(soft + 0.5, 0, 1)
    return saliency.astype(np.uint8), np.clip(field * 100 + 128, 0, 255).astype(np.uint8)
