import zipfile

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
from rgbd_jax.images.holes import find_holes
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
    "unity.exr": exr({"R": METRES, "G": 0 * METRES, "B": 0 * METRES, "A": 0 * METRES + 1}),
    "blender.exr": exr(
        {f"Scene.Combined.{c}": METRES[::-1, ::-1] for c in "RGBA"}
        | {f"Scene.Normal.{c}": -METRES for c in "XYZ"}
        | {"Scene.Depth.Z": METRES}
    ),
    "compositor.exr": exr({"Depth.V": METRES, "Mist.V": -METRES}),
    "parts.exr": lambda path: OpenEXR.File(
        [
            OpenEXR.Part({}, dict.fromkeys("RGB", -METRES), name="Combined"),
            OpenEXR.Part({}, {"V": METRES}, name="Depth"),
        ]
    ).write(str(path)),
    "batch.npy": lambda path: np.save(path, METRES[None, None]),
    "both ends.npy": lambda path: np.save(path, METRES[None, ..., None]),
    "one.npz": lambda path: np.savez_compressed(path, anything=METRES[None]),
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


CODES = [
    *((MILLIMETRES, code) for code in (0, 65535)),
    *((MILLIMETRES.astype(np.int16), code) for code in (-1, -32768, 32767)),
    (MILLIMETRES.astype(np.int32), 2**31 - 1),
    (MILLIMETRES.astype(np.float32), 65535),
    (MILLIMETRES.astype(np.float16), 65504),
    *(
        (METRES, code)
        for code in (0, np.nan, np.inf, -np.inf, 1e10, 3.4e38, -9999, -1, 100, 65.535)
    ),
    (MILLIMETRES.astype(np.int32), 99999),
]


@pytest.mark.parametrize(("clean", "code"), CODES)
@pytest.mark.parametrize("near", ["dark", None])
@pytest.mark.parametrize("rows", [1, 18])
def test_a_code_leaves_the_range_to_the_readings(clean, code, near, rows):
    raw = clean.copy()
    raw[:rows] = code
    expected = NEAR_HIGH if near else 1 - NEAR_HIGH
    np.testing.assert_allclose(normalise_depth(raw, near)[rows:], expected[rows:], atol=2e-3)


def test_several_codes_in_one_frame_are_all_holes():
    raw = MILLIMETRES.astype(np.float32)
    raw[:10] = np.repeat([-9999, -1, 65504, 65535, 1e10], 2)[:, None]
    np.testing.assert_allclose(normalise_depth(raw, "dark")[10:], NEAR_HIGH[10:], atol=1e-6)


@pytest.mark.parametrize("raw", [-METRES, METRES - 2.05, 1 / METRES])
def test_negative_and_small_readings_are_no_codes(raw):
    assert not find_holes(raw).any()


@pytest.mark.parametrize("clean", [MILLIMETRES, METRES, (NARROW - 13) * 8])
def test_masked_and_transparent_pixels_are_holes(clean):
    lost = np.zeros(clean.shape, bool)
    lost[5] = True
    wrong = np.where(lost, clean.max(), clean)
    for raw in (np.ma.masked_array(wrong, lost), np.dstack([wrong, ~lost])):
        np.testing.assert_allclose(normalise_depth(raw, "dark"), NEAR_HIGH, atol=1e-6)


@pytest.mark.parametrize(
    ("wall", "near"),
    [
        (np.linspace(0, 9000, 32), None),
        (np.linspace(0, 9000, 32), "bright"),
        (np.linspace(5000, 15000, 32), "bright"),
        (np.linspace(130, 2600, 32), "bright"),
        (np.linspace(3300, 19600, 32), None),
        (np.linspace(20000, 30000, 32), None),
        (np.full(32, 20000), None),
    ],
)
def test_a_stretched_map_keeps_its_nearest_object(wall, near):
    raw = np.tile(wall, (24, 1)).astype(np.uint16)
    raw[:, 0], raw[8:16, 10:20] = max(raw[0, 0], 100), 65535
    depth = normalise_depth(raw, near)
    assert (depth[8:16, 10:20] == 1).all() and depth[:8].max() < 0.3


