"""Loading weights, and predicting with them."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float32, Shaped, UInt8

from rgbd_jax.errors import InputError, about
from rgbd_jax.images.depth import Near, to_depth
from rgbd_jax.images.frames import Frame, check_not_turned
from rgbd_jax.images.pixels import as_picture, resize, to_rgb
from rgbd_jax.models.base import inputs, variable_shapes
from rgbd_jax.models.registry import get_model
from rgbd_jax.models.spec import Spec
from rgbd_jax.weights.files import Variables, read_weights
from rgbd_jax.weights.runs import Run

log = logging.getLogger(__name__)


class Predictor:
    """A trained model. It compiles once, whatever the sizes of the photos."""

    def __init__(self, spec: Spec, variables: Variables, folder: Path | None = None) -> None:
        """`folder` is where the weights were found; those on Depth+ keep their exemplars there."""
        self.spec = spec
        self._depth_plus = (
            _depth_estimator(spec, Run(folder or Path())) if spec.depth_plus else None
        )
        net: Any = get_model(spec.model).net(**spec.options)
        self.variables = jax.device_put(variables)
        self._logits = jax.jit(
            lambda variables, batch: net.apply(variables, *inputs(batch), train=False).logits
        )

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
        self.check(has_depth=depth is not None, near=near)
        frame = _frame(rgb, None if self._depth_plus else depth)
        if self._depth_plus:
            frame, near = Frame(frame.rgb, self._depth_plus(frame.rgb)), "bright"
        batch = {name: part[None] for name, part in self.spec.preprocess(frame, near).items()}
        logits = resize(np.asarray(self._logits(self.variables, batch))[0, ..., 0], frame.rgb.shape)
        return 0.5 + 0.5 * np.tanh(logits / 2)  # The sigmoid, in a form that cannot overflow.

    def check(self, *, has_depth: bool, near: Near | None) -> None:
        """Raises InputError if these weights cannot run on such inputs."""
        if not has_depth and not self.spec.depth_plus:
            raise InputError(f"These {self.spec.model} weights need depth. Pass it with --depth.")
        if self.spec.needs_polarity and near is None:
            raise InputError(
                "These weights need to know which way depth runs. Pass --near dark (near='dark') "
                "if near things have low values, as from a depth camera, or else --near bright."
            )


def _depth_estimator(spec: Spec, run: Run) -> Callable[[np.ndarray], np.ndarray]:
    from rgbd_jax.transfer.cache import compute_maps
    from rgbd_jax.transfer.database import Database

    database = Database.open(run.exemplars) if run.exemplars.is_dir() else None
    if database is None or database.fingerprint != spec.exemplars:
        raise InputError(
            f"These weights run on Depth+, and {run.exemplars} is missing or is another run's. "
            "Copy that folder from their own run."
        )
    return lambda rgb: compute_maps(rgb, database).depth_plus


def _frame(rgb: np.ndarray, depth: np.ndarray | None) -> Frame:
    with about("rgb"):
        rgb = to_rgb(as_picture(rgb))
    if depth is not None:
        with about("depth"):
            depth = to_depth(as_picture(depth))
            check_not_turned(depth, rgb)
    return Frame(rgb, depth)


def load(weights: str | Path | None = None) -> Predictor:
    """Returns a predictor for a run's folder or a weights file.

    A run that has not finished gives its newest checkpoint.
    """
    if weights is None:
        raise InputError(
            "No weights ship with this release. Train some with `rgbd-jax train`, and pass the "
            "run's folder as --weights."
        )
    path = Path(weights).expanduser()
    if path.is_dir() and not Run(path).weights.exists():
        return _load_unfinished(Run(path))
    path = Run(path).weights if path.is_dir() else path
    variables, description = read_weights(path)
    return Predictor(Spec(**description), variables, path.parent)


def _load_unfinished(run: Run) -> Predictor:
    from rgbd_jax.weights.checkpoints import Checkpoints

    if not run.record.exists():
        raise InputError(f"{run.folder} is not a run. Give the folder that training had as --out.")
    spec = Spec(**run.read()["spec"])
    shapes = variable_shapes(get_model(spec.model).net(**spec.options))
    if not (found := Checkpoints(run.checkpoints).restore(lambda _: {"variables": shapes})):
        raise InputError(f"{run.folder} has no checkpoint yet. Let its training run for longer.")
    log.warning(f"{run.folder} has not finished: using its checkpoint of step {found[0]}.")
    return Predictor(spec, found[1]["variables"], run.folder)
