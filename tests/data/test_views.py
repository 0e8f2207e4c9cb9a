"""Views, and their cache keys."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import texcore as tc
from texcore.data.views import CHANGES, Augmented, GreyDisc, Illuminant, Window, _KeyedView

NOISE = Image.fromarray(np.random.RandomState(0).randint(64, 192, (384, 384), np.uint8)).convert("RGB")


def get_grey_levels(image):
    return np.asarray(image)[..., 0].astype(float)


@given(st.integers(-360, 360), st.integers(64, 200), st.integers(64, 200))
def test_rotation_adds_no_fill_pixels(degrees, width, height):
    view = CHANGES["rotation"].create_views([degrees])[degrees]
    assert np.abs(get_grey_levels(view(Image.new("RGB", (width, height), (150,) * 3))) - 150).max() <= 1


def test_rotation_is_anticlockwise():
    original, rotated = (get_grey_levels(view(NOISE)) for view in CHANGES["rotation"].create_views([90]).values())
    assert np.abs(np.rot90(original) - rotated).max() <= 2


@pytest.mark.parametrize(("change", "levels"), [("rotation", [7, 30, 45]), ("scale", [0.6, 1.6])])
def test_blur_varies_less_than_with_bilinear_rotation(change, levels):
    def measure_blur(pixels):  # in white noise, only resampling correlates neighbours
        return np.corrcoef(pixels[:, 1:].ravel(), pixels[:, :-1].ravel())[0, 1]

    views = [get_grey_levels(view(NOISE)) for view in CHANGES[change].create_views(levels).values()]
    rotated = get_grey_levels(NOISE.rotate(30, Image.Resampling.BILINEAR))[80:-80, 80:-80]
    bilinear_blur = measure_blur(rotated) - measure_blur(get_grey_levels(NOISE))
    assert len({view.shape for view in views}) == 1
    assert np.ptp([measure_blur(view) for view in views]) < bilinear_blur / 6


def test_scale_magnifies_by_level():
    stripes = Image.fromarray(np.tile(128 + 100 * np.sin(np.arange(384) * 2 * np.pi / 12), (384, 1))).convert("RGB")
    rows = [get_grey_levels(view(stripes))[0] for view in CHANGES["scale"].create_views([0.5, 2]).values()]
    assert [np.abs(np.fft.rfft(row - row.mean())).argmax() for row in rows] == [32, 16, 8]


def test_base_illuminant_is_identity():
    assert np.array_equal(Illuminant(6500)(NOISE), NOISE)


def test_incandescent_illuminant_matches_cie_a():
    from skimage.color import xyz2rgb

    # CIE illuminant A is a black body at 2856 K, with XYZ (1.0985, 1, 0.3558). 6500 K is only close to D65.
    expected = 255 * xyz2rgb(np.array([1.0985, 1, 0.3558]) / 1.845)
    assert Illuminant(2856)(Image.new("RGB", (1, 1), "white")).getpixel((0, 0)) == pytest.approx(expected, abs=6)


@pytest.mark.parametrize("levels", [45, "45", "", None])
def test_levels_that_are_not_a_list_are_rejected(levels):
    with pytest.raises(tc.TexcoreError, match=f"must be a list of numbers from -360 to 360; got {levels!r}"):
        CHANGES["rotation"].create_views(levels)


def test_levels_out_of_range_are_rejected():
    with pytest.raises(tc.TexcoreError, match=r"from 0\.25 to 4; got \[0\]"):
        CHANGES["scale"].create_views([0])


def test_grey_disc_is_grey_and_circular():
    pixels = np.asarray(GreyDisc(200)(Image.new("RGB", (90, 60), "red")), float)
    assert np.ptp(pixels, axis=2).max() == 0
    assert (pixels[0, 0, 0], pixels[100, 100, 0]) == (128, 76)
    assert np.mean((128 - pixels) / 52) == pytest.approx(np.pi / 4, abs=0.002)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (Window(0.6, 0.4), "Window(side=0.6, resolution=0.4, degrees=0.0)"),
        (CHANGES["rotation"].create_views([30])[30], "Window(side=0.6, resolution=0.39999999999999997, degrees=30.0)"),
        (CHANGES["scale"].create_views([0.5, 2])[2], "Window(side=0.25, resolution=0.16666666666666666, degrees=0.0)"),
        (CHANGES["illuminant"].create_views([2856])[2856], "Illuminant(kelvin=2856.0)"),
        (GreyDisc(), "GreyDisc(size=256)"),
        (Augmented(1, 15.0), "Augmented(number=1, degrees=15.0, size=224)"),
    ],
)
def test_repr_matches_released_cache_key(view, expected):
    assert repr(view) == expected


def test_cache_key_is_independent_of_python_names():
    @dataclass(frozen=True, repr=False)
    class Renamed(_KeyedView):
        KEY_NAMES = GreyDisc.KEY_NAMES
        diameter: int

    assert repr(Renamed(256)) == "GreyDisc(size=256)"


def test_subclass_does_not_share_cache_key():
    class PlainSubclass(GreyDisc):
        pass

    @dataclass(frozen=True)
    class DataclassSubclass(GreyDisc):
        gain: float = 2.0

    assert repr(PlainSubclass()).endswith(".PlainSubclass(size=256)")
    assert repr(DataclassSubclass()).endswith(".DataclassSubclass(size=256, gain=2.0)")
