"""Label tables, splits and intensity ranges on the command line."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import texcore as tc
from texcore.cli.options import parse_intensity_range

COLUMN_OPTIONS = ["--file-column", "photo", "--label-column", "material", "--group-column", "specimen"]


@pytest.fixture
def label_table(make_images):
    """Two classes of six specimens, each with two images."""
    rows = [(f"{label}{index}.png", label, f"{label}{index // 2}") for label in "ab" for index in range(12)]
    directory = make_images(row[0] for row in rows)
    pd.DataFrame(rows, columns=["photo", "material", "specimen"]).to_csv(directory / "labels.csv", index=False)
    return directory / "labels.csv"


def test_evaluate_splits_a_label_table_by_group_and_seed(run_command, label_table):
    def read_folds(seed):
        command = ["evaluate", label_table, *COLUMN_OPTIONS, "--model", "rgb-histogram", "--seed", seed]
        exit_code, output = run_command(*command, "-o", label_table.parent)
        assert exit_code == 0
        assert "2 classes, 24 images, 12 groups" in output.splitlines()[0]
        return pd.read_csv(label_table.parent / "predictions.csv").groupby("id")["split"].first()

    folds = read_folds(0)
    specimens = pd.read_csv(label_table, index_col="photo")["specimen"]
    assert set(folds.groupby(specimens).nunique()) == {1}
    assert not folds.equals(read_folds(1))


def test_evaluate_and_audit_list_leaked_images_in_one_directory(run_command, make_images, tmp_path):
    root = make_images(f"{part}/{label}/{n}.png" for part in ("train", "test") for label in "ab" for n in range(4))
    shutil.copy(root / "train/a/0.png", root / "test/a/copy.png")
    Image.new("RGB", (40, 32), "grey").save(root / "train/b/blank.png")
    evaluation = run_command("evaluate", root, "--model", "rgb-histogram", "-o", tmp_path / "out")
    audit = run_command("data", "audit", root, "-o", tmp_path / "out")
    for exit_code, output in (evaluation, audit):
        assert (exit_code, "18 images, 17 groups" in output, "left out: 1 test image" in output) == (0, True, True)
    ids = {name: set(pd.read_csv(tmp_path / f"out/{name}.csv")["id"]) for name in ("leaked_images", "leaked", "flat")}
    assert ids == {"leaked_images": {"test/a/copy.png"}, "leaked": {"test/a/copy.png"}, "flat": {"train/b/blank.png"}}
    assert "test/a/copy.png" not in set(pd.read_csv(tmp_path / "out/predictions.csv")["id"])


def test_audit_reports_a_set_that_is_too_small_to_split(run_command, make_images, tmp_path):
    exit_code, output = run_command("data", "audit", make_images(["a/0.png", "b/0.png"]), "-o", tmp_path / "out")
    assert (exit_code, "cannot be split" in output) == (0, True)


def test_extract_and_synthesize_take_a_label_table(run_command, label_table):
    features_path, stimuli = label_table.with_name("features.npz"), label_table.with_name("stimuli")
    assert run_command("extract", label_table, *COLUMN_OPTIONS, "--model", "rgb-histogram", "-o", features_path)[0] == 0
    command = ["synthesize", label_table, *COLUMN_OPTIONS, "--method", "noise", "--set", "size=32", "-o", stimuli]
    assert run_command(*command)[0] == 0
    expected = sorted(pd.read_csv(label_table)["material"])
    assert sorted(tc.load_features(features_path).labels) == sorted(tc.load_dataset(stimuli).labels) == expected
    assert len(set(tc.load_dataset(stimuli).groups)) == 12


@pytest.mark.parametrize(
    "command", [["extract", "--model", "rgb-histogram"], ["synthesize", "--method", "noise", "--set", "size=32"]]
)
def test_intensity_range_is_applied_and_printed(run_command, tmp_path, command):
    (tmp_path / "images/a").mkdir(parents=True)
    Image.fromarray(np.random.default_rng(0).integers(4096, size=(40, 40), dtype="u2")).save(
        tmp_path / "images/a/0.png"
    )
    for _ in range(2):
        arguments = [*command, tmp_path / "images", "--intensity-range", "-8:5000", "-o", tmp_path / "out"]
        exit_code, output = run_command(*arguments)
        assert (exit_code, "intensity range -8 to 5000" in output) == (0, True)


@pytest.mark.parametrize("text", ["-0.5:1e3", "-0.5,1000", " -0.5 1000 ", "-0.5 : 1000", "-0.5, 1000"])
def test_intensity_range_is_two_numbers(text):
    assert parse_intensity_range(text) == (-0.5, 1000)


@pytest.mark.parametrize("text", ["", "4095", "0-4095", "1:1", "2:1", "0:inf", "nan:1", "0:1:2", "low:high"])
def test_invalid_intensity_range_is_rejected(text):
    with pytest.raises(tc.TexcoreError, match="must be LOW:HIGH"):
        parse_intensity_range(text)
