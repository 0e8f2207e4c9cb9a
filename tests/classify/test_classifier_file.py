"""The classifier file: its versions, its size, and the intensity range that it implies."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import texcore as tc
from tests.support.commands import invoke_command
from texcore.classify.novelty import build_index


def read_layout(path):
    with safe_open(path, framework="numpy") as file:
        return json.loads(file.metadata()["texcore"]), set(file.keys())


@pytest.fixture
def released(project, tmp_path):
    with zipfile.ZipFile(project / "tests/fixtures/format_1.zip") as archive:
        archive.extractall(tmp_path / "released")
    return tmp_path / "released"


def test_classifier_rejects_corruption_newer_format_and_changed_weights(image_directory, tmp_path, monkeypatch):
    import timm
    from safetensors.torch import save_file as save_weights

    weights, file = tmp_path / "weights.safetensors", tmp_path / "classifier"
    save_weights(timm.create_model("test_vit").state_dict(), weights)
    fitted = tc.fit(image_directory, {"model": "test_vit", "weights": weights}, folds=2)
    fitted.save(file)
    pd.testing.assert_frame_equal(tc.load_classifier(file).predict(image_directory), fitted.predict(image_directory))
    save_weights(timm.create_model("test_vit").state_dict(), weights)
    with pytest.raises(tc.TexcoreError, match="no longer gives the features"):
        tc.load_classifier(file).predict(image_directory)
    save_file(load_file(file), tmp_path / "no_header")
    (tmp_path / "corrupt").write_bytes(file.read_bytes()[:-1] + bytes([file.read_bytes()[-1] ^ 1]))
    for name in ("no_header", "corrupt", "missing", "images/a/0.png"):
        with pytest.raises(tc.TexcoreError, match=f"Cannot read .*{name}"):
            tc.load_classifier(tmp_path / name)
    monkeypatch.setattr("texcore.classify.classifier_file.FORMAT", 1)
    with pytest.raises(tc.TexcoreError, match="Upgrade texcore"):
        tc.load_classifier(file)


def test_classifier_file_has_the_keys_of_format_2(image_directory, tmp_path):
    tc.fit(image_directory, "rgb-histogram", folds=2).save(tmp_path / "classifier")
    header, tensor_names = read_layout(tmp_path / "classifier")
    index_names = {f"index {name}" for name in ("centre", "scales", "basis", "directions", "norms", "ids")}
    novelty_names = {f"novelty {name}" for name in ("medians", "deviations", "threshold", "has blank")}
    assert tensor_names == {"weights", "bias", "witness 0", *index_names, *novelty_names}
    assert header["format"] == 2
    assert set(header) == {"format", "classes", "models", "choice", "about", "check"}
    assert set(header["models"][0]) == {"model", "preprocess", "pooling", "weights", "precision", "name"}
    assert set(header["choice"]) == {"parts", "classifier", "strength"}
    assert set(header["about"]) == {"dataset", "training_images", "estimate", "skipped", "provenance"}
    assert set(header["about"]["estimate"]) == {"accuracy", "low", "high", "method", "images", "mean_probability"}


def test_file_takes_under_600_bytes_per_training_image(image_directory, tmp_path):
    fitted = tc.fit(image_directory, "rgb-histogram", folds=2)
    sizes = []
    for count in (1000, 3000):
        index = build_index([np.random.RandomState(0).normal(size=(count, 512))], seed=0)
        ids = np.array([f"class/specimen/{row:05}.jpg" for row in range(count)])
        replace(fitted, detector=fitted.detector._replace(neighbors=index, ids=ids)).save(tmp_path / "classifier")
        sizes.append((tmp_path / "classifier").stat().st_size)
    assert (sizes[1] - sizes[0]) / 2000 < 600


def test_version_1_is_saved_as_version_1(released, tmp_path):
    tc.load_classifier(released / "descriptors.classifier").save(tmp_path / "copy")
    assert read_layout(tmp_path / "copy") == read_layout(released / "descriptors.classifier")


def test_version_1_writes_its_released_table_and_replaces_one(released):
    table_path = released / "descriptors_predictions.csv"
    expected = pd.read_csv(table_path)
    output = invoke_command("predict", released / "descriptors.classifier", released / "images", "-o", table_path)
    assert "has format 1. Fit it again" in output
    pd.testing.assert_frame_equal(pd.read_csv(table_path), expected, atol=1e-4)


def test_version_1_decodes_12_bit_files_as_16_bit(released, tmp_path):
    samples = np.random.RandomState(0).randint(0, 16, (64, 64))
    Image.fromarray((samples * 257).astype(np.uint16)).save(tmp_path / "wide.tif")
    Image.fromarray(samples.astype(np.uint8)).save(tmp_path / "dark.png")
    classifier = tc.load_classifier(released / "descriptors.classifier")
    actual, expected = (classifier.probabilities(tmp_path / name) for name in ("wide.tif", "dark.png"))
    np.testing.assert_array_equal(actual, expected)
    assert actual.attrs["intensity_range"] is None


def write_brightness_classes(root, convert, suffix):
    """Write two classes that differ only in brightness, so that scaling an image on its own changes its class."""
    rng = np.random.RandomState(0)
    for label, limit in (("dark", 48), ("light", 256)):
        (root / label).mkdir(parents=True)
        for index in range(6):
            Image.fromarray(convert(rng.randint(0, limit, (32, 32)), rng)).save(root / label / f"{index}{suffix}")
    return root


def convert_to_8_bits(levels, rng):
    return (levels + rng.randint(0, 16, levels.shape) // 16).astype(np.uint8)


def convert_to_12_bits(levels, rng):
    return (levels * 16 + rng.randint(0, 16, levels.shape)).astype(np.uint16)


def convert_to_16_bits(levels, rng):
    return (levels * 256 + rng.randint(0, 256, levels.shape)).astype(np.uint16)


def convert_to_kelvin(levels, rng):
    return (290 + (levels + rng.uniform(size=levels.shape)) / 25).astype(np.float32)


@pytest.mark.parametrize("convert", [convert_to_12_bits, convert_to_16_bits, convert_to_kelvin])
def test_single_image_is_decoded_with_the_training_range(convert, tmp_path):
    root = write_brightness_classes(tmp_path / "images", convert, ".tif")
    tc.fit(root, "rgb-histogram", folds=2).save(tmp_path / "classifier")
    table = tc.load_classifier(tmp_path / "classifier").predict(root / "dark/3.tif")
    assert table.loc[0, ["label", "is_known", "nearest_id"]].tolist() == ["dark", True, "dark/3.tif"]
    assert table.attrs["intensity_range"] == tc.load_dataset(root).intensity.get_range()


def test_training_and_new_images_may_differ_in_bit_depth(tmp_path):
    narrow = write_brightness_classes(tmp_path / "narrow", convert_to_8_bits, ".png")
    wide = write_brightness_classes(tmp_path / "wide", convert_to_12_bits, ".tif")
    file, table_path = tmp_path / "classifier", tmp_path / "predictions.csv"
    for training_images, new_images in ((wide, narrow), (narrow, wide)):
        invoke_command("fit", training_images, "--model=rgb-histogram", "--folds=2", "-o", file)
        output = invoke_command("predict", file, new_images, "-o", table_path)
        assert pd.read_csv(table_path)["label"].tolist() == ["dark"] * 6 + ["light"] * 6
    assert "Intensity range 0 to 4095 (from these images" in output
    output = invoke_command("predict", file, wide / "dark", "-o", table_path, "--intensity-range=0:4095")
    assert "Intensity range 0 to 4095 (as set)" in output
    assert set(pd.read_csv(table_path)["label"]) == {"dark"}


def test_range_that_was_set_in_training_is_reused(tmp_path):
    root = write_brightness_classes(tmp_path / "images", convert_to_12_bits, ".tif")
    file = tmp_path / "classifier"
    output = invoke_command("fit", root, "--model=rgb-histogram", "--folds=2", "--intensity-range=0:3000", "-o", file)
    assert "intensity range 0 to 3000 (as set)" in output
    output = invoke_command("predict", file, root, "-o", tmp_path / "predictions.csv")
    assert "Intensity range 0 to 3000 (as in training)" in output
