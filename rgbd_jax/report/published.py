"""The scores that the two papers print for their own methods. None was measured by us."""

from rgbd_jax.data.benchmarks import Variant

NOTE = (
    "Rows marked (published) are quoted from the papers, not measured here. The 2020 paper tested "
    "on what a random draw of 1,500 training images left over, not on this split."
)

# Table I of the BPGNet paper.
_BPGNET_COLUMNS = ("max_f", "max_e", "s_measure", "mae")
_BPGNET = {
    "nju2k": (
        (0.921, 0.951, 0.917, 0.036),
        (0.916, 0.947, 0.915, 0.038),
        (0.926, 0.953, 0.923, 0.034),
    ),
    "nlpr": (
        (0.907, 0.955, 0.921, 0.026),
        (0.901, 0.950, 0.918, 0.027),
        (0.914, 0.959, 0.927, 0.024),
    ),
    "dut_rgbd": (
        (0.936, 0.956, 0.927, 0.031),
        (0.920, 0.946, 0.918, 0.036),
        (0.938, 0.958, 0.930, 0.031),
    ),
    "stere": (
        (0.897, 0.939, 0.900, 0.043),
        (0.902, 0.941, 0.903, 0.042),
        (0.904, 0.944, 0.907, 0.040),
    ),
    "lfsd": (
        (0.861, 0.903, 0.865, 0.068),
        (0.875, 0.908, 0.871, 0.065),
        (0.875, 0.908, 0.874, 0.066),
    ),
    "rgbd135": (
        (0.934, 0.969, 0.935, 0.019),
        (0.918, 0.960, 0.925, 0.022),
        (0.932, 0.973, 0.937, 0.020),
    ),
}
# Table III of the 2020 paper, and S from its Table I.
_TWOPHASE_COLUMNS = ("max_f", "auc", "mae", "s_measure")
_TWOPHASE = {
    "lfsd": (0.895, 0.984, 0.057, 0.887),
    "rgbd135": (0.905, 0.992, 0.032, 0.900),
    "nlpr": (0.880, 0.990, 0.038, 0.881),
    "nju2k": (0.891, 0.985, 0.050, 0.888),
}


def published_rows(variant: Variant) -> dict[str, dict[str, float]]:
    """Returns the papers' scores on a benchmark, but only for its usual test split."""
    if not variant.usual or variant.split != "test":
        return {}
    benchmark = str(variant.benchmark)
    rows = {
        f"{name} (published)": dict(zip(_BPGNET_COLUMNS, values, strict=True))
        for name, values in zip(
            ("RGDNet", "DGRNet", "BPGNet"), _BPGNET.get(benchmark, ()), strict=False
        )
    }
    if benchmark in _TWOPHASE:
        rows["Two-phase 2020 (published)"] = dict(
            zip(_TWOPHASE_COLUMNS, _TWOPHASE[benchmark], strict=True)
        )
    return rows
