"""``texcore fit`` and ``predict``: groups, the report, and the files that they may replace."""

import os
import threading
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.numpy import save_file

import texcore as tc
from tests.support.commands import invoke_command
from texcore.cli import app

FIT_OPTIONS = ("--model=rgb-histogram", "--folds=2")


def assert_refused(message, *arguments):
    with pytest.raises(tc.TexcoreError, match=message):
        app(list(map(str, arguments)), standalone_mode=False)


@pytest.fixture
def classifier_path(image_directory, tmp_path):
    tc.fit(image_directory, "rgb-histogram", folds=2).save(tmp_path / "classifier")
    return tmp_path / "classifier"


@pytest.fixture
def specimen_directory(make_images):
    """Two meaningless classes of 20 specimens. The three images of a specimen share a tint."""
    names = (f"{label}/{label}{specimen}/{n}.png" for label in "ab" for specimen in range(20) for n in range(3))
    return make_images(names, size=(24, 24))


def test_specimens_stay_in_one_fold_unless_ungrouped(specimen_directory, tmp_path):
    accuracies = []
    for group_count, options in ((40, []), (120, ["--group-by=none"])):
        output = invoke_command("fit", specimen_directory, "--model=rgb-histogram", "-o", tmp_path / "file", *options)
        assert f"2 classes, 120 images, {group_count} groups; stratified 5-fold" in output
        accuracies.append(tc.load_classifier(tmp_path / "file").about["estimate"]["accuracy"])
    assert accuracies[0] < 0.7 < 0.85 < accuracies[1]


def test_fit_reads_the_named_columns_of_a_table(image_directory, tmp_path):
    rows = [(f"images/{label}/{n}.png", f"00{ord(label)}", f"{label}{n // 2}") for label in "abc" for n in range(4)]
    pd.DataFrame(rows, columns=["photo", "kind", "plank"]).to_csv(tmp_path / "labels.csv", index=False)
    columns = ("--file-column=photo", "--label-column=kind", "--group-column=plank")
    output = invoke_command("fit", tmp_path / "labels.csv", *FIT_OPTIONS, *columns, "-o", tmp_path / "file")
    assert "3 classes, 12 images, 6 groups" in output
    assert tc.load_classifier(tmp_path / "file").classes == ["0097", "0098", "0099"]


def test_report_has_predictions_confusions_and_errors(specimen_directory, tmp_path):
    (specimen_directory / "a/a0/broken.png").write_bytes(b"broken")
    report = tmp_path / "report"
    arguments = ("-o", report / "classifier", "--report", report, "--skip-unreadable")
    for _ in range(2):
        output = invoke_command("fit", specimen_directory, *FIT_OPTIONS, *arguments)
    assert "120 images, 40 groups" in output
    held_out = pd.read_csv(report / "held_out.csv")
    assert held_out["id"].nunique() == 120
    assert held_out["correct"].mean() == tc.load_classifier(report / "classifier").about["estimate"]["accuracy"]
    counts = {(row.truth, row.label): row.images for row in pd.read_csv(report / "confusion.csv").itertuples()}
    assert counts == Counter(zip(held_out["id"].str[0], held_out["label"], strict=True))
    assert pd.read_csv(report / "left_out.csv")["id"].tolist() == ["a/a0/broken.png"]
    for name in ("confusion.png", "errors.png"):
        with Image.open(report / name) as figure:
            assert figure.height > 250  # a placeholder has 120 pixels


def test_fit_refuses_before_any_work_to_replace_a_users_file(image_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(tc, "fit", lambda *args, **kwargs: pytest.fail("fit was called"))
    save_file({"weights": np.ones(3)}, tmp_path / "model.safetensors")
    (tmp_path / "held_out.csv").write_text("mine")
    command = ("fit", image_directory, *FIT_OPTIONS, "-o")
    assert_refused("is not this command's", *command, tmp_path / "model.safetensors")
    assert_refused("is not this command's", *command, tmp_path / "held_out.csv")
    assert_refused("overwrite the input", *command, image_directory / "a/0.png")
    assert_refused("held_out.csv.*did not write", *command, tmp_path / "new", "--report", tmp_path)
    assert_refused("--report must be outside", *command, tmp_path / "new", "--report", image_directory / "report")
    assert (tmp_path / "held_out.csv").read_text() == "mine"


def test_predict_replaces_only_its_own_table(classifier_path, image_directory, tmp_path):
    command, table_path = ("predict", classifier_path, image_directory, "-o"), tmp_path / "predictions.csv"
    for top in (3, 1):
        invoke_command(*command, table_path, "--top", top)
    table = pd.read_csv(table_path)
    assert list(table) == ["id", "label", "probability", "is_known", "novelty", "nearest_id"]
    table.assign(note="checked").to_csv(table_path, index=False)
    (tmp_path / "responses.sqlite").write_bytes(b"SQLite format 3\0")
    for path in (table_path, tmp_path / "responses.sqlite", classifier_path, image_directory / "b/1.png"):
        content = path.read_bytes()
        assert_refused("is not this command's|overwrite the input", *command, path)
        assert path.read_bytes() == content


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
def test_predict_writes_to_a_fifo(classifier_path, image_directory, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    tables = []
    reader = threading.Thread(target=lambda: tables.append(pd.read_csv(fifo)), daemon=True)
    reader.start()
    invoke_command("predict", classifier_path, image_directory, "-o", fifo)
    reader.join(timeout=30)
    assert fifo.is_fifo()
    assert tables[0]["label"].tolist() == list("aaaabbbbcccc")
