"""`rgbd-jax audit`."""

import logging
from pathlib import Path

from rgbd_jax.cli.options import NearOption, UntaggedOption
from rgbd_jax.errors import refuse

log = logging.getLogger(__name__)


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
    from rgbd_jax.data.audit.findings import audit
    from rgbd_jax.data.audit.surveys import survey
    from rgbd_jax.data.discovery.names import with_distinct_names
    from rgbd_jax.data.sources import open_splits
    from rgbd_jax.report.audit import RECORD, SHEET, audit_text, check_replaceable, write_audit

    check_replaceable(out)
    splits = [split for source in dict.fromkeys(data) for split in open_splits(source, untagged)]
    surveys = [survey(split, near) for split in with_distinct_names(splits)]
    findings = audit(surveys)
    log.info(audit_text(findings, surveys))
    write_audit(out, surveys, findings)
    log.info(f"Wrote {out / RECORD} and {out / SHEET}")
    refuse(problem for found in surveys for problem in found.split.problems)
