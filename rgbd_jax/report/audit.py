"""An audit as text and as a contact sheet."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import UInt8

from rgbd_jax.data.surveys import Survey
from rgbd_jax.report.sheets import scene_pictures, sheet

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
    for entry in findings["duplicates"]:
        first, second = entry["splits"]
        where = f"within {first}" if first == second else f"across {first} and {second}"
        lines.append(f"Duplicates {where}: {len(entry['files'])} pair(s)")
        lines += [f"  {one} = {other}" for one, other in entry["files"][:10]]
    return "\n".join(lines if findings["duplicates"] else [*lines, "No duplicates."])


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
    copies = itertools.chain.from_iterable(entry["files"] for entry in findings["duplicates"])
    shown = groups[:_SOURCES_SHOWN] + [
        ("Duplicates", [by_file[name] for name in pair])
        for pair in itertools.islice(copies, _COPIES_SHOWN)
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
