"""Times SIFT flow on pairs of photos, on one core, and compares it with Ce Liu's C++.

    python benchmarks/sift_flow.py PHOTOS [--size 128] [--pairs 20] [--peer LIBRARY]

LIBRARY is a shared library around Liu's `BPFlow` class that solves one pyramid level:

    double discrete_flow(uint8 *first, uint8 *second, int height, int width, double alpha,
                         double d, double gamma, int iterations, int hierarchy, int radius,
                         int *flow)

`flow` is height x width x (rows, columns): the windows' centres going in, the result coming out.
Both sides get the same descriptors. Our time includes the pyramid; the peer's is its C++ alone.
"""

import argparse
import ctypes
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from rgbd_jax.transfer.flow import FlowSettings, flow_energy, matching_costs, sift_flow
from rgbd_jax.transfer.sift import dense_sift

SETTINGS = FlowSettings()


def halve_like_matlab(descriptors: np.ndarray) -> np.ndarray:
    """Blurs and shrinks with anti-aliased bicubic weights, as Liu's MATLAB driver does."""
    blurred = cv2.GaussianBlur(descriptors, (5, 5), 0.67, borderType=cv2.BORDER_REPLICATE)
    size = (-(-blurred.shape[1] // 2), -(-blurred.shape[0] // 2))
    planes = (Image.fromarray(plane) for plane in np.moveaxis(blurred, -1, 0))
    return np.dstack([np.array(plane.resize(size, Image.Resampling.BICUBIC)) for plane in planes])


def peer_flow(
    library: ctypes.CDLL, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Runs the schedule of Liu's demo. Returns the flow, its own energy figure and the seconds."""
    solve = library.discrete_flow
    pixels, whole = np.ctypeslib.ndpointer(np.uint8, flags="C"), ctypes.c_int
    solve.argtypes = [pixels, pixels, whole, whole, *[ctypes.c_double] * 3, *[whole] * 3]
    solve.argtypes += [np.ctypeslib.ndpointer(np.int32, flags="C")]
    solve.restype = ctypes.c_double
    pyramid = [(first, second)]
    for _ in range(SETTINGS.levels - 1):
        pyramid.append((halve_like_matlab(pyramid[-1][0]), halve_like_matlab(pyramid[-1][1])))
    flow, energy, seconds = np.zeros((1, 1, 2), np.int32), 0.0, 0.0
    for level, (source, target) in reversed(list(enumerate(pyramid))):
        above = SETTINGS.levels - 1 - level
        search = (30, above, SETTINGS.radius + level) if above else (60, 2, SETTINGS.top_radius)
        weights = SETTINGS.alpha, SETTINGS.limit, SETTINGS.eta * 2**level
        doubled = cv2.resize(2.0 * flow, source.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        flow = np.rint(doubled).astype(np.int32)
        start = time.thread_time()
        energy = solve(source, target, *source.shape[:2], *weights, *search, flow)
        seconds += time.thread_time() - start
    return flow, energy, seconds


def compare(first: np.ndarray, second: np.ndarray, library: ctypes.CDLL | None) -> list[float]:
    """Returns our seconds; with a peer, also its seconds and two ratios of energies."""
    start = time.thread_time()
    ours = sift_flow(first, second)
    seconds = time.thread_time() - start
    if library is None:
        return [seconds]
    theirs, reported, peer_seconds = peer_flow(library, first, second)
    # Leaving the picture is priced from the peer's windows, so that its energy judges both.
    _, outside = matching_costs(first, second, theirs - SETTINGS.radius, 2 * SETTINGS.radius + 1)
    energy, peer_energy = (flow_energy(first, second, flow, outside) for flow in (ours, theirs))
    return [seconds, peer_seconds, energy / peer_energy, peer_energy / reported]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photos", type=Path)
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer", type=Path)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    paths = sorted(options.photos.iterdir())
    library = ctypes.CDLL(str(options.peer.resolve())) if options.peer else None

    def describe(index: int) -> np.ndarray:
        photo = Image.open(paths[index]).convert("RGB").resize((options.size, options.size))
        return dense_sift(np.array(photo))

    sift_flow(describe(0), describe(0))  # Compiles, or loads the compiled code.
    random = np.random.default_rng(options.seed)
    pairs = (random.choice(len(paths), 2, replace=False) for _ in range(options.pairs))
    results = np.array([compare(describe(a), describe(b), library) for a, b in pairs]).T
    print(f"{options.pairs} pairs at {options.size} px: {1000 * results[0].mean():.1f} ms a pair")
    if library:
        seconds, peer_seconds, ratio, agreement = results
        speed = peer_seconds.mean() / seconds.mean()
        print(f"peer: {1000 * peer_seconds.mean():.1f} ms a pair, {speed:.1f} times ours")
        print(f"energy, ours / peer: mean {ratio.mean():.3f}, worst {ratio.max():.3f}")
        print(f"peer's energy, by flow_energy / by its own count: {agreement.mean():.3f}")


if __name__ == "__main__":
    main()
