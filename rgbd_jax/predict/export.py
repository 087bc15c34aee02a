"""Writing weights as one safetensors file, or as an ONNX graph that needs no JAX."""

import dataclasses
import json
import logging
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rgbd_jax._util.guards import check_output
from rgbd_jax._util.runs import Run
from rgbd_jax._util.storage import check_version, replacing
from rgbd_jax.data.synthetic.scenes import KINDS, generate_scene
from rgbd_jax.errors import InputError, NewerFormatError, RunError
from rgbd_jax.images.holes import CLIPPED_SHARE, INFINITE, Near, is_bottom_code, is_top_code
from rgbd_jax.models.registry import ModelLike
from rgbd_jax.nets.fast import fast_paths
from rgbd_jax.predict.loading import read_trained
from rgbd_jax.predict.predictor import load
from rgbd_jax.weights.files import SHIPPED, read_header, write_weights
from rgbd_jax.weights.origins import training_data_of

log = logging.getLogger(__name__)

ONNX_VERSION = 1  # Of its inputs and outputs.
OPSET = 13  # The lowest that every model can be written in, so that older runtimes open the file.
IR_VERSION = 7  # The one that came with that opset.
TOLERANCE = 1e-3  # Of saliency, between ONNX Runtime and JAX.
_METADATA_KEY = "rgbd_jax"
_EARLIER_EXPORT = "an earlier export of ours"


def export(
    weights: Path | None,
    out: Path,
    *,
    model: ModelLike | None = None,
    size: int | None = None,
    near: Near | None = None,
    backbone: Path | None = None,
) -> None:
    """Writes the format that the suffix of `out` names, whole or not at all."""
    if out.suffix not in (".onnx", ".safetensors"):
        raise InputError(f"{out} must end in .onnx or .safetensors.")
    if out.suffix == ".onnx":
        _write_onnx(weights, out, size, near, backbone)
        return
    if near or backbone:
        raise InputError("--near and --backbone are for ONNX alone. Leave them out.")
    target = check_output(out, "--out", _EARLIER_EXPORT, _is_exported_safetensors)
    trained = read_trained(weights, model, size)
    spec, variables, folder = trained.spec, trained.variables, trained.path.parent
    training = training_data_of(weights)
    write_weights(target, variables, dataclasses.asdict(spec), training, exported=True)
    log.info(f"Wrote {out}")
    if spec.exemplars:
        log.warning(
            f"These weights run on Depth+: keep a copy of {Run(folder).exemplars} beside them. "
            "That folder holds their training photos, so share it only if you may share those."
        )


def _is_exported_safetensors(path: Path) -> bool:
    try:
        header = read_header(path)
    except NewerFormatError:
        raise
    except InputError:
        return False
    return header.get("exported", True) and not path.samefile(SHIPPED)  # Version 1 does not say.


def _is_exported_onnx(path: Path) -> bool:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(path.read_bytes())
        fields = json.loads({p.key: p.value for p in model.metadata_props}[_METADATA_KEY])
    except (DecodeError, KeyError, ValueError):
        return False
    check_version(fields, ONNX_VERSION, path)
    return True


