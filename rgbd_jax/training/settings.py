"""Everything that defines a run. Never imports JAX, so that `--help` is quick."""

import dataclasses
import math
from typing import Literal

from rgbd_jax.errors import refuse


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """How to train. A run resumes only with the settings that it was started with.

    Attributes:
        model: bpgnet, or one of its halves: rgdnet, dgrnet.
        recipe: paper (SGD in the paper's two phases) or fast (AdamW in one). Default: paper, but
            fast in the demo.
        size: Pixels per side, a multiple of 16. Default: 224, but 48 in the demo.
        batch: Scenes per step.
        steps: Steps in all, shared among the stages in proportion. Default: the recipe's epochs.
        learning_rate: Replaces the recipe's base rate.
        seed: Sets the initial weights, the order of the scenes and their flips.
        precision: Of the activations. Weights and the optimiser are always float32.
        backbone: A Hugging Face name, a safetensors file, or `random` for no pretraining.
        gca: Use Global Context Awareness.
        afe: Use Auxiliary Feature Extraction.
        cfe: Use Cross-modality Feature Enhancement.
        fusion: How BPGNet joins its halves.
        width: Channels in the decoders; the whole net scales with it. ImageNet weights fit 64.
        depth_plus: Train and predict on Depth+ in place of sensor depth.
    """

    model: str = "bpgnet"
    recipe: Literal["paper", "fast"] | None = None
    size: int | None = None
    batch: int = 4
    steps: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    precision: Literal["float32", "bfloat16"] = "float32"
    backbone: str = "timm/vgg16.tv_in1k"
    gca: bool = True
    afe: bool = True
    cfe: bool = True
    fusion: Literal["add", "multiply", "weight", "fpm"] = "fpm"
    width: int = 64
    depth_plus: bool = False

    def __post_init__(self) -> None:
        problems = [
            f"--{name.replace('_', '-')} must be above 0; got {value}."
            for name in ("size", "batch", "steps", "learning_rate", "width")
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf
        ]
        if self.size is not None and self.size % 16:
            problems.append(
                f"--size must be a multiple of 16, the encoder's stride; got {self.size}."
            )
        if not 0 <= self.seed < 2**31:
            problems.append(f"--seed must be from 0 to {2**31 - 1}; got {self.seed}.")
        refuse(problems)

    def with_defaults(self, *, demo: bool) -> "Settings":
        """Fills in what depends on whether there is real data."""
        return dataclasses.replace(
            self,
            recipe=self.recipe or ("fast" if demo else "paper"),
            size=self.size or (48 if demo else 224),
            steps=self.steps or (80 if demo else None),
        )
