"""The supported architectures, and the ways to name one."""

from pathlib import Path
from typing import Any

from rgbd_jax.backbones.base import Backbone
from rgbd_jax.backbones.dinov2 import DINOv2Backbone
from rgbd_jax.backbones.resnet import ResNet18, ResNet50
from rgbd_jax.backbones.vgg import VGG16Backbone
from rgbd_jax.errors import InputError
from rgbd_jax.weights.backbones import locate
from rgbd_jax.weights.files import open_tensors

ARCHITECTURES: dict[str, type[Backbone]] = {
    "vgg16": VGG16Backbone,
    "resnet18": ResNet18,
    "resnet50": ResNet50,
    "dinov2": DINOv2Backbone,
}


def _names() -> dict[str, str]:
    """Maps each architecture's key, and the name of its default weights, to that key."""
    return {name: key for key, kind in ARCHITECTURES.items() for name in (key, kind.repository)}


def _supported() -> str:
    listed = ", ".join(f"{key} ({kind.repository})" for key, kind in ARCHITECTURES.items())
    return f"The supported backbones are {listed}."


def backbone_class(architecture: str) -> type[Backbone]:
    """Looks up an architecture.

    Args:
        architecture: A key of `ARCHITECTURES`, or the Hugging Face name of its default weights.

    Returns:
        The architecture's module class.
    """
    if architecture not in (names := _names()):
        raise InputError(
            f"{architecture!r} is not the name of an architecture. {_supported()} To use other "
            "weights, name their architecture here and pass them to backbones.load."
        )
    return ARCHITECTURES[names[architecture]]


def create(architecture: str, **fields: Any) -> Backbone:
    """Creates a backbone. Its `init` gives random variables, which `load` replaces.

    Args:
        architecture: A key of `ARCHITECTURES`, or the Hugging Face name of its default weights.
        **fields: The module's fields, such as `name`.

    Returns:
        The Linen module.
    """
    return backbone_class(architecture)(**fields)


def repository(architecture: str) -> str:
    """Names an architecture's default weights.

    Args:
        architecture: A key of `ARCHITECTURES`.

    Returns:
        Their Hugging Face name.
    """
    return backbone_class(architecture).repository


def architecture_of(source: str | Path) -> str:
    """Tells which architecture some pretrained weights are for.

    Args:
        source: A key of `ARCHITECTURES`, a Hugging Face name, or a safetensors file or its folder.
            A Hugging Face name other than the defaults is downloaded, to look at its tensors.

    Returns:
        A key of `ARCHITECTURES`.

    Raises:
        InputError: If the source cannot be read or holds another architecture.
    """
    if (source := str(source)) in (names := _names()):
        return names[source]
    try:
        with open_tensors(locate(source)) as tensors:
            stored = set(tensors.keys())
    except InputError as error:
        raise InputError(f"{error} {_supported()}") from error
    for key, kind in ARCHITECTURES.items():
        if kind.matches_tensors(stored):
            return key
    raise InputError(
        f"The tensors in {source} are not those of a supported backbone. {_supported()} Use one "
        "of those, or other weights in the same layout."
    )
