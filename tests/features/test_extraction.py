"""The feature cache and unreadable images. All models share this code, so the tests use the histogram."""

import errno
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import texcore as tc
from texcore.features.descriptors import histogram
from texcore.files import get_cache_directory

MODEL = "rgb-histogram"


@pytest.fixture
def encode_calls(monkeypatch):
    """A list with one entry per encoded image."""
    calls, describe = [], histogram.describe
    monkeypatch.setattr(histogram, "describe", lambda pixels: calls.append(1) or describe(pixels))
    return calls


@pytest.fixture
def large_directory(make_images):
    """Shards of 64, 64 and 22 images."""
    return make_images((f"{n % 2}/{n}.png" for n in range(150)), "large")


def assert_histograms_match(features, root):
    for id_, row in zip(features.ids, features.values, strict=True):
        pixels = np.asarray(tc.read_image(root / id_)).reshape(-1, 3)
        counts = np.histogramdd(pixels, 8, [(0, 256)] * 3)[0].ravel()
        np.testing.assert_allclose(row, 100 * counts / len(pixels), rtol=1e-6)


def list_shards():
    return sorted(get_cache_directory().rglob("*.safetensors"), key=lambda path: path.stat().st_size)


def test_cache_is_keyed_by_image_content(image_directory, make_images, encode_calls):
    assert np.asarray(tc.extract(image_directory, MODEL)).shape == (12, 512)
    moved = image_directory.rename(image_directory.with_name("moved"))
    (moved / "a/0.png").rename(moved / "b/renamed.png")
    shutil.copy(moved / "a/1.png", moved / "c/copy.png")
    tc.extract(moved, MODEL)
    assert len(encode_calls) == 12
    make_images(["a/added.png", "b/1.png"], "moved")
    assert_histograms_match(tc.extract(moved, MODEL), moved)
    assert len(encode_calls) == 14


@pytest.mark.parametrize(
    "corrupt", [lambda b: b"", lambda b: b[:20], lambda b: b[:-9], lambda b: b[:-1] + b"\x42", lambda b: bytes(len(b))]
)
def test_only_the_corrupt_shard_is_recomputed(large_directory, encode_calls, corrupt):
    tc.extract(large_directory, MODEL)
    list_shards()[0].write_bytes(corrupt(list_shards()[0].read_bytes()))
    assert_histograms_match(tc.extract(large_directory, MODEL), large_directory)
    assert len(encode_calls) == 150 + 22


def test_full_disk_preserves_finished_shards(large_directory, encode_calls, monkeypatch):
    write = Path.write_bytes

    def write_until_full(path, content):
        if list_shards():
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        with pytest.raises(OSError, match=r"Cannot write .*No space left"):
            tc.extract(large_directory, MODEL)
    assert not list(get_cache_directory().rglob("*.part"))
    encode_calls.clear()
    assert_histograms_match(tc.extract(large_directory, MODEL), large_directory)
    assert len(encode_calls) == 150 - 64


def test_sigkill_during_write_loses_one_shard(large_directory, encode_calls):
    script = f"""
import os, sys, pathlib, texcore
write, written = pathlib.Path.write_bytes, []
def write_and_kill(path, content):
    written.append(write(path, content[:100] if len(written) == 2 else content))
    if len(written) == 3:
        os.kill(os.getpid(), 9)
pathlib.Path.write_bytes = write_and_kill
texcore.extract(sys.argv[1], "{MODEL}")
"""
    assert subprocess.run([sys.executable, "-c", script, large_directory]).returncode == -signal.SIGKILL
    assert_histograms_match(tc.extract(large_directory, MODEL), large_directory)
    assert len(encode_calls) == 22


def test_processes_share_a_cache(large_directory, tmp_path, encode_calls):
    outputs = [tmp_path / f"{index}.npz" for index in range(3)]
    command = [sys.executable, "-m", "texcore", "extract", large_directory, "--model", MODEL, "-o"]
    processes = [subprocess.Popen([*command, output]) for output in outputs]
    assert [process.wait() for process in processes] == [0, 0, 0]
    for features in [*map(tc.load_features, outputs), tc.extract(large_directory, MODEL)]:
        assert_histograms_match(features, large_directory)
    assert not encode_calls


