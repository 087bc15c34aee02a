"""`rgbd-jax audit`."""

from pathlib import Path

import rgbd_jax
from rgbd_jax.cli.options import NearOption, UntaggedOption
from rgbd_jax.errors import refuse


def command(
    data: list[str],
    /,
    *,
    out: Path = Path("runs/audit"),
    near: NearOption = None,
    untagged: UntaggedOption = None,
) -> None:
    """Check datasets: counts, splits, orphans, encodings, holes, polarity and duplicates.

    Args:
        data: Folders, zip archives or built datasets. Duplicates are sought across all of them.
        out: The folder for audit.json and contact_sheet.png.
    """
    found = rgbd_jax.audit(data, out=out, near=near, untagged=untagged)
    refuse(problem for split in found["splits"] for problem in split["problems"])
