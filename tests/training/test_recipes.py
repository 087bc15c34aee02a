import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbd_jax.training.config import TrainingConfig
from rgbd_jax.training.plan import Plan


def test_the_default_is_the_papers_schedule():
    plan, epoch = Plan.of(TrainingConfig()), 747  # 2,985 scenes in fours.
    assert (plan.spec.size, plan.config.batch, plan.spec.needs_polarity) == (224, 4, True)
    example, rng = {"depth": np.arange(4.0).reshape(2, 2, 1)}, np.random.default_rng(0)
    corners = {plan.recipe.augment(example, rng, None)["depth"][0, 0, 0] for _ in range(30)}
    assert corners == {0, 1, 2, 3}, "both flips, and no inversion"
    expected = [("rgd", 70, 40), ("dgr", 70, 40), (None, 20, 15)]
    for span, (part, epochs, drop) in zip(plan.spans(2985), expected, strict=True):
        assert (span.stage.part, span.stop - span.start) == (part, epochs * epoch)
        rates = [
            span.schedule(step) for step in (0, drop * epoch - 1, drop * epoch, epochs * epoch - 1)
        ]
        np.testing.assert_allclose(rates, [5e-4, 5e-4, 5e-5, 5e-5], rtol=1e-6)


def test_sgd_is_pytorchs():
    optimizer = Plan.of(TrainingConfig()).spans(100)[0].optimizer
    weight, expected, velocity = jnp.array(1000.0), 1000.0, 0.0
    state = optimizer.init(weight)
    for gradient in (1.0, -2.0, 0.5):
        update, state = optimizer.update(jnp.array(gradient), state, weight)
        weight = optax.apply_updates(weight, update)
        velocity = 0.9 * velocity + gradient + 5e-4 * expected
        expected -= 5e-4 * velocity
        assert update == pytest.approx(-5e-4 * velocity, rel=1e-4)


def test_fast_moves_the_encoders_at_a_twentieth_of_the_rate():
    (span,) = Plan.of(TrainingConfig(recipe="fast", steps=100)).spans(100)
    params = {"primary_encoder": {"conv_1_1": {"bias": jnp.zeros(())}}, "gca": jnp.zeros(())}
    ones = optax.tree_utils.tree_ones_like(params)
    updates, _ = span.optimizer.update(ones, span.optimizer.init(params), params)
    assert updates["primary_encoder"]["conv_1_1"]["bias"] / updates["gca"] == pytest.approx(0.05)
    assert max(map(span.schedule, range(100))) == pytest.approx(1e-3)


@given(st.integers(3, 10**6))
def test_steps_are_shared_in_proportion(steps):
    spans = Plan.of(TrainingConfig(steps=steps)).spans(10)
    lengths = np.array([span.stop - span.start for span in spans])
    assert (lengths.sum(), spans[-1].stop, lengths.min() > 0) == (steps, steps, True)
    np.testing.assert_allclose(lengths, steps * np.array([70, 70, 20]) / 160, atol=1)
