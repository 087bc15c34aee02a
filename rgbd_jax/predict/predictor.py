"""Predicting with trained weights."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float32, Shaped, UInt8
from PIL import Image

from rgbd_jax._util.devices import activation_precision
from rgbd_jax._util.forks import check_not_forked
from rgbd_jax.data.examples import Example
from rgbd_jax.errors import InputError
from rgbd_jax.images.depth import Near, as_near
from rgbd_jax.images.frames import Frame, read_frame
from rgbd_jax.models.base import Batch, Model, as_prediction
from rgbd_jax.models.depth_sources import Prepare
from rgbd_jax.models.registry import ModelLike, restore
from rgbd_jax.predict.detection import Detection
from rgbd_jax.predict.inspection import Inspection, inspect_net
from rgbd_jax.predict.trained import Trained, read_trained
from rgbd_jax.weights.files import Variables

Photo = UInt8[np.ndarray, "h w 3"] | Image.Image
RawDepth = Shaped[np.ndarray, "_ _"] | Image.Image


class Predictor:
    """A trained model, as `rgbd_jax.load` returns it. It compiles once, whatever the photos' sizes.

    It can be pickled for a worker process that was spawned. JAX cannot run in a forked one.
    """

    def __init__(self, trained: Trained) -> None:
        check_not_forked()
        self.spec, self.path, self._named = trained.spec, trained.path, trained.named
        self._built = trained.model, trained.net
        whole = trained.model.pretraining.complete(trained.spec, trained.variables)
        self.variables = jax.device_put(trained.model.simplify(whole))

    def __getstate__(self) -> dict[str, Any]:
        # The rest is made again on first use. A pool would wait for ever if loading this raised.
        kept = {name: vars(self)[name] for name in ("spec", "path", "_named")}
        return kept | {"variables": jax.device_get(self.variables)}

    @functools.cached_property
    def _built(self) -> tuple[Model, nn.Module]:
        return restore(self.spec, self._named, self.path)

    @property
    def model(self) -> Model:
        """The model that these weights are of."""
        return self._built[0]

    @property
    def net(self) -> nn.Module:
        """The Linen module, with the fields that it was trained with."""
        return self._built[1]

    @functools.cached_property
    def _prepare(self) -> Prepare:
        exemplars = self.model.depth.reopen(self.spec, self.path.parent)
        return self.model.preparer(self.spec, exemplars, training=False)

    @functools.cached_property
    def _run(self) -> Callable[[Variables, Batch], dict[str, jax.Array]]:
        self.variables = jax.device_put(self.variables)
        return jax.jit(functools.partial(self.forward, precision=activation_precision()))

    def __call__(
        self, rgb: Photo, depth: RawDepth | None = None, near: Near | None = None
    ) -> Float32[np.ndarray, "h w"]:
        """Returns the saliency of each pixel, in [0, 1] and not stretched.

        Args:
            rgb: The photo. A Pillow image gives the same result as its file.
            depth: Raw depth in any unit and at any resolution, covering the same view. Unless it
                is 8-bit, 0, NaN and infinity are holes.
            near: `dark` if near things have low values, as from a depth camera; else `bright`.
        """
        return self.detect(rgb, depth, near).saliency

    def detect(
        self, rgb: Photo, depth: RawDepth | None = None, near: Near | None = None
    ) -> Detection:
        """Like a call, but also gives the mask, the cut-out, the overlay and the depth's rating."""
        frame = self._frame(rgb, depth)
        # A copy, since cameras reuse their buffers.
        return self.detect_in(dataclasses.replace(frame, rgb=frame.rgb.copy()), as_near(near))

    def detect_in(self, frame: Frame, near: Near | None) -> Detection:
        """Like `detect`, for a frame that `rgbd_jax.images.read_frame` has read."""
        return self.finish(frame, self.run(self.prepare(frame, near)))

    def inspect(
        self,
        rgb: Photo,
        depth: RawDepth | None = None,
        near: Near | None = None,
        *,
        features: Sequence[str] | None = None,
    ) -> Inspection:
        """Returns the net's side maps, and the outputs of its modules, for one photo.

        Args:
            rgb: The photo.
            depth: Its raw depth, as for a call.
            near: Which way that runs.
            features: Paths of modules, such as `rgd/gca`. By default, those up to two levels deep.
        """
        check_not_forked()
        example = self.prepare(self._frame(rgb, depth), as_near(near))[0]
        inputs = self.model.inputs({name: part[None] for name, part in example.items()})
        return inspect_net(self.model, self.net, self.variables, inputs, features)

    def _frame(self, rgb: Photo, depth: RawDepth | None) -> Frame:
        return read_frame(rgb, depth if self.reads_depth else None)

    @property
    def reads_depth(self) -> bool:
        """Whether a depth map makes any difference to these weights."""
        return self.model.depth.reads(self.spec)

    def check(self, *, has_depth: bool, near: Near | None) -> None:
        """Raises InputError if these weights cannot run on such inputs."""
        if not has_depth:
            self.model.depth.check_without_depth(self.spec)
        if self.spec.needs_polarity and near is None:
            raise InputError(
                "These weights need to know which way depth runs. Pass --near dark if near things "
                "have low values, as from a depth camera, or else --near bright."
            )

    def prepare(self, frame: Frame, near: Near | None) -> list[Example]:
        """Returns an example for each view of a frame. Threads may call it and `finish` at once."""
        self.check(has_depth=frame.depth is not None, near=near)
        views = self.model.refiner.views(
            Frame(frame.rgb, frame.depth if self.reads_depth else None)
        )
        return [self.model.depth.fill_in(self._prepare(view, near)) for view in views]

    def run(self, examples: Sequence[Example], batch: int = 1) -> list[Example]:
        """Returns the net's outputs for each example. Each new size of `batch` compiles anew."""
        check_not_forked()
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
        out = as_prediction(self.model.apply(self.net, variables, *inputs))
        names = [name for name in ("logits", "gate") if hasattr(out, name)]
        return {name: getattr(out, name).astype(np.float32) for name in names}

    def finish(self, frame: Frame, outputs: Sequence[Example]) -> Detection:
        """Brings the outputs for a frame's views to the size of its photo."""
        saliency = self.model.refiner.saliency([view["logits"][..., 0] for view in outputs], frame)
        rated = "gate" in outputs[0] and frame.depth is not None and self.reads_depth
        rating = max(float(view["gate"]) for view in outputs) if rated else None
        return Detection(frame.rgb, saliency, rating, frame.alpha, frame.profile)


def load(
    weights: str | Path | None = None,
    *,
    model: ModelLike | None = None,
    size: int | None = None,
    backbone: str | Path | None = None,
) -> Predictor:
    """Returns a predictor.

    Args:
        weights: A run's folder or a weights file. A run that has not finished gives its newest
            checkpoint. By default, the `bpgnet-lite` that ships with the library.
        model: For a model that is neither built in nor installed: its class, an instance of that,
            its `Model`, `FILE.py:NAME` or `package.module:NAME`. The weights restore its fields.
        size: The side that photos are resized to, if not the one that it was trained at.
        backbone: A local copy of a backbone that the weights file leaves out, such as the DINOv2
            file that `bpgnet-lite` otherwise downloads once.

    Returns:
        The predictor. Call it on a photo and its depth.
    """
    check_not_forked()
    trained = read_trained(weights, model, size)
    spec = trained.model.pretraining.relocate(trained.spec, backbone)
    predictor = Predictor(dataclasses.replace(trained, spec=spec))
    _ = predictor._prepare  # What is missing beside the weights is reported now.
    return predictor
