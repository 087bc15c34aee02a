"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from rgbd_jax.training.config import Settings

if TYPE_CHECKING:
    from rgbd_jax.data.samples import Split

NearOption = Annotated[
    Literal["dark", "bright"] | None,
    Parameter(
        help="Whether near things are dark (low values, as from a depth camera) or bright in the "
        "depth files. Where there are masks, it is measured unless given."
    ),
]
UntaggedOption = Annotated[
    Literal["stored", "upright"] | None,
    Parameter(
        help="For photos with an EXIF orientation whose depth or mask has none: whether those "
        "match the stored pixels or the upright photo."
    ),
]
BackboneOption = Annotated[
    Path | None,
    Parameter(
        help="For bpgnet-lite offline: a local copy of facebook/dinov2-small's model.safetensors."
    ),
]
Flag = Annotated[bool, Parameter(negative=())]
SettingsOptions = Annotated[Settings, Parameter(name="*")]
DEFAULT_SETTINGS = Settings()


def open_data(
    data: list[str] | None, test: list[str] | None, untagged: UntaggedOption, settings: Settings
) -> "tuple[list[Split], list[Split], bool]":
    """Returns what the options say to train on and to score, and whether that is the demo."""
    from rgbd_jax.data.sources import choose_data

    training, testing, demo = choose_data(
        data or [],
        test or [],
        untagged,
        depth_plus=settings.depth_plus,
        sample=settings.sample,
        seed=settings.seed,
    )
    if demo and not settings.sample:
        from rgbd_jax.training.plan import demo_scenes

        training, testing[:1] = demo_scenes(settings, training), demo_scenes(settings, testing[:1])
    return training, testing, demo
