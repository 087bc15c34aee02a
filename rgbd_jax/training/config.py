"""Everything that defines a run. Never imports JAX, so that `--help` is quick."""

import dataclasses
import math
from typing import Literal

from rgbd_jax.errors import refuse


def option(name: str) -> str:
    """Returns a setting's name as it is typed."""
    return f"--{name.replace('_', '-')}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """How to train. A run resumes only with the settings that it was started with.

    Attributes:
        model: bpgnet, its halves rgdnet and dgrnet, bpgnet-lite, twophase, or its first net idsf.
        recipe: paper (SGD, as published), fast (AdamW, short) or tune (bpgnet-lite from the shipped
            weights). Default: paper, or tune for bpgnet-lite, but fast in the demo.
        size: Pixels per side. Default: 224, or 364 for bpgnet-lite, but smaller in the demo.
        batch: Scenes per step, over all devices. Default: 4, or more for bpgnet-lite.
        steps: Steps in all, shared among the stages in proportion. Default: the recipe's epochs.
        learning_rate: Replaces the recipe's base rate.
        seed: Sets the initial weights, the order of the scenes and their flips.
        precision: Of the activations. Weights and the optimiser are always float32. Default:
            float32 on a CPU, and bfloat16 on a device that is faster in it.
        backbone: A Hugging Face name, a safetensors file, or `random` for no pretraining.
            Default: timm/vgg16.tv_in1k, or facebook/dinov2-small for bpgnet-lite.
        init: A run or a weights file of the same model to start from.
        gca: Use Global Context Awareness.
        afe: Use Auxiliary Feature Extraction.
        cfe: Use Cross-modality Feature Enhancement.
        fusion: How BPGNet joins its halves.
        width: Channels in the decoders; the whole net scales with it. ImageNet weights fit 64.
        depth_plus: Train and predict on Depth+ in place of sensor depth.
        sources: For idsf and twophase, the maps whose contrast IDSF fuses.
        coarse_saliency: Give MNSSF the transferred saliency cS.
        windows: Whether MNSSF cuts its windows from one shared feature map, or runs VGG-16 on each
            as the paper says, which is a hundred times as slow.
        retrieval: How Depth+ finds its exemplars.
        sample: Train on this many scenes, drawn by the seed from all splits of the data, and score
            on the rest. The 2020 paper takes 1500.
    """

    model: str = "bpgnet"
    recipe: Literal["paper", "fast", "tune"] | None = None
    size: int | None = None
    batch: int | None = None
    steps: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    precision: Literal["float32", "bfloat16"] | None = None
    backbone: str | None = None
    init: str | None = None
    gca: bool = True
    afe: bool = True
    cfe: bool = True
    fusion: Literal["add", "multiply", "weight", "fpm"] = "fpm"
    width: int = 64
    depth_plus: bool = False
    sources: tuple[Literal["depth", "depth-plus", "depth-minus", "cs"], ...] = (
        "depth",
        "depth-plus",
    )
    coarse_saliency: bool = True
    windows: Literal["shared", "literal"] = "shared"
    retrieval: Literal["gist", "random"] = "gist"
    sample: int | None = None

    def __post_init__(self) -> None:
        problems = [
            f"{option(name)} must be above 0; got {value}."
            for name in ("size", "batch", "steps", "learning_rate", "width", "sample")
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf
        ]
        if not 1 <= len(set(self.sources)) == len(self.sources) <= 2:
            problems.append(f"--sources takes one map or two different ones; got {self.sources}.")
        if not 0 <= self.seed < 2**31:
            problems.append(f"--seed must be from 0 to {2**31 - 1}; got {self.seed}.")
        refuse(problems)
