"""The intensity range of a data set, and the images that decode nearly flat."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import texcore as tc
from texcore.data import intensity
from texcore.data.images import convert_to_srgb
from texcore.data.intensity import LEGACY_PER_FILE_RANGE, IntensityScale, find_flat_images
from texcore.data.ranges import compute_statistics, scale_samples, select_range
from texcore.features.descriptors import histogram

PHOTOGRAPHS = [data.camera()[200:248, 230:294], data.grass()[:48, :64], data.coins()[30:78, 20:84]]
#: Conversions of 8-bit levels, given as floats, to other sample types and units.
ENCODINGS = {
    "10-bit shifted": lambda levels: (levels * 4).astype("u2"),
    "10-bit scaled": lambda levels: np.rint(levels * 1023 / 255).astype("u2"),
    "12-bit shifted": lambda levels: (levels * 16).astype("u2"),
    "12-bit scaled": lambda levels: np.rint(levels * 4095 / 255).astype("u2"),
    "12-bit truncated": lambda levels: (levels * 4095 / 255).astype("u2"),
    "14-bit shifted": lambda levels: (levels * 64).astype("u2"),
    "14-bit scaled": lambda levels: np.rint(levels * 16383 / 255).astype("u2"),
    "16-bit": lambda levels: (levels * 257).astype("u2"),
    "8-bit in 16": lambda levels: levels.astype("u2"),
    "signed 12-bit": lambda levels: (levels * 16 - 2048).astype("i2"),
    "fractions": lambda levels: (levels / 255).astype("f4"),
    "half-precision fractions": lambda levels: (levels / 255).astype("f2"),
    "centred": lambda levels: levels / 127.5 - 1,
    "nanometres": lambda levels: (levels * 3e-10).astype("f4"),
    "pascals": lambda levels: (levels * 7.3e5).astype("f4"),
    "kelvin": lambda levels: (300 + levels / 20).astype("f4"),
}


def create_levels(low=0, high=255):
    """Return three images whose 8-bit levels together span [low, high]."""
    stack = np.array(PHOTOGRAPHS, float)
    return np.rint(low + (stack - stack.min()) / np.ptp(stack) * (high - low))


def add_noise(levels):
    """Fill the gaps between the levels, as a sensor with more bits does."""
    return (levels + np.random.RandomState(0).uniform(-0.45, 0.45, levels.shape)).clip(0, 255)


def decode_arrays(arrays):
    intensity_range = select_range([compute_statistics(values) for values in arrays])
    return np.array([scale_samples(values, intensity_range) for values in arrays], int)


def decode_dataset(dataset):
    return np.array([np.asarray(dataset.image(row))[..., 0] for row in range(len(dataset))], int)


@pytest.fixture
def write_dataset(tmp_path):
    def write_arrays(arrays, name="set", **options):
        (tmp_path / name / "a").mkdir(parents=True, exist_ok=True)
        for index, values in enumerate(arrays):
            tifffile.imwrite(tmp_path / name / f"a/{index}.tif", values, **options)
        return tc.load_dataset(tmp_path / name)

    return write_arrays


@pytest.fixture
def measured_paths(monkeypatch):
    """A list of the files that are decoded for their statistics."""
    paths, read_statistics = [], intensity.read_statistics
    monkeypatch.setattr(intensity, "read_statistics", lambda path: paths.append(path) or read_statistics(path))
    return paths


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(low=st.integers(0, 200), span=st.integers(40, 255))
def test_8_bit_levels_are_restored_from_any_unit(encoding, low, span):
    # An offset is ambiguous if zero, or a rounder one, fits too.
    low %= {"signed 12-bit": 110, "centred": 110, "kelvin": 20}.get(encoding, 256)
    levels = create_levels(low, min(low + span, 255))
    assert np.array_equal(decode_arrays(ENCODINGS[encoding](levels)), levels)


@pytest.mark.parametrize("model", ["rgb-histogram", "lbp", "test_resnet"])
@pytest.mark.parametrize("encoding", ["10-bit scaled", "12-bit shifted", "14-bit shifted", "nanometres"])
def test_features_equal_those_of_the_8_bit_version(write_dataset, model, encoding):
    levels, options = create_levels(10, 60), {"weights": "random"} if model == "test_resnet" else {}
    expected = tc.extract(write_dataset(levels.astype("u1"), "8-bit"), model, **options)
    actual = tc.extract(write_dataset(ENCODINGS[encoding](levels)), model, **options)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("factor", "offset", "dtype", "expected"),
    [
        (4, 0, "u2", (0, 1023)),
        (16, 0, "u2", (0, 4095)),
        (16, 0, "i4", (0, 4095)),
        (64, 0, "u2", (0, 16383)),
        (257, 0, "u2", (0, 65535)),
        (16, -2048, "i2", (-2048, 2047)),
        (1 / 255, 0, "f4", (0, 1)),
        (1, 0, "f4", (0, 255)),
    ],
)
def test_sensor_data_gets_the_range_of_its_bit_depth(factor, offset, dtype, expected):
    arrays = (add_noise(create_levels(20, 200)) * factor + offset).astype(dtype)
    assert select_range([compute_statistics(values) for values in arrays]) == expected


def test_dim_left_aligned_data_has_16_bits():
    arrays = (add_noise(create_levels(5, 55)) * 16).astype("u2") << 4
    assert np.abs(decode_arrays(arrays) - create_levels(5, 55)).max() <= 1


@pytest.mark.parametrize(("factor", "offset", "dtype"), [(1e-12, 0, "f4"), (0.03, 291, "f8"), (6, 29_000, "u2")])
def test_continuous_data_is_scaled_from_its_extremes(factor, offset, dtype):
    arrays = (add_noise(create_levels()) * factor + offset).astype(dtype)
    assert np.abs(decode_arrays(arrays) - create_levels()).max() <= 1


@pytest.mark.parametrize("has_noise", [False, True])
@pytest.mark.parametrize(
    ("encoding", "defect", "count"),
    [
        ("12-bit shifted", 65535, 5),
        ("12-bit shifted", 4095, 5),
        ("12-bit shifted", np.arange(1, 13) * 5000, 12),
        ("12-bit shifted", 65535, 900),
        ("signed 12-bit", -32768, 900),
        ("fractions", -9999, 1),
        ("fractions", -9999, 2500),
        ("fractions", np.nan, 900),
        ("nanometres", np.inf, 900),
        ("nanometres", np.finfo("f4").min, 900),
        ("kelvin", 0, 900),
    ],
)
def test_hot_pixels_and_no_data_values_do_not_change_the_range(encoding, defect, count, has_noise):
    levels = create_levels() if has_noise else create_levels(10, 230)
    clean = ENCODINGS[encoding](add_noise(levels) if has_noise else levels)
    is_defect = np.zeros(clean.shape, bool)
    is_defect.flat[np.arange(count) * (97 if count < 20 else 1)] = True
    damaged = clean.copy()
    damaged[is_defect] = defect
    decoded = decode_arrays(damaged)
    assert np.abs(decoded - decode_arrays(clean))[~is_defect].max() <= (3 if has_noise else 0)
    assert (decoded[is_defect] == (255 if np.all(np.greater(defect, 0)) else 0)).all()


def test_small_bright_features_are_not_hot_pixels():
    values = np.random.RandomState(0).poisson(100, (400, 400)).astype("u2")
    values[50:53, 50:53] += 3000
    assert select_range([compute_statistics(values)]) == (0, 4095)


def test_declared_no_data_value_is_ignored_and_counted(write_dataset):
    arrays = (add_noise(create_levels(20, 200)) * 16).astype("i2")
    arrays[0, :20] = -999
    dataset = write_dataset(arrays, extratags=[(42113, "s", 0, "-999")])
    assert dataset.intensity.format_summary() == "intensity range 0 to 4095 (from the data; 1 image has no-data pixels)"


def test_one_range_serves_a_set_and_its_subsets(write_dataset):
    bright = (add_noise(create_levels()[0]) * 16).astype("u2")
    dataset = write_dataset([bright, bright // 4])
    subset = dataset.select(["a/1.tif"])
    assert np.abs(decode_dataset(subset)[0] - create_levels()[0] / 4).max() <= 1
    features = tc.extract(subset, "rgb-histogram")
    assert features.provenance["intensity_range"] == [0, 4095]
    assert np.array_equal(features.values[0], tc.extract(dataset, "rgb-histogram").values[1])
    assert np.abs(np.asarray(tc.read_image(subset.paths[0]))[..., 0] - create_levels()[0]).max() <= 1
    assert np.array_equal(decode_dataset(pickle.loads(pickle.dumps(subset))), decode_dataset(subset))


def test_dark_float_image_stays_dark(write_dataset):
    bright = add_noise(create_levels()[0]) * 1000 / 255
    assert decode_dataset(write_dataset([bright, bright / 1000]))[1].max() == 0


def test_full_range_set_with_a_dark_image_decodes_from_the_full_range(write_dataset):
    arrays = (add_noise(create_levels()) * np.array([257, 257, 10])[:, None, None]).astype("u2")
    assert np.array_equal(decode_dataset(write_dataset(arrays)), np.rint(arrays / 257))


@pytest.mark.parametrize("encoding", ["12-bit shifted", "16-bit"])
def test_8_bit_files_and_fractions_keep_their_scale_among_integers(write_dataset, encoding):
    levels = create_levels()
    dataset = write_dataset([ENCODINGS[encoding](levels[0]), levels[1].astype("u1"), ENCODINGS["fractions"](levels[2])])
    assert np.array_equal(decode_dataset(dataset), levels)


def test_integers_and_floats_in_different_units_are_refused(write_dataset):
    levels = create_levels()
    with pytest.raises(tc.TexcoreError, match=r"share one unit.*0\.tif.*1\.tif.*set intensity_range"):
        tc.extract(write_dataset([ENCODINGS["16-bit"](levels[0]), ENCODINGS["kelvin"](levels[1])]), "rgb-histogram")


def test_range_can_be_set_and_is_in_the_cache_key(write_dataset, tmp_path):
    dataset = write_dataset(ENCODINGS["12-bit shifted"](create_levels()))
    tc.extract(dataset, "rgb-histogram")
    features = tc.extract(dataset, "rgb-histogram", intensity_range=(0, 3 * 4080))
    expected = tc.extract(write_dataset(np.rint(create_levels() / 3).astype("u1"), "8-bit"), "rgb-histogram")
    assert np.array_equal(features, expected)
    features.save(tmp_path / "f.npz")
    assert tc.load_features(tmp_path / "f.npz").provenance == features.provenance
    assert features.provenance == expected.provenance | {"intensity_range": [0, 12240]}


@pytest.mark.parametrize("value", [(5, 5), (9, 1), (0, np.nan), (0, np.inf), (1, 2, 3), 4095, "09", ("a", "b")])
def test_invalid_range_is_refused(image_directory, value):
    with pytest.raises(tc.TexcoreError, match="intensity_range must be two finite numbers"):
        tc.extract(image_directory, "rgb-histogram", intensity_range=value)


def test_8_bit_set_is_not_measured_and_ignores_the_range(image_directory, measured_paths):
    for suffix in ("tif", "jpg", "bmp", "ppm"):
        Image.fromarray(PHOTOGRAPHS[0]).save(image_directory / f"a/photograph.{suffix}")
    features = tc.extract(image_directory, "rgb-histogram")
    assert "intensity_range" not in features.provenance
    assert tc.extract(image_directory, "rgb-histogram", intensity_range=(0, 9)).provenance == features.provenance
    assert (tc.load_dataset(image_directory).intensity.format_summary(), measured_paths) == ("", [])


@pytest.mark.parametrize("suffix", ["png", "pgm", "jp2"])
def test_other_16_bit_formats_have_a_range(tmp_path, suffix):
    Image.fromarray(ENCODINGS["12-bit scaled"](create_levels()[0])).save(tmp_path / f"a.{suffix}")
    assert IntensityScale([tmp_path / f"a.{suffix}"]).get_range() == (0, 4095)


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"bigtiff": True}])
@pytest.mark.parametrize("photometric", ["minisblack", "rgb"])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "f4"])
def test_only_unsigned_8_bit_tiff_is_not_measured(write_dataset, measured_paths, options, photometric, dtype):
    values = (np.dstack(PHOTOGRAPHS) if photometric == "rgb" else PHOTOGRAPHS[0]) // 2
    dataset = write_dataset([values.astype(dtype)], photometric=photometric, **options)
    assert (dataset.intensity.get_range(), len(measured_paths)) == ((None, 0) if dtype == "u1" else ((0, 255), 1))


def test_added_image_costs_one_image(write_dataset, measured_paths, monkeypatch):
    arrays = (add_noise(create_levels(20, 150)) * 16).astype("u2")
    tc.extract(write_dataset(arrays), "rgb-histogram")
    calls, describe = [], histogram.describe
    monkeypatch.setattr(histogram, "describe", lambda pixels: calls.append(1) or describe(pixels))
    tc.extract(write_dataset([*arrays, arrays[0] + 1000]), "rgb-histogram")
    assert (len(measured_paths), len(calls)) == (4, 1)


def test_unreadable_files_do_not_affect_the_range(write_dataset):
    arrays = ENCODINGS["nanometres"](create_levels())
    dataset = write_dataset([*arrays, arrays[0] * np.nan, arrays[0] * 9])
    dataset.paths[4].write_bytes(dataset.paths[4].read_bytes()[:900])
    features = tc.extract(dataset, "rgb-histogram", skip_unreadable=True)
    assert list(features.skipped) == ["a/3.tif", "a/4.tif"]
    assert features.provenance["intensity_range"] == pytest.approx([0, 255 * 3e-10], abs=1e-12)


def test_legacy_range_scales_each_file_as_decoder_1_did(write_dataset):
    levels = create_levels()
    kelvin = ENCODINGS["kelvin"](levels[1])
    dataset = write_dataset([ENCODINGS["12-bit shifted"](levels[0]), kelvin])
    dataset = replace(dataset, intensity=IntensityScale(dataset.paths, override=LEGACY_PER_FILE_RANGE))
    expected = [np.rint(levels[0] * 16 / 257), np.rint(kelvin * (255 / kelvin.max()))]
    assert np.array_equal(decode_dataset(dataset), expected)


def test_in_memory_image_is_converted_like_a_file():
    levels = create_levels()[0]
    image = Image.fromarray(ENCODINGS["12-bit shifted"](levels))
    assert np.array_equal(convert_to_srgb(image).getchannel(0), levels)
    assert np.array_equal(convert_to_srgb(image, intensity_range=(0, 12240)).getchannel(0), np.rint(levels / 3))


def test_synthesis_uses_the_range_of_the_set(write_dataset):
    levels = create_levels()
    dataset = write_dataset(ENCODINGS["12-bit shifted"](levels))
    for divisor, options in (1, {}), (3, {"intensity_range": (0, 12240)}):
        sources = write_dataset(np.rint(levels / divisor).astype("u1"), f"8-bit {divisor}")
        expected = tc.stimulus_set(sources, "noise", size=32).dataset
        stimuli = tc.stimulus_set(dataset, "noise", size=32, **options)
        assert stimuli.dataset.digests() == expected.digests()
        assert stimuli.provenance["settings"]["intensity_range"] == [0, 4080 * divisor]
        assert "intensity_range" not in tc.extract(stimuli, "rgb-histogram").provenance
        texture = tc.synthesize({"a/0.tif": dataset.paths[0]}, "noise", size=32, **options)["a/0.tif"]
        assert np.array_equal(texture.convert("RGB"), expected.image(0))


def test_flat_images_are_found_with_the_range_of_the_set(write_dataset):
    texture = ENCODINGS["16-bit"](create_levels()[0])
    blank = np.full(texture.shape, 255, "u1")
    blank[0, :3] = 0
    dataset = write_dataset([texture, texture // 16, blank, (texture // 257).astype("u1"), texture])
    dataset.paths[4].write_bytes(b"")
    assert find_flat_images(dataset) == ["a/1.tif", "a/2.tif"]
    assert find_flat_images(tc.load_dataset(dataset, intensity_range=(0, 4095))) == ["a/2.tif"]
