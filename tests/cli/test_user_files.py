"""The commands replace their own output, and nothing else."""

import os

import numpy as np
import pytest

import texcore as tc

EVALUATE = ["evaluate", "--model", "rgb-histogram"]
EXTRACT = ["extract", "--model", "rgb-histogram"]
SYNTHESIZE = ["synthesize", "--method", "noise", "--set", "size=32"]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"), [(EVALUATE, "summary.csv"), (["data", "audit"], "classes.csv"), (SYNTHESIZE, "a/0.png")]
)
def test_command_replaces_its_output_until_it_is_edited(run_command, image_directory, tmp_path, command, name):
    arguments = [*command, image_directory, "-o", tmp_path / "out"]
    assert run_command(*arguments)[0] == 0
    (tmp_path / "out/notes.txt").write_text("mine")
    assert run_command(*arguments)[0] == 0
    with (tmp_path / "out" / name).open("ab") as file:
        file.write(b"a note\n")
    expected = read_files(tmp_path / "out")
    exit_code, output = run_command(*arguments)
    assert (exit_code, name in output) == (2, True)
    assert read_files(tmp_path / "out") == expected
    assert expected[tmp_path / "out/notes.txt"] == b"mine"


def test_synthesize_extends_a_set_without_marker_but_never_shrinks_it(run_command, image_directory, tmp_path):
    tc.stimulus_set(tc.load_dataset(image_directory).sample(2), "noise", size=32).save(tmp_path / "out")
    command = [*SYNTHESIZE, image_directory, "-o", tmp_path / "out"]
    assert run_command(*command)[0] == 0
    assert "stimuli that this set lacks" in run_command(*command, "--per-class", 1)[1]
    assert len(list((tmp_path / "out").rglob("*.png"))) == 12


def test_evaluate_keeps_a_measurement_whose_model_has_gone(run_command, image_directory, tmp_path, monkeypatch):
    def raise_not_available(*_):
        raise tc.NotAvailableError("the weights are missing")

    command = [*EVALUATE, image_directory, "-o", tmp_path / "out"]
    assert run_command(*command)[0] == 0
    expected = read_files(tmp_path / "out")
    monkeypatch.setattr("texcore.features.extraction.Extractor.__call__", raise_not_available)
    exit_code, output = run_command(*command)
    assert (exit_code, "the weights are missing" in output, "is kept" in output) == (2, True, True)
    assert read_files(tmp_path / "out") == expected


def test_extract_replaces_only_a_feature_file(run_command, image_directory, tmp_path):
    command = [*EXTRACT, image_directory, "-o"]
    assert (
        run_command(*command, tmp_path / "features.npz")[0] == run_command(*command, tmp_path / "features.npz")[0] == 0
    )
    with np.load(tmp_path / "features.npz") as arrays:
        np.savez(tmp_path / "annotated.npz", **arrays, ratings=np.arange(12))
    (tmp_path / "responses.sqlite").write_bytes(b"SQLite format 3\0")
    for path in (image_directory / "a/0.png", tmp_path / "annotated.npz", tmp_path / "responses.sqlite"):
        expected = path.read_bytes()
        exit_code, output = run_command(*command, path)
        assert (exit_code, path.name in output, path.read_bytes()) == (2, True, expected)


@pytest.mark.skipif(os.name != "posix", reason="needs a FIFO")
def test_extract_writes_to_a_fifo(run_command, make_images, tmp_path):
    os.mkfifo(path := tmp_path / "fifo")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert run_command(*EXTRACT, make_images(["a/0.png"]), "-o", path)[0] == 0
        (tmp_path / "received.npz").write_bytes(reader.read())
    assert (tc.load_features(tmp_path / "received.npz").shape, path.is_fifo()) == ((1, 512), True)
