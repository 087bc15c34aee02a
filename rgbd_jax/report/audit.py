"""An audit as text, as a contact sheet and as files."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8

from rgbd_jax._util.storage import read_json, replacing, replacing_all, write_json
from rgbd_jax.data.audit.findings import FORMAT_VERSION
from rgbd_jax.data.audit.surveys import Survey
from rgbd_jax.errors import InputError, NewerFormatError
from rgbd_jax.images.pixels import encode_png
from rgbd_jax.report.sheets import scene_pictures, sheet

RECORD = "audit.json"
SHEET = "contact_sheet.png"
# Version 1 kept no hash of its sheet. That was a PNG file 1,176 pixels wide, which starts so.
_FIRST_SHEET = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + (1176).to_bytes(4)
_GROUPS_LISTED = 10
_NAMED = 3
_SCENES_PER_SOURCE = 4
_SCENES_PER_ROW = 2
_COPIES_SHOWN = 6
_SOURCES_SHOWN = 24


def audit_text(findings: Mapping[str, Any], surveys: Sequence[Survey]) -> str:
    """Returns a paragraph for each split, and one for the duplicates."""
    lines = []
    for split, survey in zip(findings["splits"], surveys, strict=True):
        lines.append(f"{split['name']}: {split['count']} scenes, {split['variant']}")
        lines += [f"  {line}" for line in _split_lines(split, survey)]
    places: dict[tuple[str, ...], list[Mapping[str, list[str]]]] = {}
    for group in findings["duplicates"]:
        places.setdefault(tuple(group), []).append(group)
    for names, groups in places.items():
        where = f"{'across' if len(names) > 1 else 'within'} {' and '.join(names)}"
        photos = sum(len(files) for group in groups for files in group.values())
        lines.append(f"Duplicates {where}: {photos} photos in {len(groups)} group(s)")
        lines += [f"  {_group_line(group)}" for group in groups[:_GROUPS_LISTED]]
    return "\n".join(lines if findings["duplicates"] else [*lines, "No duplicates."])


def _group_line(group: Mapping[str, Sequence[str]]) -> str:
    shown = [name for files in group.values() for name in files[:_NAMED]]
    more = sum(map(len, group.values())) - len(shown)
    return " = ".join(shown) + (f" and {more} more" if more else "")


def _split_lines(split: Mapping[str, Any], survey: Survey) -> Iterator[str]:
    yield f"orphans and bad files: {len(split['problems'])}"
    for role, counts in split["encodings"].items():
        yield f"{role} encodings: " + ", ".join(f"{name} ({n})" for name, n in counts.items())
    yield from (f"no {role} files" for role in ("depth", "mask") if role not in split["encodings"])
    for role, names in split["size_mismatches"].items():
        yield f"{role} size differs from the photo's: {_count(names)}"
    if "mask" in split["encodings"]:
        yield f"empty masks: {_count(split['empty_masks'])}; full: {_count(split['full_masks'])}"
    if holes := split["hole_share"]:
        yield f"depth holes: {holes['mean']:.1%} of pixels on average, {holes['max']:.1%} at most"
    if "mask" not in split["encodings"] and holes:
        yield "polarity: cannot be measured without masks"
        return
    yield from (f"polarity of {source}" for source in survey.polarities)
    if {"dark", "bright"} <= {source.near for source in survey.polarities}:
        yield "this folder merges sources of opposite polarity; training turns each by its own"


def _count(names: Sequence[str]) -> str:
    more = ", ..." if len(names) > _NAMED else ""
    return f"{len(names)} ({', '.join(names[:_NAMED])}{more})" if names else "0"


def contact_sheet(
    surveys: Sequence[Survey], findings: Mapping[str, Any]
) -> UInt8[np.ndarray, "h w 3"]:
    """Shows scenes from every source with depth as training would see it, and some duplicates."""
    groups = []
    for survey in surveys:
        samples = survey.split.samples
        for indices in [source.indices for source in survey.polarities] or [range(len(samples))]:
            spread = indices[:: max(len(indices) // _SCENES_PER_SOURCE, 1)][:_SCENES_PER_SOURCE]
            groups.append((survey.split.name, [samples[index] for index in spread]))
    by_file = {sample.files[0]: sample for survey in surveys for sample in survey.split.samples}
    across_first = sorted(findings["duplicates"], key=len, reverse=True)
    copies = [
        [name for files in g.values() for name in files] for g in across_first[:_COPIES_SHOWN]
    ]
    shown = groups[:_SOURCES_SHOWN] + [
        ("Duplicates", [by_file[names[0]], by_file[names[-1]]]) for names in copies
    ]
    rows = (
        (
            f"{title}: " + ", ".join(f"{s.name} (near is {s.near or 'unknown'})" for s in row),
            [picture for s in row for picture in scene_pictures(s.read(), s.near)],
        )
        for title, samples in shown
        for start in range(0, len(samples), _SCENES_PER_ROW)
        for row in [samples[start : start + _SCENES_PER_ROW]]
    )
    return sheet(
        ["photo", "depth, near shown bright where it is known", "mask"] * _SCENES_PER_ROW, rows
    )


def check_replaceable(out: Path) -> None:
    """Raises InputError if an audit in `out` would replace anything but an earlier audit."""
    if out.exists() and not out.is_dir():
        raise InputError(f"--out takes a folder, and {out} is a file. Choose another --out.")
    record, picture = out / RECORD, out / SHEET
    has_picture, earlier = picture.exists(), {}
    if record.exists():
        try:
            earlier = read_json(record, FORMAT_VERSION, "splits", "duplicates")
        except NewerFormatError:
            raise
        except (InputError, IsADirectoryError) as error:
            raise _foreign(record) from error
    if has_picture and not (picture.is_file() and _is_sheet_of(earlier, picture.read_bytes())):
        raise _foreign(picture)


def _is_sheet_of(earlier: Mapping[str, Any], png: bytes) -> bool:
    if earlier.get("format_version") == 1:
        return png.startswith(_FIRST_SHEET)
    return earlier.get("contact_sheet_sha256") == hashlib.sha256(png).hexdigest()


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} is not an earlier audit's, or was edited since. Choose another --out, or move it "
        "away."
    )


def write_audit(out: Path, surveys: Sequence[Survey], findings: Mapping[str, Any]) -> None:
    """Writes the findings and the contact sheet, both or neither."""
    png = encode_png(contact_sheet(surveys, findings))
    with replacing_all(out) as partial:
        check_replaceable(out)
        digest = hashlib.sha256(png).hexdigest()
        write_json(partial / RECORD, {**findings, "contact_sheet_sha256": digest})
        with replacing(partial / SHEET) as hidden:
            hidden.write_bytes(png)
