"""The training loop of every model."""

import contextlib
import dataclasses
import functools
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from rgbd_jax.data.pipeline import Batch, Example, batches
from rgbd_jax.data.samples import Sample
from rgbd_jax.errors import RunError
from rgbd_jax.models.base import initial_variables, variable_shapes
from rgbd_jax.report.sheets import tile
from rgbd_jax.training.logs import Logs
from rgbd_jax.training.plan import Plan, Span
from rgbd_jax.training.step import is_finite, make_step, start_stage
from rgbd_jax.weights.checkpoints import Checkpoints, State
from rgbd_jax.weights.files import Variables
from rgbd_jax.weights.runs import Run

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 180
PICTURES_PER_STAGE = 10


@dataclasses.dataclass
class Loop:
    """Trains from the newest checkpoint to the end. Step n sees the same batch in every attempt.

    Attributes:
        checkpoint_every: Steps between checkpoints, or None for every few minutes.
    """

    plan: Plan
    samples: Sequence[Sample]
    run: Run
    checkpoint_every: int | None = None

    def __post_init__(self) -> None:
        self.spans = self.plan.spans(len(self.samples))
        self.checkpoints = Checkpoints(self.run.checkpoints)

    def starting_point(self) -> tuple[int, State]:
        """Returns the steps already done and the state after them."""
        shapes = functools.cache(lambda: variable_shapes(self.plan.net))

        def template(step: int) -> State:
            span = next(span for span in self.spans if step <= span.stop)
            return jax.eval_shape(functools.partial(start_stage, span), shapes())

        if found := self.checkpoints.restore(template):
            for damaged in [step for step in self.checkpoints.steps() if step > found[0]]:
                self.checkpoints.discard(damaged)
            return found
        settings = self.plan.settings
        variables = initial_variables(self.plan.net, settings.seed)
        if settings.backbone != "random":
            variables = self.plan.model.load_backbone(variables, settings.backbone)
        return 0, {"variables": variables}

    def train(self, done: int, state: State) -> Variables:
        """Runs the remaining steps, using up `state`, and returns the final variables."""
        settings, recipe = self.plan.settings, self.plan.recipe
        stream = batches(
            self.samples,
            self._prepare,
            size=settings.batch,
            seed=settings.seed,
            start=done,
            flip_vertically=recipe.flip_vertically,
            invert_depth=recipe.invert_depth,
        )
        with (
            Logs.open(self.run.folder, done, self.spans[-1].stop) as logs,
            _stop_requests() as stop,
        ):
            for span in self.spans:
                if done == span.start:
                    state.pop("optimizer", None)
                    state = jax.device_put(
                        start_stage(span, state["variables"]), jax.local_devices()[0]
                    )
                if done < span.stop:
                    state = self._run_stage(span, done, state, stream, logs, stop)
                    done = span.stop
        self.checkpoints.prune(1)
        return state["variables"]

    def _prepare(self, sample: Sample) -> Example:
        return self.plan.spec.preprocess(sample.read(), sample.near)

    def _run_stage(
        self,
        span: Span,
        done: int,
        state: State,
        stream: Iterator[Batch],
        logs: Logs,
        stop: threading.Event,
    ) -> State:
        update = make_step(span, self.plan.settings.precision)
        picture_every = math.ceil((span.stop - span.start) / PICTURES_PER_STAGE)
        saved_at, upcoming = time.monotonic(), next(stream)
        for step in range(done + 1, span.stop + 1):
            batch = upcoming
            state, results = update(state, batch)
            if step < span.stop:
                upcoming = next(stream)  # While the device works.
            saliency = results.pop("saliency")
            values = {name: float(value) for name, value in jax.device_get(results).items()}
            if not math.isfinite(values["loss"]):
                raise self._diverged("The loss is", step, batch)
            logs.step(step, span.stage.name, values)
            if (span.stop - step) % picture_every == 0:
                columns = (batch["rgb"], batch["depth"], batch["mask"], np.asarray(saliency))
                logs.picture(step, tile(list(zip(*columns, strict=True))[:8], (128, 128)))

            if self.checkpoint_every:
                due = step % self.checkpoint_every == 0
            else:
                due = time.monotonic() - saved_at > CHECKPOINT_SECONDS
            stopping = stop.is_set()
            if due or stopping or step == span.stop:
                if not is_finite(state):
                    raise self._diverged("The weights are", step, batch)
                self.checkpoints.save(step, state)
                saved_at = time.monotonic()
            if stopping:
                raise KeyboardInterrupt(f"Saved step {step}. The same command resumes from it.")
        return state

    def _diverged(self, subject: str, step: int, batch: Batch) -> RunError:
        files = "".join(f"\n  {', '.join(self.samples[index].files)}" for index in batch["index"])
        steps = self.checkpoints.steps()
        kept = (
            f"The checkpoint of step {steps[-1]} is kept."
            if steps
            else "There is no checkpoint yet."
        )
        return RunError(
            f"{subject} not finite at step {step}, whose batch was:{files}\n{kept} Check these "
            "files, or train in a new --out with a lower --learning-rate."
        )


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or SIGTERM into a request, so that the step can end and be saved."""
    requested = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if in_main
    }

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        requested.set()
        restore()

    for number in previous:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        restore()
