"""What is in a dataset, and what in it would make scores wrong."""

import collections
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rgbd_jax.data.surveys import Facts, Survey

FORMAT_VERSION = 1


def audit(surveys: Sequence[Survey]) -> dict[str, Any]:
    """Returns the findings as JSON values: a description of each split, and the duplicates."""
    duplicates = [
        {
            "splits": [first.split.name, second.split.name],
            "files": [[one.files[0], other.files[0]] for one, other in pairs],
        }
        for first, second in itertools.combinations_with_replacement(surveys, 2)
        if (pairs := first.copies_in(second))
    ]
    splits = [_describe(survey) for survey in surveys]
    return {"format_version": FORMAT_VERSION, "splits": splits, "duplicates": duplicates}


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