def normalise_in_graph(raw: Float[Array, "b s s"], near: Near | None) -> Float[Array, "b s s 1"]:
    """`images.normalise_depth` in static shapes. Holes take a local mean, not the nearest value."""
    valid, side = (raw != 0) & (jnp.abs(raw) < INFINITE), raw.shape[1]
    ranks = np.arange(max(int(CLIPPED_SHARE * side**2), 1) + 1, dtype=np.float32)

    def end(signed: Array, kept: Array) -> Array:
        clipped = jnp.maximum(jnp.floor(CLIPPED_SHARE * kept.astype("f").sum((1, 2))), 1)
        largest, _ = jax.lax.top_k(jnp.where(kept, signed, -1e30).reshape(-1, side**2), len(ranks))
        return jnp.where(ranks == clipped[:, None], largest, 0).sum(1)[:, None, None]

    top, bottom = (s * jnp.where(valid, s * raw, -1e30).max((1, 2), keepdims=True) for s in (1, -1))
    inner = valid & (raw < top) & (raw > jnp.minimum(bottom, 0))
    low, high = -end(-raw, inner), end(raw, inner)
    valid &= ~((raw == top) & is_top_code(top, low, high, near))
    valid &= ~((raw == bottom) & is_bottom_code(bottom, low, high))
    values = jnp.where(valid, -raw if near == "dark" else raw, 0)
    low, high = -end(-values, valid), end(values, valid)
    scaled = jnp.where(valid, jnp.clip((values - low) / jnp.maximum(high - low, 1e-30), 0, 1), 0)
    distance = np.abs(np.arange(side)[:, None] - np.arange(side))
    reach = (np.exp(-distance) + 1e-4 * np.exp(-distance / 8) + 1e-8).astype(np.float32)
    nearby = reach @ scaled @ reach / (reach @ valid.astype("f") @ reach + 1e-30)
    return jnp.where(high > low, jnp.where(valid, scaled, nearby), 0.5)[..., None]


def _write_onnx(
    weights: Path | None, out: Path, size: int | None, near: Near | None, backbone: Path | None
) -> None:
    try:
        import jax2onnx
        import onnx
        import onnxruntime
    except ImportError as error:
        raise InputError(
            f"ONNX export needs the package {error.name}. Install rgbd-jax with its extra `onnx`."
        ) from error

    target = check_output(out, "--out", _EARLIER_EXPORT, _is_exported_onnx)
    with fast_paths(False):
        predictor = load(weights, size=size, backbone=backbone)
        spec, size = predictor.spec, predictor.spec.size
        if spec.exemplars:
            raise InputError(
                f"These {spec.model} weights run on Depth+, which ONNX cannot hold. Export them as "
                ".safetensors."
            )
        predictor.check(has_depth=True, near=near)

        def graph(rgb: Array, depth: Array) -> tuple[Array, ...]:
            batch = {"rgb": rgb.astype(jnp.float32), "depth": normalise_in_graph(depth, near)}
            outputs = predictor.forward(predictor.variables, batch, "float32")
            return jax.nn.sigmoid(outputs.pop("logits")[..., 0]), *outputs.values()

        frames = [generate_scene(seed, kind, size) for seed, kind in enumerate(KINDS[:3])]
        feed = {
            "rgb": np.stack([frame.rgb for frame in frames]),
            "depth": np.stack([np.asarray(frame.depth, np.float32) for frame in frames]),
        }
        with jax.default_matmul_precision("highest"):
            expected = jax.device_get(jax.jit(graph)(**feed))
        model = jax2onnx.to_onnx(
            graph,
            [jax.ShapeDtypeStruct(("batch", *x.shape[1:]), x.dtype) for x in feed.values()],
            model_name=spec.model,
            opset=OPSET,
            input_names=list(feed),
            output_names=["saliency", "depth_rating"][: len(expected)],
        )
    model.ir_version = IR_VERSION
    onnx.helper.set_model_props(
        model,
        {
            _METADATA_KEY: json.dumps(
                dataclasses.asdict(spec) | {"near": near, "format_version": ONNX_VERSION}
            )
        },
    )

    data = model.SerializeToString()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    gap = np.max(
        [
            np.abs(found - wanted[:count]).max()
            for count in (1, len(frames))
            for found, wanted in zip(
                session.run(None, {k: v[:count] for k, v in feed.items()}), expected, strict=True
            )
        ]
    )
    if not gap <= TOLERANCE:
        raise RunError(f"ONNX Runtime differs from JAX by {gap:.2g}, so {out} was not written.")
    with replacing(target) as partial:
        partial.write_bytes(data)
    log.info(
        f"Wrote {out}, for inputs of {size}x{size}. ONNX Runtime agrees with JAX to {gap:.1g}."
    )
