import cv2
import numpy as np
import OpenEXR
import pytest
import scipy.io
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from rgbd_jax import InputError
from rgbd_jax.images import normalise_depth, read_depth
from rgbd_jax.images.depth import resized_depth
from tests.support import save

# 1000 to 4100 mm from left to right, in columns so that clipping the extremes changes nothing.
MILLIMETRES = np.tile(np.arange(1000, 4200, 100, dtype=np.uint16), (24, 1))
METRES = MILLIMETRES.astype(np.float32) / 1000
NEAR_HIGH = np.tile(np.linspace(1, 0, 32), (24, 1))


def three(values):
    return np.dstack([values] * 3)


def exr(channels):
    return lambda path: OpenEXR.File({}, {k: v.copy() for k, v in channels.items()}).write(
        str(path)
    )


def pfm(path):
    path.write_bytes(b"Pf\n32 24\n-1.0\n" + METRES[::-1].astype("<f4").tobytes())


def palette(path):
    picture = Image.fromarray(255 - NARROW)  # Indices that run against their grey levels.
    picture.putpalette(np.repeat(np.arange(255, -1, -1, np.uint8), 3).tobytes())
    save(path, picture)


NARROW = (13 + np.tile(np.arange(32), (24, 1))).astype(np.uint8)
WRITERS = {
    "8-bit narrow.png": lambda path: save(path, NARROW),
    "8-bit from zero.bmp": lambda path: save(path, (NARROW - 13) * 8),
    "8-bit three.png": lambda path: save(path, three(NARROW)),
    "8-bit palette.png": palette,
    "16-bit.png": lambda path: save(path, MILLIMETRES),
    "16-bit three.png": lambda path: cv2.imwrite(str(path), three(MILLIMETRES)),
    "16-bit.pgm": lambda path: cv2.imwrite(str(path), MILLIMETRES),
    "16-bit three.tif": lambda path: tifffile.imwrite(path, three(MILLIMETRES), photometric="rgb"),
    "16-bit big-endian.tif": lambda path: tifffile.imwrite(path, MILLIMETRES, byteorder=">"),
    "float.tiff": lambda path: tifffile.imwrite(path, METRES),
    "double.tiff": lambda path: tifffile.imwrite(path, METRES.astype(float)),
    "lzw.tiff": lambda path: tifffile.imwrite(path, METRES, compression="lzw", predictor=True),
    "half.tiff": lambda path: tifffile.imwrite(path, NARROW.astype(np.float16)),
    "float.pfm": pfm,
    "z.exr": exr({"Z": METRES}),
    "three.exr": exr(dict.fromkeys("RGB", METRES)),
    "float.npy": lambda path: np.save(path, METRES),
    "channel.npy": lambda path: np.save(path, METRES[..., None]),
    "integers.npy": lambda path: np.save(path, MILLIMETRES.astype(">i4")),
    "one.mat": lambda path: scipy.io.savemat(path, {"d": METRES, "scale": 1}),
    "nlpr.mat": lambda path: scipy.io.savemat(
        path, {"rawDepth": MILLIMETRES, "smoothedDepth": METRES * 0}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_depth(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_allclose(
        normalise_depth(read_depth(tmp_path / name), "dark"), NEAR_HIGH, atol=1e-6
    )


def test_pfm_rows_are_stored_bottom_up(tmp_path):
    (tmp_path / "d.pfm").write_bytes(b"Pf\n1 2\n-1.0\n" + np.array([1, 2], "<f4").tobytes())
    assert read_depth(tmp_path / "d.pfm").tolist() == [[2], [1]]


def test_either_polarity_gives_the_same_depth():
    np.testing.assert_array_equal(
        normalise_depth(6000 - MILLIMETRES, "bright"), normalise_depth(MILLIMETRES, "dark")
    )


@pytest.mark.parametrize(
    ("clean", "hole"),
    [
        (MILLIMETRES, 0),
        *((METRES, hole) for hole in (0, np.nan, np.inf, -np.inf)),
    ],
)
def test_holes_are_filled_from_the_nearest_reading(clean, hole):
    raw = clean.copy()
    raw[:, :2] = hole
    expected = np.tile(np.r_[1, 1, np.linspace(1, 0, 30)], (24, 1))
    np.testing.assert_allclose(normalise_depth(raw, "dark"), expected, atol=1e-6)


def test_a_range_that_ends_at_65535_keeps_its_top():
    raw = np.where(MILLIMETRES < 2000, 65535, 20000).astype(np.uint16)
    np.testing.assert_array_equal(normalise_depth(raw, "bright"), MILLIMETRES < 2000)


@pytest.mark.parametrize("outlier", [60000, 65535])
def test_one_outlier_does_not_set_the_range(outlier):
    raw = MILLIMETRES.copy()
    raw[5, 31] = outlier
    errors = np.abs(normalise_depth(raw, "dark") - NEAR_HIGH)
    assert errors[5, 31] < 0.04 and np.count_nonzero(errors > 1e-6) <= 1


@pytest.mark.parametrize("value", [np.uint8(7), np.uint16(0), np.uint16(900), np.float32("nan")])
def test_flat_and_empty_depth_is_grey(value):
    assert (normalise_depth(np.full((8, 8), value), "dark") == 0.5).all()


@given(arrays(np.float32, st.tuples(st.integers(1, 9), st.integers(1, 9))))
def test_any_depth_lands_in_the_unit_range(raw):
    depth = normalise_depth(raw, "dark")
    assert depth.dtype == np.float32
    assert ((depth >= 0) & (depth <= 1)).all()


@pytest.mark.parametrize("palette", [False, True])
def test_a_rainbow_is_refused(tmp_path, palette):
    rainbow = Image.fromarray(cv2.applyColorMap((NARROW - 13) * 8, cv2.COLORMAP_JET))
    with pytest.raises(InputError, match=r"d\.png is a colourised.*16-bit PNG"):
        read_depth(save(tmp_path / "d.png", rainbow.quantize() if palette else rainbow))


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "d.npy", np.array([{}], object))
    with pytest.raises(InputError, match="pickled"):
        read_depth(tmp_path / "d.npy")


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(InputError, match=name):
        read_depth(path)


def test_a_huge_map_shrinks_as_it_would_whole():
    rows, columns = np.indices((2100, 3300), np.uint16)
    raw = (1000 + rows + 900 * (columns > 1650)).astype(np.uint16)
    raw[500:520, 100:130] = 0
    centres = (np.arange(50) + 0.5) / 50
    expected = (2100 * centres[:, None] + 900 * (centres > 0.5)) / 3000
    assert np.abs(resized_depth(raw, "bright", (50, 50)) - expected).max() < 0.01