def box_before_a_wall():
    raw = np.full((120, 160), 3000, np.uint16)
    raw[40:90, 60:110] = 1000
    return raw


def test_a_shadow_takes_the_wall_and_a_hole_in_the_object_takes_the_object():
    clean = box_before_a_wall()
    raw = clean.copy()
    raw[40:90, 48:60] = raw[34:40, 60:110] = raw[42:45, 62:66] = raw[:, :6] = raw[55:80, 75:100] = 0
    np.testing.assert_array_equal(normalise_depth(raw, "dark"), clean == 1000)
    np.testing.assert_array_equal(normalise_depth(raw.T, "dark"), clean.T == 1000)
    assert normalise_depth(raw)[60, 58] == 0  # Without a polarity, the nearest reading.


def test_a_cameras_margin_is_no_part_of_a_wide_hole_that_it_touches():
    raw = np.tile(np.linspace(3000, 1000, 120), (160, 1)).T.astype(np.uint16)
    raw[:, :4] = raw[30:60, :40] = 0
    depth = normalise_depth(raw, "dark")
    assert not depth[30:60, :40].any() and depth[110:, :4].min() > 0.9


def test_a_sky_is_the_farthest_thing():
    disparity = np.zeros((120, 160), np.float32)
    disparity[100:], disparity[4:100, 60:110] = np.linspace(5, 60, 20)[:, None], 50
    assert not normalise_depth(disparity, "bright")[disparity == 0].any()


@pytest.mark.parametrize("near", [b"dark", np.bytes_(b"dark"), np.array("dark", object)])
def test_a_polarity_may_come_as_tfds_gives_it(near):
    np.testing.assert_allclose(normalise_depth(METRES, near), NEAR_HIGH, atol=1e-6)
    np.testing.assert_allclose(normalise_depth(METRES, b""), 1 - NEAR_HIGH, atol=1e-6)


def test_a_choice_of_arrays_or_layers_is_not_guessed(tmp_path):
    np.savez(tmp_path / "d.npz", left=METRES, right=METRES)
    exr({"Left.Depth.Z": METRES, "Right.Depth.Z": METRES})(tmp_path / "d.exr")
    for name in ("d.npz", "d.exr"):
        with pytest.raises(InputError, match=rf"(?i){name} should hold one .*left.*right"):
            read_depth(tmp_path / name)


def test_an_oversized_array_is_refused_from_its_header(tmp_path):
    with (tmp_path / "d.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1, 1, 11_000, 11_000)}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "d.npz", "w") as archive:
        archive.write(tmp_path / "d.npy", "depth.npy")
    (tmp_path / "d.pfm").write_bytes(b"Pf\n11000 11000\n-1.0\n")
    for name in ("d.npy", "d.npz", "d.pfm"):
        with pytest.raises(InputError, match=f"{name} is larger than the limit"):
            read_depth(tmp_path / name)


@pytest.mark.parametrize("outlier", [60000, 65535])
def test_one_outlier_does_not_set_the_range(outlier):
    raw = MILLIMETRES.copy()
    raw[5, 31] = outlier
    errors = np.abs(normalise_depth(raw, "dark") - NEAR_HIGH)
    assert errors[5, 31] < 0.04 and np.count_nonzero(errors > 1e-6) <= 1


@pytest.mark.parametrize("value", [np.uint8(7), np.uint16(0), np.uint16(900), np.float32("nan")])
def test_flat_and_empty_depth_is_grey(value):
    assert (normalise_depth(np.full((8, 8), value), "dark") == 0.5).all()


@given(
    arrays(np.float32, st.tuples(st.integers(1, 9), st.integers(1, 9))),
    st.sampled_from(["dark", "bright", None]),
)
def test_any_depth_lands_in_the_unit_range(raw, near):
    depth = normalise_depth(raw, near)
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
