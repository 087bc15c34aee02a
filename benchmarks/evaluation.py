"""Times `rgbd-jax eval` beside PySODMetrics on the same files, and compares their scores.

    python benchmarks/evaluation.py MAPS MASKS --peer PYTHON

The pairs are repeated to make 1,000. PYTHON is that of an environment with pysodmetrics==1.6.2.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from timing import COMMAND, link, run

PEER = """
import json, os, sys, warnings
import cv2, py_sod_metrics as sod
warnings.simplefilter("ignore")
root, weighted = sys.argv[1], "--weighted-f" in sys.argv
measures = [sod.MAE(), sod.Smeasure(), sod.Fmeasure(), sod.Emeasure()]
measures += [sod.WeightedFmeasure()] * weighted
for name in os.listdir(f"{root}/masks"):
    saliency, mask = (cv2.imread(f"{root}/{part}/{name}", 0) for part in ("maps", "masks"))
    if saliency.shape != mask.shape:
        saliency = cv2.resize(saliency, mask.shape[::-1])
    for measure in measures:
        measure.step(saliency, mask)
found = {name: value for measure in measures for name, value in measure.get_results().items()}
scores = {"mae": found["mae"], "s_measure": found["sm"]}
for letter in "fe":
    curve, scores[f"adaptive_{letter}"] = found[f"{letter}m"]["curve"], found[f"{letter}m"]["adp"]
    scores[f"max_{letter}"], scores[f"mean_{letter}"] = curve.max(), curve.mean()
scores.update({"weighted_f": found["wfm"]} if weighted else {})
json.dump(scores, open(f"{root}/peer.json", "w"))
"""


def lay_out(maps: Path, masks: Path, root: Path, count: int) -> list[str | Path]:
    """Returns our command for `count` pairs under `root`."""
    names = sorted(path.name for path in masks.glob("*.png"))
    for index in range(count):
        for source, part in ((maps, "maps"), (masks, "masks")):
            link(source / names[index % len(names)], root / part / f"{index}.png")
    return [
        *COMMAND,
        "eval",
        "--pred",
        root / "maps",
        "--gt",
        root / "masks",
        "--json",
        root / "ours.json",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", type=Path)
    parser.add_argument("masks", type=Path)
    parser.add_argument("--peer", required=True)
    parser.add_argument("--memory", action="store_true", help="also score 10,000 pairs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "small")
        command = lay_out(options.maps, options.masks, root, 1000)
        for flag in ("--weighted-f", "--no-weighted-f"):
            ours = statistics.median_low(run(*command, flag) for _ in range(3))
            peer = run(options.peer, "-c", PEER, root, flag)
            found, expected = (
                json.loads((root / f"{n}.json").read_text()) for n in ("ours", "peer")
            )
            gap = max(abs(found[name] - value) for name, value in expected.items())
            print(
                f"{flag}: ours {ours.seconds:.2f} s and {ours.megabytes:.0f} MB, PySODMetrics "
                f"{peer.seconds:.2f} s: {peer.seconds / ours.seconds:.1f}x; scores within {gap:.0e}"
            )
        if options.memory:
            large = run(*lay_out(options.maps, options.masks, Path(folder, "large"), 10_000))
            print(f"10,000 pairs: {large.seconds:.1f} s and {large.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
