"""One update, as a pure function of the state and a batch."""

import jax
import jax.numpy as jnp
import optax
from flax import traverse_util
from jaxtyping import Array

from rgbd_jax.models.base import Batch, Stage, as_prediction
from rgbd_jax.nets.inference import narrow_dense
from rgbd_jax.nets.layers import resize_like
from rgbd_jax.training.hosts import Devices
from rgbd_jax.training.plan import Span
from rgbd_jax.weights.files import State, Variables


def part_of(variables: Variables, part: str | None) -> Variables:
    """Returns the variables of the module that a stage runs, from those of the whole model."""
    if part is None:
        return variables
    return {kind: tree[part] for kind, tree in variables.items() if part in tree}


def _split(stage: Stage, params: Variables) -> tuple[Variables, Variables]:
    """Returns the parameters that a stage trains, and the others."""
    flat = traverse_util.flatten_dict(params)
    trained, frozen = (
        traverse_util.unflatten_dict({k: v for k, v in flat.items() if stage.frozen(k) == wanted})
        for wanted in (False, True)
    )
    return trained, frozen


def _overlay(tree: Variables, changes: Variables) -> Variables:
    flat = traverse_util.flatten_dict(tree) | traverse_util.flatten_dict(changes)
    return traverse_util.unflatten_dict(flat)


def start_stage(span: Span, variables: Variables) -> State:
    """Returns the state with which a stage begins: these variables and a new optimiser."""
    params, _ = _split(span.stage, part_of(variables, span.stage.part)["params"])
    optimizer = span.optimizer.init(params)
    return {"variables": variables, "optimizer": optimizer, "count": jnp.zeros((), jnp.int32)}


def make_step(span: Span, precision: str, devices: Devices, seed: int = 0) -> jax.stages.Wrapped:
    """Returns the jitted step of a stage. It uses up the state that it is given.

    The net's random keys depend on the seed and the step alone, so a resumed run repeats them.
    """
    stage = span.stage

    def step(state: State, batch: Batch) -> tuple[State, dict[str, Array]]:
        variables = part_of(state["variables"], stage.part)
        params, frozen = _split(stage, variables["params"])
        batch = {**batch, "mask": batch["mask"] / 255}
        key = jax.random.fold_in(jax.random.key(seed), span.start + state["count"])
        # Flax takes a stream of any other name from `params`.
        rngs = dict(zip(("params", "dropout"), jax.random.split(key), strict=True))

        def loss_of(params: Variables) -> tuple[Array, tuple[Variables, Array]]:
            out, updated = stage.net.apply(
                {**variables, "params": _overlay(narrow_dense(frozen), params)},
                *span.inputs(batch, precision),
                train=True,
                rngs=rngs,
                mutable=[kind for kind in variables if kind != "params"],
            )
            out = as_prediction(out)
            return stage.loss(out, batch), (dict(updated), out.logits)

        (loss, (updated, logits)), grads = jax.value_and_grad(loss_of, has_aux=True)(params)
        updates, optimizer = span.optimizer.update(grads, state["optimizer"], params)
        trained = {**updated, "params": optax.apply_updates(params, updates)}
        if stage.part:
            trained = {kind: {stage.part: tree} for kind, tree in trained.items()}
        saliency = jax.nn.sigmoid(resize_like(logits.astype(jnp.float32), batch["mask"]))
        results = {
            "loss": loss,
            "mae": jnp.abs(saliency - batch["mask"]).mean(),
            "learning_rate": jnp.asarray(span.schedule(state["count"])),
            "saliency": saliency,
        }
        merged = _overlay(state["variables"], trained)
        return {"variables": merged, "optimizer": optimizer, "count": state["count"] + 1}, results

    return jax.jit(step, donate_argnums=0, out_shardings=devices.everywhere)
