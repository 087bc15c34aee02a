"""The options that several commands share."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from rgbd_jax.errors import refuse
from rgbd_jax.training.config import TrainingConfig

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
ModelOption = Annotated[
    str | None,
    Parameter(
        help="For weights of a model that is neither built in nor installed: FILE.py:NAME or "
        "package.module:NAME."
    ),
]
ConfigOption = Annotated[
    Path | None,
    Parameter(
        help="A TOML file of options, such as a run's config.toml. Other options win over it."
    ),
]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fields:
    """Values for a model's fields. All but the first are short for one use of it.

    Attributes:
        set: FIELD=VALUE, for any field of the model's module.
        gca: Use Global Context Awareness.
        afe: Use Auxiliary Feature Extraction.
        cfe: Use Cross-modality Feature Enhancement.
        fusion: How BPGNet joins its halves.
        width: Channels in the decoders; the whole net scales with it. ImageNet weights fit 64.
        sources: For idsf and twophase, the maps whose contrast IDSF fuses.
        coarse_saliency: Give MNSSF the transferred saliency cS.
        windows: Whether MNSSF cuts its windows from one shared feature map, or runs VGG-16 on each
            as the paper says, which is a hundred times as slow.
        retrieval: How Depth+ finds its exemplars.
    """

    set: list[str] | None = None
    gca: bool | None = None
    afe: bool | None = None
    cfe: bool | None = None
    fusion: Literal["add", "multiply", "weight", "fpm"] | None = None
    width: int | None = None
    sources: list[Literal["depth", "depth-plus", "depth-minus", "cs"]] | None = None
    coarse_saliency: bool | None = None
    windows: Literal["shared", "literal"] | None = None
    retrieval: Literal["gist", "random"] | None = None

    def given(self) -> dict[str, Any]:
        """Returns the values by the name of their field."""
        pairs = [text.partition("=") for text in self.set or ()]
        refuse(f"--set takes FIELD=VALUE; got '{name}'." for name, sign, _ in pairs if not sign)
        short = [(k, v) for k, v in vars(self).items() if k != "set" and v is not None]
        values = short + [(name.replace("-", "_"), value) for name, _, value in pairs]
        names = [name for name, _ in values]
        refuse(f"'{name}' is set twice. Set it once." for name in names if names.count(name) > 1)
        return dict(values)


FieldOptions = Annotated[Fields, Parameter(name="*", group=Group("The model's fields"))]
TrainingOptions = Annotated[TrainingConfig, Parameter(name="*")]
NO_FIELDS, NO_OPTIONS = Fields(), TrainingConfig()
