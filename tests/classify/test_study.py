"""`compare_models` on grids of models and data sets."""

import numpy as np
import pytest
import timm

import texcore as tc
from texcore.status import Status


def test_summary_has_mean_and_std_over_classifiers(image_directory):
    dataset = tc.load_dataset(image_directory)
    accuracies = tc.evaluate(tc.extract(dataset, "lbp"), dataset).groupby("classifier")["accuracy"].mean()
    cell = tc.compare_models(tc.Grid([image_directory], ["lbp"])).summary.iloc[0]
    assert accuracies.nunique() > 1
    assert cell[["accuracy", "std", *accuracies.index]].tolist() == pytest.approx(
        [np.mean(accuracies), np.std(accuracies), *accuracies]
    )


def test_unavailable_cells_are_not_run_and_others_are_measured(image_directory, monkeypatch):
    def raise_connection_error(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(timm, "create_model", raise_connection_error)
    summary = tc.compare_models(tc.Grid(["dtd", image_directory], ["Swin-B", "rgb-histogram"])).summary
    assert summary["status"].tolist() == [Status.NOT_RUN] * 3 + [Status.MEASURED]
    assert summary["accuracy"].isna().tolist() == [True] * 3 + [False]
    assert "texcore data fetch dtd" in summary["reason"][0]
    assert "weights of swin_base" in summary["reason"][1]


def test_invalid_grid_is_rejected_before_extraction(image_directory, make_images, tmp_path):
    with pytest.raises(tc.TexcoreError, match="Unknown model 'resnet5O'"):
        tc.compare_models(tc.Grid([image_directory], ["lbp", "resnet5O"]))
    with pytest.raises(tc.TexcoreError, match="flat: Classification needs at least two classes"):
        tc.compare_models(tc.Grid([image_directory, make_images(["1.png", "2.png"], "flat")], ["lbp"]))
    with pytest.raises(tc.TexcoreError, match="listed twice"):
        tc.Grid([image_directory], ["lbp", "lbp"])
    assert not list(tmp_path.glob("cache/*/features"))


def test_dataset_name_reports_skipped_images(image_directory):
    (image_directory / "a/0.png").write_text("not an image")
    grid = tc.Grid([image_directory], ["lbp"], skip_unreadable=True)
    assert tc.compare_models(grid).summary["dataset"].item() == "images (11 of 12 images)"
    assert grid.skipped_table()["id"].tolist() == ["a/0.png"]
