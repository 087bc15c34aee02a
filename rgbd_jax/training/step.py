"""One update, as a pure function of the state and a batch."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool

from rgbd_jax.models.base import Batch, inputs
from rgbd_jax.training.plan import Span
from rgbd_jax.weights.checkpoints import State
from rgbd_jax.weights.files import Variables

Step = Callable[[State, Batch], tuple[State, dict[str, Array]]]


def _select(variables: Variables, part: str | None) -> Variables:
    return {kind: tree[part] for kind, tree in variables.items()} if part else variables


def _merge(variables: Variables, part: str | None, trained: Variables) -> Variables:
    return (
        {kind: {**tree, part: trained[kind]} for kind, tree in variables.items()}
        if part
        else trained
    )


def start_stage(span: Span, variables: Variables) -> State:
    """Returns the state with which a stage begins: these variables and a new optimiser."""
    params = _select(variables, span.stage.part)["params"]
    optimizer = span.optimizer.init(params)
    return {"variables": variables, "optimizer": optimizer, "count": jnp.zeros((), jnp.int32)}


def make_step(span: Span, precision: str) -> Step:
    """Returns the jitted step of a stage. It uses up the state that it is given."""
    stage = span.stage

    def step(state: State, batch: Batch) -> tuple[State, dict[str, Array]]:
        variables = _select(state["variables"], stage.part)

        def loss_of(params: Variables) -> tuple[Array, tuple[Variables, Array]]:
            out, updated = stage.net.apply(
                {**variables, "params": params},
                *inputs(batch, precision),
                train=True,
                mutable=["batch_stats"],
            )
            return stage.loss(out, batch["mask"]), (dict(updated), out.logits)

        params = variables["params"]
        (loss, (updated, logits)), grads = jax.value_and_grad(loss_of, has_aux=True)(params)
        updates, optimizer = span.optimizer.update(grads, state["optimizer"], params)
        trained = {**updated, "params": optax.apply_updates(params, updates)}
        saliency = jax.nn.sigmoid(logits.astype(jnp.float32))
        results = {
            "loss": loss,
            "mae": jnp.abs(saliency - batch["mask"]).mean(),
            "learning_rate": jnp.asarray(span.schedule(state["count"])),
            "saliency": saliency,
        }
        merged = _merge(state["variables"], stage.part, trained)
        return {"variables": merged, "optimizer": optimizer, "count": state["count"] + 1}, results

    return jax.jit(step, donate_argnums=0)


@jax.jit
def is_finite(state: State) -> Bool[Array, ""]:
    """Tells whether a state is fit to be saved."""
    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
