"""The training loop of every model."""

import contextlib
import dataclasses
import functools
import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from rgbd_jax._util.runs import Run
from rgbd_jax.data.pipeline import Batch, stream_batches
from rgbd_jax.data.samples import Sample
from rgbd_jax.errors import RunError
from rgbd_jax.models.depth_sources import Prepare
from rgbd_jax.report.sheets import tile
from rgbd_jax.runtime import release_memory
from rgbd_jax.training import hosts
from rgbd_jax.training.hosts import Devices
from rgbd_jax.training.logs import Logs
from rgbd_jax.training.plan import Plan, Span
from rgbd_jax.training.start import first_variables, prepare_sample
from rgbd_jax.training.step import make_step, start_stage
from rgbd_jax.training.validation import Validation
from rgbd_jax.weights.checkpoints import Checkpoints
from rgbd_jax.weights.files import State, Variables

CHECKPOINT_SECONDS = 180
PICTURES_PER_STAGE = 10
PICTURED_SCENES = 8


@dataclasses.dataclass
class Loop:
    """Trains from the newest checkpoint to the end. Step n sees the same batch in every attempt.

    Attributes:
        validation: Scores held-out scenes now and then, if there are any.
    """

    plan: Plan
    samples: Sequence[Sample]
    prepare: Prepare
    run: Run
    devices: Devices
    validation: Validation | None = None

    def __post_init__(self) -> None:
        self.spans = self.plan.spans(len(self.samples))
        self.checkpoints = Checkpoints(self.run.checkpoints)

    def starting_point(self) -> tuple[int, State]:
        """Returns the steps that the run's folder has behind it, and the state after them."""
        if found := self.checkpoints.restore(self._template):
            for damaged in [step for step in self.checkpoints.steps() if step > found[0]]:
                self.checkpoints.set_aside(damaged)
            return found
        return 0, {"variables": first_variables(self.plan)}

    def _template(self, step: int) -> State:
        """Returns the shapes of the state after a step."""
        shapes = self.plan.variable_shapes
        span = next(span for span in self.spans if step <= span.stop)
        state = jax.eval_shape(functools.partial(start_stage, span), shapes)
        return state if step else {"variables": shapes}

    def train(self, done: int, state: State) -> Variables:
        """Runs the remaining steps, using up `state`, and returns the final variables.

        The leading host's arguments count; it sends them to the others.
        """
        done = int(hosts.from_leader(np.int32(done)))
        if not hosts.leads():
            blank = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), self._template(done))
            return self._train(done, hosts.from_leader(blank), None)
        with Logs.open(self.run.folder, done, self.spans[-1].stop) as logs:
            variables = self._train(done, hosts.from_leader(state), logs)
        self.checkpoints.prune(1)
        return variables

    def _train(self, done: int, state: State, logs: Logs | None) -> Variables:
        stream = stream_batches(
            self.samples,
            functools.partial(prepare_sample, self.prepare),
            self.plan.augment,
            size=self.plan.batch,
            seed=self.plan.seed,
            start=done,
            part=self.devices.rows,
        )
        with _stop_requests() as stop:
            for span in self.spans:
                if done == span.start:
                    state.pop("optimizer", None)
                    state.update(start_stage(span, state["variables"]))
                if done < span.stop:
                    # In place, so that our callers keep no second copy alive.
                    state.update(self.devices.replicate(state))
                    state.update(
                        hosts.local_copy(self._run_stage(span, done, state, stream, logs, stop))
                    )
                    done = span.stop
        return state["variables"]

    def _run_stage(
        self,
        span: Span,
        done: int,
        state: State,
        stream: Iterator[Batch],
        logs: Logs | None,
        stop: threading.Event,
    ) -> State:
        picture_every = math.ceil((span.stop - span.start) / PICTURES_PER_STAGE)
        with hosts.together():
            saved_at, upcoming = time.monotonic(), next(stream)
        jitted = make_step(span, self.plan.precision, self.devices, self.plan.seed)
        update = jitted.lower(state, self.devices.share(upcoming)).compile()
        release_memory()
        for step in range(done + 1, span.stop + 1):
            batch = upcoming
            state, results = update(state, self.devices.share(batch))
            with hosts.together():
                if step < span.stop:
                    upcoming = next(stream)  # While the device works.
                saliency = results.pop("saliency")
                values = {name: float(value) for name, value in jax.device_get(results).items()}
                if not math.isfinite(values["loss"]):
                    raise self._diverged("The loss is", step, batch)
                if logs:
                    logs.step(step, span.stage.name, values | self._validate(span, step, state))
                if logs and (span.stop - step) % picture_every == 0:
                    maps = np.asarray(saliency)[self.devices.rows]
                    columns = (batch["rgb"], batch["depth"], batch["mask"], maps)
                    rows = list(zip(*columns, strict=True))[:PICTURED_SCENES]
                    logs.picture(step, tile(rows, (128, 128)))

            if every := self.plan.config.checkpoint_every:
                due = step % every == 0
            else:
                due = time.monotonic() - saved_at > CHECKPOINT_SECONDS
            stopping = hosts.on_any(stop.is_set())
            with hosts.together():
                if logs and (due or stopping or step == span.stop):
                    self._save(step, state, batch)
                    saved_at = time.monotonic()
            if stopping:
                raise KeyboardInterrupt(f"Saved step {step}. The same command resumes from it.")
        return state

    def _validate(self, span: Span, step: int, state: State) -> dict[str, float]:
        """Returns the validation scores if they are due. Only the last stage's net is whole."""
        if not (self.validation and self.validation.is_due(span, step)):
            return {}
        variables = hosts.local_copy(state["variables"])
        scores = self.validation.score(span, variables)
        if self.plan.config.keep_best and span is self.spans[-1]:
            self.validation.keep_if_best(step, scores, variables)
        return scores

    def _save(self, step: int, state: State, batch: Batch) -> None:
        release_memory()
        arrays = jax.device_get(hosts.local_copy(state))
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(arrays)):
            raise self._diverged("The weights are", step, batch)
        self.checkpoints.save(step, arrays)
        release_memory()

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
