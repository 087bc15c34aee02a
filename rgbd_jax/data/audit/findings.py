"""The findings of an audit: what a dataset holds, and which faults would distort its scores."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from rgbd_jax.data.audit.surveys import Facts, Survey
from rgbd_jax.images.copies import group_copies

FORMAT_VERSION = 2


def audit(surveys: Sequence[Survey]) -> dict[str, Any]:
    """Returns the findings as JSON values: a description of each split, and the duplicates."""
    splits = [_describe(survey) for survey in surveys]
    return {"format_version": FORMAT_VERSION, "splits": splits, "duplicates": _duplicates(surveys)}


def _duplicates(surveys: Sequence[Survey]) -> list[dict[str, list[str]]]:
    """Returns each group of copies as its photos' files by the name of their split."""
    scenes = [(survey.split.name, facts) for survey in surveys for facts in survey.facts]
    groups = []
    for indices in group_copies(np.array([facts.signature for _, facts in scenes])):
        files: dict[str, list[str]] = {}
        for split, facts in (scenes[index] for index in indices):
            files.setdefault(split, []).append(facts.sample.files[0])
        groups.append(files)
    return groups


def size_mismatches(facts: Facts) -> list[str]:
    """Returns the roles whose files have another size than the photo."""
    return [role for role, shape in facts.shapes.items() if shape != facts.shapes["photo"]]


def _describe(survey: Survey) -> dict[str, Any]:
    split, facts = survey.split, survey.facts
    holes = [item.hole_share for item in facts if item.hole_share is not None]
    return {
        "name": split.name,
        "count": len(facts),
        "variant": split.variant().description,
        "fingerprint": survey.fingerprint,
        "problems": list(split.problems),
        "encodings": {
            role: dict(collections.Counter(item.encodings.get(role, "built") for item in facts))
            for role in split.roles
        },
        "size_mismatches": {
            role: [item.sample.name for item in facts if role in size_mismatches(item)]
            for role in split.roles[1:]
        },
        "empty_masks": [item.sample.name for item in facts if item.mask_share == 0],
        "full_masks": [item.sample.name for item in facts if item.mask_share == 1],
        "hole_share": {"mean": float(np.mean(holes)), "max": max(holes)} if holes else None,
        "polarity": [
            {"source": p.source, "near": p.near, "bright": p.bright, "dark": p.dark}
            for p in survey.polarities
        ],
    }
