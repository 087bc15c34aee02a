"""Writing a predictor as an ONNX graph, which runs without JAX."""

import dataclasses
import functools
import json
import logging
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from rgbd_jax._util.storage import check_version, replacing
from rgbd_jax.data.synthetic.scenes import KINDS, generate_scene
from rgbd_jax.errors import InputError, RunError
from rgbd_jax.images.depth import Near, normalise_with
from rgbd_jax.nets.fast import fast_paths
from rgbd_jax.predict.graph_steps import GRAPH
from rgbd_jax.predict.predictor import Predictor

log = logging.getLogger(__name__)

ONNX_VERSION = 1  # Of its inputs and outputs.
OPSET = 13  # The lowest that every model can be written in, so that older runtimes open the file.
IR_VERSION = 7  # The one that came with that opset.
TOLERANCE = 1e-3  # Of saliency, between ONNX Runtime and JAX.
_METADATA_KEY = "rgbd_jax"


def require_onnx() -> None:
    """Raises InputError unless the packages that the other functions import are installed."""
    try:
        import jax2onnx  # noqa: F401
        import onnx  # noqa: F401
        import onnxruntime  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"ONNX export needs the package {error.name}. Install rgbd-jax with its extra `onnx`."
        ) from error


def is_exported_onnx(path: Path) -> bool:
    """Tells whether a file is an ONNX graph that `write_onnx` wrote.

    Args:
        path: An existing file. One from a later release raises NewerFormatError.

    Returns:
        Whether its metadata is ours.
    """
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(path.read_bytes())
        fields = json.loads({p.key: p.value for p in model.metadata_props}[_METADATA_KEY])
    except (DecodeError, KeyError, ValueError):
        return False
    check_version(fields, ONNX_VERSION, path)
    return True


def write_onnx(predictor: Predictor, out: Path, near: Near | None) -> None:
    """Writes a predictor's graph, but only if ONNX Runtime agrees with JAX on generated scenes.

    Args:
        predictor: The model. It must have been loaded under `fast_paths(False)`.
        out: The file to write, whole or not at all.
        near: Whether near things are `dark` or `bright` in the depth that the graph will get.
    """
    import jax2onnx
    import onnx
    import onnxruntime

    spec, size = predictor.spec, predictor.spec.size
    if spec.exemplars:
        raise InputError(
            f"These {spec.model} weights run on Depth+, which ONNX cannot hold. Export them as "
            ".safetensors."
        )
    predictor.check(has_depth=True, near=near)
    normalise = jax.vmap(functools.partial(normalise_with, GRAPH, near=near))

    def graph(rgb: UInt8[Array, "b s s 3"], depth: Float[Array, "b s s"]) -> tuple[Array, ...]:
        batch = {"rgb": rgb.astype(jnp.float32), "depth": normalise(depth)[..., None]}
        outputs = predictor.forward(predictor.variables, batch, "float32")
        return jax.nn.sigmoid(outputs.pop("logits")[..., 0]), *outputs.values()

    frames = [generate_scene(seed, kind, size) for seed, kind in enumerate(KINDS[:3])]
    feed = {
        "rgb": np.stack([frame.rgb for frame in frames]),
        "depth": np.stack([np.asarray(frame.depth, np.float32) for frame in frames]),
    }
    with fast_paths(False):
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
    with replacing(out) as partial:
        partial.write_bytes(data)
    log.info(
        f"Wrote {out}, for inputs of {size}x{size}. ONNX Runtime agrees with JAX to {gap:.1g}."
    )
