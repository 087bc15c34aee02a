"""A run's progress bar, JSON lines, TensorBoard events and sample pictures."""

import contextlib
import json
import logging
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tqdm import tqdm

from rgbd_jax._util.storage import replacing, write_text
from rgbd_jax.images.pixels import write_png

log = logging.getLogger(__name__)


class Logs:
    """Records each step once, however often the run is resumed."""

    def __init__(self, folder: Path, start: int, total: int) -> None:
        self._folder = folder
        path = folder / "metrics.jsonl"
        lines = path.read_text(errors="replace").splitlines(keepends=True) if path.exists() else []
        write_text(path, "".join(line for line in lines[:start] if line.endswith("\n")))
        self._lines = path.open("a", buffering=1)
        (folder / "tensorboard").mkdir(exist_ok=True)
        # SummaryWriter's thread would die on a full disk, and leave us waiting on its queue.
        self._events = EventsWriter(str(folder / "tensorboard" / "events"))
        self._event(
            start + 1, session_log=SessionLog(status=SessionLog.START)
        )  # Drops later steps.
        interval = 0.5 if sys.stderr.isatty() else 30
        self._bar = tqdm(
            total=total,
            initial=start,
            unit="step",
            mininterval=interval,
            maxinterval=60,
            miniters=1,
        )

    def step(self, step: int, stage: str, values: Mapping[str, float]) -> None:
        """Records the metrics of one step."""
        self._lines.write(json.dumps({"step": step, "stage": stage, **values}) + "\n")
        for name, value in values.items():
            self._event(step, summary=summary.scalar(f"{stage}/{name}", value))
        self._bar.set_description(stage, refresh=False)
        self._bar.set_postfix(loss=f"{values['loss']:.3f}", refresh=False)
        self._bar.update()
        if "val_s_measure" in values:
            self._show_validation(step, values)

    def _show_validation(self, step: int, values: Mapping[str, float]) -> None:
        from rgbd_jax.report.progress import progress_picture

        with self._bar.external_write_mode():
            log.info(
                f"Step {step}: validation S {values['val_s_measure']:.4f}, "
                f"MAE {values['val_mae']:.4f}"
            )
        lines = (self._folder / "metrics.jsonl").read_text().splitlines()
        with replacing(self._folder / "validation.png") as partial:
            partial.write_bytes(progress_picture(list(map(json.loads, lines))))

    def picture(self, step: int, pixels: UInt8[np.ndarray, "h w 3"]) -> None:
        """Records sample predictions."""
        write_png(self._folder / "samples" / f"step_{step:07}.png", pixels)
        self._event(step, summary=summary.image("samples", pixels, dataformats="HWC"))

    def _event(self, step: int, **contents: Any) -> None:
        self._events.write_event(Event(step=step, wall_time=time.time(), **contents))
        self._events.flush()

    @classmethod
    @contextlib.contextmanager
    def open(cls, folder: Path, start: int, total: int) -> Iterator["Logs"]:
        """Yields the logs of a run that has `start` of its `total` steps behind it."""
        logs = cls(folder, start, total)
        with logs._lines, contextlib.closing(logs._events), logs._bar:
            yield logs
