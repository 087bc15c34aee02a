"""`rgbd_jax.audit`."""

import logging
from typing import Any

from rgbd_jax.api.arguments import PathLike, Paths, as_path, as_paths
from rgbd_jax.data.audit import findings
from rgbd_jax.data.audit.surveys import survey
from rgbd_jax.data.discovery.names import with_distinct_names
from rgbd_jax.data.sources import open_splits
from rgbd_jax.images.depth import Near, as_near
from rgbd_jax.images.frames import Untagged
from rgbd_jax.report.audit import RECORD, SHEET, audit_text, check_replaceable, write_audit

log = logging.getLogger(__name__)


def audit(
    data: Paths,
    *,
    out: PathLike | None = None,
    near: Near | None = None,
    untagged: Untagged | None = None,
) -> dict[str, Any]:
    """Checks datasets: counts, splits, orphans, encodings, holes, polarity and duplicates.

    Args:
        data: Folders, zip archives or built datasets. Duplicates are sought across all of them.
        out: A folder for `audit.json` and `contact_sheet.png`.
        near: Which way the files' depth runs. By default it is measured from the masks.
        untagged: How depth and masks line up with photos that have an EXIF orientation.

    Returns:
        What `audit.json` holds. Each entry of `splits` lists its bad files under `problems`.
    """
    folder = as_path(out) if out else None
    if folder:
        check_replaceable(folder)
    splits = [s for source in dict.fromkeys(as_paths(data)) for s in open_splits(source, untagged)]
    surveys = [survey(split, as_near(near)) for split in with_distinct_names(splits)]
    found = findings.audit(surveys)
    log.info(audit_text(found, surveys))
    if folder:
        write_audit(folder, surveys, found)
        log.info(f"Wrote {folder / RECORD} and {folder / SHEET}")
    return found
