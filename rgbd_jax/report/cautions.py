"""The reasons why a table's scores may mislead, each as a sentence and as facts."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from rgbd_jax.data.benchmarks import BENCHMARKS
from rgbd_jax.evaluation.scoring import Comparison

_NATIVE_SIDES = {"nlpr": [480, 640]}
_NET_STRIDE = 32  # The sides that nets are fed at, such as 224, 256 and 352, are multiples of it.


@dataclasses.dataclass(frozen=True)
class Caution:
    """One reason. Without a `method`, it concerns every row."""

    kind: str
    text: str
    facts: dict[str, Any]
    method: str | None = None


def cautions(comparison: Comparison) -> list[Caution]:
    """Returns all that a reader of one set's scores must know."""
    finders = (_about_masks, _about_sizes, _about_methods, _about_training)
    return [caution for find in finders for caution in find(comparison)]


def _on_images(kind: str, names: Sequence[str], text: str, method: str | None = None) -> Caution:
    """Fills in the `count` of the images and an `example` of them."""
    text = text.format(count=len(names), example=f"such as '{names[0]}'")
    return Caution(kind, f"{method}: {text}" if method else text, {"images": list(names)}, method)


def _about_masks(comparison: Comparison) -> Iterator[Caution]:
    if empty := [mask.name for mask in comparison.mask_facts if mask.empty]:
        yield _on_images(
            "empty_masks",
            empty,
            "{count} mask(s) are empty, {example}. Each counts as 0 in every F, precision and "
            "recall, even for a blank map, and is left out of AUC. MAE, S and E count how blank "
            "its map is after stretching.",
        )
    if predicted := [mask.name for mask in comparison.mask_facts if mask.predicted]:
        yield _on_images(
            "predicted_masks",
            predicted,
            "{count} mask(s) are our own predictions, {example}: `predict` wrote them. Their "
            "scores show agreement with a model, not accuracy.",
        )


def _about_sizes(comparison: Comparison) -> Iterator[Caution]:
    masks, benchmark = comparison.mask_facts, comparison.variant.benchmark
    native = _NATIVE_SIDES.get(str(benchmark))
    (width, height), *other_sizes = {mask.size for mask in masks}
    if names := [mask.name for mask in masks if mask.unlike_photo]:
        cause = "{count} mask(s) are not the size of their photos, {example}."
    elif benchmark and not other_sizes and width == height and not width % _NET_STRIDE:
        names = [mask.name for mask in masks]
        cause = (
            f"Every mask is {width}x{height}, the size of a net's input, so they were probably "
            f"resized from {BENCHMARKS[benchmark].title}'s native size."
        )
    elif native and (names := [mask.name for mask in masks if sorted(mask.size) != native]):
        cause = f"{{count}} mask(s) are not at the native {native[1]}x{native[0]}, {{example}}."
    else:
        return
    effect = "Scores are taken at the masks' size, and differ from those at the native size."
    yield _on_images("mask_size", names, f"{cause} {effect}")


def _about_methods(comparison: Comparison) -> Iterator[Caution]:
    for method, result in comparison.results.items():
        if result.same_as_masks:
            yield _on_images(
                "maps_are_masks",
                result.same_as_masks,
                "{count} map(s) are the masks themselves, pixel for pixel, {example}. Check that "
                "the maps are a method's and the masks are the true ones.",
                method,
            )
        if result.overlap:
            yield _on_images(
                "training_overlap",
                result.overlap,
                "{count} of these images overlap its training data, {example}, so its scores are "
                "too high.",
                method,
            )


def _about_training(comparison: Comparison) -> Iterator[Caution]:
    known = {name: data for name, data in comparison.training.items() if data}
    if unknown := [name for name in comparison.training if name not in known]:
        yield Caution(
            "training_data_unknown",
            f"Nothing records what {', '.join(unknown)} was trained on, so an overlap with these "
            "images would go unseen. Give the run's folder, or export it again.",
            {"methods": unknown},
        )
    if len({data.photos_fingerprint for data in known.values()}) > 1:
        counts = ", ".join(f"{name} {len(data.hashes)}" for name, data in known.items())
        difference = f"their photos differ (distinct photos: {counts})"
    elif len({data.fingerprint for data in known.values()} - {None}) > 1:
        difference = "the same photos, with other masks, depth, polarity, names or order"
    else:
        return
    facts = {
        name: {
            "photos": len(data.hashes),
            "photos_fingerprint": data.photos_fingerprint,
            "fingerprint": data.fingerprint,
        }
        for name, data in known.items()
    }
    yield Caution(
        "training_data_differs",
        f"These runs had different training data: {difference}. A gap between their scores may "
        "come from the data.",
        {"training_data": facts},
    )
