"""Loading weights, and predicting with them."""

import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Float32, Shaped, UInt8
from PIL import Image

from rgbd_jax._util.devices import activation_precision
from rgbd_jax._util.runs import Run, runs_in
from rgbd_jax.data.spool import Example
from rgbd_jax.errors import InputError, RunError
from rgbd_jax.images.depth import Near, as_near
from rgbd_jax.images.edges import refine
from rgbd_jax.images.frames import Frame, read_frame
from rgbd_jax.images.pixels import resize
from rgbd_jax.models.base import Batch, Model, Prepare
from rgbd_jax.models.registry import get_model
from rgbd_jax.models.spec import Spec
from rgbd_jax.nets.fast import fast_paths
from rgbd_jax.nets.inference import for_inference
from rgbd_jax.predict.detection import Detection
from rgbd_jax.predict.panoramas import join_views, views_of
from rgbd_jax.weights.files import Variables, read_weights, weights_path

if TYPE_CHECKING:
    from rgbd_jax.transfer.database import Database

log = logging.getLogger(__name__)


class Predictor:
    """A trained model. It compiles once, whatever the sizes of the photos.

    It can be pickled for a worker process that was spawned. JAX cannot run in a forked one.
    """

    def __init__(self, spec: Spec, variables: Variables, folder: Path | None = None) -> None:
        """`folder` is where the weights were found; those on Depth+ keep their exemplars there."""
        _check_not_forked()
        ready = for_inference(get_model(spec.model).complete(spec, variables))
        self.__setstate__((spec, jax.device_put(ready), (folder or Path()).absolute()))
        _ = self._prepare  # Missing exemplars are reported now.

    def __getstate__(self) -> tuple[Spec, Variables, Path]:
        return self.spec, jax.device_get(self.variables), self._folder

    def __setstate__(self, state: tuple[Spec, Variables, Path]) -> None:
        # Nothing here may raise or start JAX: a pool waits for ever on a task that it cannot load.
        self.spec, self.variables, self._folder = state

    @property
    def model(self) -> Model:
        """The model that these weights are of."""
        return get_model(self.spec.model)

    @functools.cached_property
    def _prepare(self) -> Prepare:
        database = _exemplars(self.spec, Run(self._folder)) if self.spec.exemplars else None
        return self.model.preparer(self.spec, database, training=False)

    @functools.cached_property
    def _run(self) -> Callable[[Variables, Batch], dict[str, jax.Array]]:
        self.variables = jax.device_put(self.variables)
        return jax.jit(functools.partial(self.forward, precision=activation_precision()))

    def __call__(
        self,
        rgb: UInt8[np.ndarray, "h w 3"] | Image.Image,
        depth: Shaped[np.ndarray, "_ _"] | Image.Image | None = None,
        near: Near | None = None,
    ) -> Float32[np.ndarray, "h w"]:
        """Returns the saliency of each pixel, in [0, 1] and not stretched.

        Args:
            rgb: The photo. A Pillow image gives the same result as its file.
            depth: Raw depth in any unit and at any resolution, covering the same view. Unless it
                is 8-bit, 0, NaN and infinity are holes. Weights trained on Depth+ do not use it.
            near: `dark` if near things have low values, as from a depth camera; else `bright`.
        """
        return self.detect(rgb, depth, near).saliency

    def detect(
        self,
        rgb: UInt8[np.ndarray, "h w 3"] | Image.Image,
        depth: Shaped[np.ndarray, "_ _"] | Image.Image | None = None,
        near: Near | None = None,
    ) -> Detection:
        """Like a call, but also gives the mask, the cut-out, the overlay and the depth's rating."""
        frame = read_frame(rgb, depth if self.reads_depth else None)
        # A copy, since cameras reuse their buffers.
        return self.detect_in(dataclasses.replace(frame, rgb=frame.rgb.copy()), as_near(near))

    def detect_in(self, frame: Frame, near: Near | None) -> Detection:
        """Like `detect`, for a frame that `rgbd_jax.images.read_frame` has read."""
        return self.finish(frame, self.run(self.prepare(frame, near)))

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

    def prepare(self, frame: Frame, near: Near | None) -> list[Example]:
        """Returns an example for each view of a frame. Threads may call it and `finish` at once."""
        self.check(has_depth=frame.depth is not None, near=near)
        frame = Frame(frame.rgb, frame.depth if self.reads_depth else None)
        views = views_of(frame) if self.model.finds_nothing else [frame]
        return [self._prepare(view, near) for view in views]

    def run(self, examples: Sequence[Example], batch: int = 1) -> list[Example]:
        """Returns the net's outputs for each example. Each new size of `batch` compiles anew."""
        _check_not_forked()
        run, results = self._run, []
        for start in range(0, len(examples), batch):
            rows = [*examples[start : start + batch], *[examples[start]] * batch][:batch]
            stacked = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
            outputs = jax.device_get(run(self.variables, stacked))
            results += [{name: part[row] for name, part in outputs.items()} for row in range(batch)]
        return results[: len(examples)]

    def forward(self, variables: Variables, batch: Batch, precision: str) -> dict[str, jax.Array]:
        """Returns the `logits`, and the `gate` if the net has one, as a pure function."""
        inputs = self.model.inputs(batch, precision)
        with fast_paths(fast_paths.value and self.model.convolves_much):
            out: Any = self.model.net(**self.spec.options).apply(variables, *inputs, train=False)
        names = [name for name in ("logits", "gate") if hasattr(out, name)]
        return {name: getattr(out, name).astype(np.float32) for name in names}

    def finish(self, frame: Frame, outputs: Sequence[Example]) -> Detection:
        """Brings the outputs for a frame's views to the size of its photo."""
        logits = join_views([view["logits"][..., 0] for view in outputs], frame.rgb.shape)
        logits = (
            refine(logits, frame.rgb) if self.model.refines else resize(logits, frame.rgb.shape)
        )
        saliency = 0.5 + 0.5 * np.tanh(logits / 2)  # The sigmoid, in a form that cannot overflow.
        if frame.alpha is not None:
            saliency = np.minimum(saliency, frame.alpha / np.float32(frame.alpha.max()))
        rated = "gate" in outputs[0] and frame.depth is not None and self.reads_depth
        rating = max(float(view["gate"]) for view in outputs) if rated else None
        return Detection(frame.rgb, saliency, rating, frame.alpha, frame.profile)


@functools.cache
def _first_process() -> int:
    return os.getpid()


def _check_not_forked() -> None:
    if _first_process() != os.getpid():
        raise RunError(
            "This process was forked after JAX had started, so predicting here would hang. Start "
            "workers with multiprocessing.get_context('spawn')."
        )


def _exemplars(spec: Spec, run: Run) -> "Database":
    from rgbd_jax.transfer.database import Database

    database = Database.open(run.exemplars) if run.exemplars.is_dir() else None
    if database is None or database.fingerprint != spec.exemplars:
        raise InputError(
            f"These weights run on Depth+, and {run.exemplars} is missing or is another run's. "
            "Copy that folder from their own run."
        )
    return database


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
