"""Which files an evaluation may replace: only those that an earlier one wrote."""

import hashlib
import logging
import os
import re
from pathlib import Path

from rgbd_jax._util.guards import check_output, check_writable
from rgbd_jax._util.runs import Run
from rgbd_jax._util.storage import read_json, write_json
from rgbd_jax.errors import InputError, refuse, worded
from rgbd_jax.report.results import is_results_file

log = logging.getLogger(__name__)

MANIFEST_VERSION = 1
_MANIFEST = ".report.json"
_RESULTS = "results.json"
_OTHERS = re.compile(
    r"results\.(csv|md|tex)|per_image\.csv|curves_(pr|f|e|roc)\.(png|pdf)"
    r"|(comparison|worst_cases)\.png"
)


def check_json_file(path: Path, report: Path | None) -> Path:
    """Returns where to write `--json`, or raises InputError. `report` is `--out`, if given."""
    target = check_output(path, "--json", "a results file of ours", is_results_file)
    real = target.resolve()
    if report and real in (report.resolve(), *report.resolve().parents):
        raise InputError(f"{path} is needed as a folder for --out. Choose another --json.")
    if report and real.parent == report.resolve():
        if _OTHERS.fullmatch(real.name):
            raise InputError(f"{path} is a file that --out writes. Choose another --json.")
    elif real.name == _RESULTS and real.exists() and (stale := _others_in(real.parent)):
        log.warning(
            worded(
                f"{path} is replaced, but not the earlier {', '.join(p.name for p in stale)} "
                "beside it. Use --out to renew a whole report."
            )
        )
    return target


def check_report_folder(folder: Path) -> None:
    """Raises InputError if a report there would fail, or replace what is not an earlier report."""
    if Run(folder).record.exists():
        raise InputError(f"{folder} is a run, with results of its own. Choose another --out.")
    check_writable(folder, folder, "--out")
    results, others = folder / _RESULTS, _others_in(folder)
    has_results = results.is_file() and is_results_file(results)
    if (folder / _MANIFEST).exists():
        digests = read_json(folder / _MANIFEST, MANIFEST_VERSION, "sha256")["sha256"]
        ours = [path for path in others if path.is_file() and _digest(path) in digests]
    elif has_results and folder / "per_image.csv" in others:  # Release 0.1.0 kept no manifest.
        ours = [path for path in others if path.is_file()]
    else:
        ours = []
    foreign = [results] if os.path.lexists(results) and not has_results else []
    refuse(
        f"{path} is not part of a report of ours, or was edited since, so it is not replaced. "
        "Choose another --out, or move it away."
        for path in [*foreign, *others]
        if path not in ours
    )


def write_manifest(staged: Path, folder: Path) -> None:
    """Adds to a staged report the digests by which its files will be known in `folder`.

    The files that it replaces are listed too, since a killed command may leave some of them.
    """
    check_report_folder(folder)  # It may have changed during the scoring.
    digests = sorted({_digest(path) for path in [*_others_in(staged), *_others_in(folder)]})
    write_json(staged / _MANIFEST, {"format_version": MANIFEST_VERSION, "sha256": digests})


def _others_in(folder: Path) -> list[Path]:
    """Returns whatever has the name of a report's file, but for its JSON."""
    return sorted(path for path in folder.glob("*") if _OTHERS.fullmatch(path.name))


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
