"""A run's progress bar, JSON lines, TensorBoard events and sample pictures."""

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from tensorboardX import SummaryWriter
from tqdm import tqdm

from rgbd_jax.images.pixels import write_png
from rgbd_jax.storage import write_text


class Logs:
    """Records each step once, however often the run is resumed."""

    def __init__(self, folder: Path, start: int, total: int) -> None:
        self._folder = folder
        path = folder / "metrics.jsonl"
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        write_text(path, "".join(line for line in lines[:start] if line.endswith("\n")))
        self._lines = path.open("a", buffering=1)
        self._events = SummaryWriter(
            str(folder / "tensorboard"), purge_step=start + 1, flush_secs=30
        )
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
            self._events.add_scalar(f"{stage}/{name}", value, step)
        self._bar.set_description(stage, refresh=False)
        self._bar.set_postfix(loss=f"{values['loss']:.3f}", refresh=False)
        self._bar.update()

    def picture(self, step: int, pixels: UInt8[np.ndarray, "h w 3"]) -> None:
        """Records sample predictions."""
        write_png(self._folder / "samples" / f"step_{step:07}.png", pixels)
        self._events.add_image("samples", pixels, step, dataformats="HWC")

    @classmethod
    @contextlib.contextmanager
    def open(cls, folder: Path, start: int, total: int) -> Iterator["Logs"]:
        """Yields the logs of a run that has `start` of its `total` steps behind it."""
        logs = cls(folder, start, total)
        with logs._lines, logs._events, logs._bar:
            yield logs
