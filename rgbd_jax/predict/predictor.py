"""Loading weights, and predicting with them."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Float32, Shaped, UInt8

from rgbd_jax.data.spool import Example
from rgbd_jax.devices import activation_precision
from rgbd_jax.errors import InputError, about
from rgbd_jax.images.depth import Near, to_depth
from rgbd_jax.images.edges import refine
from rgbd_jax.images.frames import Frame, check_not_turned
from rgbd_jax.images.pixels import as_picture, resize, to_rgb
from rgbd_jax.models.base import Batch
from rgbd_jax.models.registry import get_model
from rgbd_jax.models.spec import Spec
from rgbd_jax.nets.fast import fast_paths
from rgbd_jax.nets.inference import for_inference
from rgbd_jax.predict.detection import Detection
from rgbd_jax.runs import Run, runs_in
from rgbd_jax.weights.files import Variables, read_weights, weights_path

if TYPE_CHECKING:
    from rgbd_jax.transfer.database import Database

log = logging.getLogger(__name__)


class Predictor:
    """A trained model. It compiles once, whatever the sizes of the photos."""

    def __init__(self, spec: Spec, variables: Variables, folder: Path | None = None) -> None:
        """`folder` is where the weights were found; those on Depth+ keep their exemplars there."""
        self.spec, self.model = spec, get_model(spec.model)
        database = _exemplars(spec, Run(folder or Path())) if spec.exemplars else None
        self._prepare = self.model.preparer(spec, database, training=False)
        self.variables = jax.device_put(for_inference(self.model.complete(spec, variables)))
        self._run = jax.jit(functools.partial(self.forward, precision=activation_precision()))

    def __call__(
        self,
        rgb: UInt8[np.ndarray, "h w 3"],
        depth: Shaped[np.ndarray, "_ _"] | None = None,
        near: Near | None = None,
    ) -> Float32[np.ndarray, "h w"]:
        """Returns the saliency of each pixel, in [0, 1] and not stretched.

        Args:
            rgb: The photo.
            depth: Raw depth in any unit and at any resolution, covering the same view. Unless it
                is 8-bit, 0, NaN and infinity are holes. Weights trained on Depth+ do not use it.
            near: `dark` if near things have low values, as from a depth camera; else `bright`.
        """
        return self.detect(rgb, depth, near).saliency

    def detect(
        self,
        rgb: UInt8[np.ndarray, "h w 3"],
        depth: Shaped[np.ndarray, "_ _"] | None = None,
        near: Near | None = None,
    ) -> Detection:
        """Like a call, but also gives the mask, the cut-out, the overlay and the depth's rating."""
        frame = _frame(rgb, depth if self.reads_depth else None)
        return self.finish(frame, self.run([self.prepare(frame, near)])[0])

    @property
    def reads_depth(self) -> bool:
        """Whether a depth map makes any difference to these weights."""
        return not self.spec.depth_plus and "depth" in (self.spec.sources or ("depth",))

    def check(self, *, has_depth: bool, near: Near | None) -> None:
        """Raises InputError if these weights cannot run on such inputs."""
        if not has_depth and self.reads_depth:
            if self.model.needs_depth:
                raise InputError(
                    f"These {self.spec.model} weights need depth. Pass it with --depth."
                )
            if self.model.transfers:
                _ = self._said_depth_plus
        if self.spec.needs_polarity and near is None:
            raise InputError(
                "These weights need to know which way depth runs. Pass --near dark (near='dark') "
                "if near things have low values, as from a depth camera, or else --near bright."
            )

    @functools.cached_property
    def _said_depth_plus(self) -> None:
        log.warning(f"No depth was given: {self.spec.model} runs on Depth+ alone.")

    def prepare(self, frame: Frame, near: Near | None) -> Example:
        """The first of `detect`'s three steps. Threads may take it, and the last, at once."""
        self.check(has_depth=frame.depth is not None, near=near)
        return self._prepare(Frame(frame.rgb, frame.depth), near)

    def run(self, examples: Sequence[Example]) -> list[dict[str, np.ndarray]]:
        """Runs the net on a batch. Each new length compiles anew."""
        batch = {name: np.stack([example[name] for example in examples]) for name in examples[0]}
        outputs = jax.device_get(self._run(self.variables, batch))
        return [{name: part[row] for name, part in outputs.items()} for row in range(len(examples))]

    def forward(self, variables: Variables, batch: Batch, precision: str) -> dict[str, jax.Array]:
        """Returns the `logits`, and the `gate` if the net has one, as a pure function."""
        inputs = self.model.inputs(batch, precision)
        with fast_paths(fast_paths.value and self.model.convolves_much):
            out: Any = self.model.net(**self.spec.options).apply(variables, *inputs, train=False)
        names = [name for name in ("logits", "gate") if hasattr(out, name)]
        return {name: getattr(out, name).astype(np.float32) for name in names}

    def finish(self, frame: Frame, outputs: dict[str, np.ndarray]) -> Detection:
        """Brings one example's outputs to the size of its photo."""
        logits = outputs["logits"][..., 0]
        logits = (
            refine(logits, frame.rgb) if self.model.refines else resize(logits, frame.rgb.shape)
        )
        rated = "gate" in outputs and frame.depth is not None
        saliency = 0.5 + 0.5 * np.tanh(logits / 2)  # The sigmoid, in a form that cannot overflow.
        return Detection(frame.rgb, saliency, float(outputs["gate"]) if rated else None)