def test_unreadable_images_are_listed_and_the_rest_cached(image_directory, encode_calls):
    (image_directory / "a/0.png").write_bytes((image_directory / "a/0.png").read_bytes()[:200])
    (image_directory / "b/phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    (image_directory / "c/link.png").symlink_to("nowhere")
    with pytest.raises(tc.UnreadableImagesError, match=r"(?s)3 image.*a/0\.png.*phone\.HEIC.*link\.png"):
        tc.extract(image_directory, MODEL)
    features = tc.extract(image_directory, MODEL, skip_unreadable=True)
    assert len(encode_calls) == len(features) == 11
    assert list(features.skipped) == ["a/0.png", "b/phone.HEIC", "c/link.png"]
    assert_histograms_match(features, image_directory)
    dataset = tc.load_dataset(image_directory)
    assert set(tc.predict_splits(features, dataset)["id"]) == set(features.ids)
    with pytest.raises(tc.TexcoreError, match=r"evaluate\(features, dataset\)"):
        tc.evaluate(features, dataset.labels, dataset.splits)


def test_paths_and_pil_images_give_rows_in_their_order(image_directory):
    expected = tc.extract(image_directory, MODEL).take([7, 2, 9])
    paths = [image_directory / id_ for id_ in expected.ids]
    from_paths, from_images = tc.extract(paths, MODEL), tc.extract(map(tc.read_image, paths), MODEL)
    assert from_paths.ids.tolist() == [path.as_posix() for path in paths]
    assert from_images.ids.tolist() == ["0", "1", "2"]
    for features in from_paths, from_images, tc.extract(np.array(paths, str), MODEL):
        assert np.array_equal(features, expected)
    for image in paths[0], tc.read_image(paths[0]):
        assert np.array_equal(tc.extract(image, MODEL), expected.values[:1])


def test_pil_images_share_one_intensity_range():
    levels = np.random.RandomState(0).randint(0, 4096, (32, 32)).astype(np.uint16)
    features = tc.extract([Image.fromarray(levels), Image.fromarray(levels // 9)], MODEL)
    assert features.provenance["intensity_range"] == [0, 4095]
    assert features.values[1, 0] == 100  # every pixel is in the darkest bin


def test_stimulus_set_gives_features_with_the_source_ids(image_directory, tmp_path):
    stimuli = tc.stimulus_set(image_directory, "victor-conte", size=16)
    stimuli.save(tmp_path / "stimuli")
    features = tc.extract(stimuli, MODEL)
    assert features.labels.tolist() == [*"aaaabbbbcccc"]
    assert_histograms_match(features, tmp_path / "stimuli")


def test_feature_file_round_trips_and_detects_truncation(image_directory, tmp_path):
    features, path = tc.extract(image_directory, MODEL), tmp_path / "f.npz"
    features.save(path)
    loaded = tc.load_features(path)
    assert (loaded.ids.tolist(), loaded.provenance) == (features.ids.tolist(), features.provenance)
    assert np.array_equal(loaded, features)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(tc.TexcoreError, match=r"f\.npz is damaged"):
        tc.load_features(path)


def test_format_1_loads_and_later_formats_are_rejected(tmp_path):
    content = {"features": [[1.5]], "ids": ["a/1"], "labels": ["a"], "about": '{"provenance": {}, "skipped": {}}'}
    np.savez(tmp_path / "1.npz", format=1, **content)
    np.savez(tmp_path / "2.npz", format=2, **content)
    assert tc.load_features(tmp_path / "1.npz").values.tolist() == [[1.5]]
    with pytest.raises(tc.TexcoreError, match="Upgrade texcore"):
        tc.load_features(tmp_path / "2.npz")


def test_repeated_path_keeps_its_row(image_directory):
    first, second = image_directory / "a/0.png", image_directory / "b/0.png"
    values = tc.extract([first, second, first], "rgb-histogram").values
    np.testing.assert_array_equal(values, tc.extract([first, second], "rgb-histogram").values[[0, 1, 0]])