def _exemplars(spec: Spec, run: Run) -> "Database":
    from rgbd_jax.transfer.database import Database

    database = Database.open(run.exemplars) if run.exemplars.is_dir() else None
    if database is None or database.fingerprint != spec.exemplars:
        raise InputError(
            f"These weights run on Depth+, and {run.exemplars} is missing or is another run's. "
            "Copy that folder from their own run."
        )
    return database


def _frame(rgb: np.ndarray, depth: np.ndarray | None) -> Frame:
    with about("rgb"):
        rgb = to_rgb(as_picture(rgb))
    if depth is not None:
        with about("depth"):
            depth = to_depth(as_picture(depth))
            check_not_turned(depth, rgb)
    return Frame(rgb, depth)


def load(
    weights: str | Path | None = None,
    *,
    size: int | None = None,
    backbone: str | Path | None = None,
) -> Predictor:
    """Returns a predictor for a run's folder or a weights file, or for the shipped `bpgnet-lite`.

    A run that has not finished gives its newest checkpoint. `size` replaces the side that photos
    are resized to. `backbone` is a local copy of the DINOv2 file that `bpgnet-lite` otherwise
    downloads once.
    """
    spec, variables, folder = read_model(weights, size)
    if backbone is not None and spec.backbone is None:
        log.warning(f"{weights} holds its own backbone, so {backbone} is not used for it.")
    elif backbone is not None:
        spec = dataclasses.replace(spec, backbone=str(backbone))
    elif spec.backbone and Path(spec.backbone).is_absolute() and not Path(spec.backbone).exists():
        # The training machine's copy. The checksum will tell whether the usual one is the same.
        spec = dataclasses.replace(spec, backbone=get_model(spec.model).backbone)
    return Predictor(spec, variables, folder)


def read_model(weights: str | Path | None, size: int | None = None) -> tuple[Spec, Variables, Path]:
    """Returns the description and the variables that `load` uses, and their folder."""
    spec, variables, folder = _read_stored(weights)
    if size is not None:
        get_model(spec.model).check_size(size)
        if not spec.suits(size):
            raise InputError(
                f"These weights are for {spec.size} px and would fail at {size}. Keep --size "
                "within a factor of 2, or train at that size."
            )
    return dataclasses.replace(spec, size=size or spec.size), variables, folder


def _read_stored(weights: str | Path | None) -> tuple[Spec, Variables, Path]:
    path = weights_path(weights)
    if weights is None or path.exists() or not Path(weights).expanduser().is_dir():
        variables, description = read_weights(path)
        return Spec.from_stored(description, path), variables, path.parent

    from rgbd_jax.weights.checkpoints import Checkpoints

    run = Run(path.parent)
    if not run.record.exists():
        inner = (
            " or ".join(map(str, runs_in(run.folder))) or "the folder that training had as --out"
        )
        raise InputError(f"{run.folder} is not a run. Give {inner}.")
    record = run.read()
    spec = Spec.from_stored(record["spec"], run.record)
    shapes = get_model(spec.model).variable_shapes(spec)
    if not (found := Checkpoints(run.checkpoints).restore(lambda _: {"variables": shapes})):
        raise InputError(f"{run.folder} has no checkpoint yet. Let its training run for longer.")
    if found[0] <= record.get("last_stage_after", 0):
        raise InputError(
            f"{run.folder} is at step {found[0]}, and part of its net stays untrained until step "
            f"{record['last_stage_after']}. Let its training run for longer."
        )
    log.warning(f"{run.folder} has not finished: using its checkpoint of step {found[0]}.")
    return spec, found[1]["variables"], run.folder
