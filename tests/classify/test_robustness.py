"""Accuracy curves under synthetic and recorded changes of viewing conditions."""

from itertools import product

import numpy as np
import pytest
from PIL import Image

import texcore as tc
from texcore import classify
from texcore.classify import robustness


def test_accuracy_drops_only_at_rotations_that_change_the_features(tmp_path, monkeypatch):
    """Two classes of grey stripes differ only in orientation, so a 90° rotation swaps them."""
    rng = np.random.RandomState(0)
    for label, index in product(("vertical", "horizontal"), range(5)):
        stripes = 128 + 60 * np.sin(np.arange(96) / 2 + index) + rng.normal(0, 5, (96, 96))
        (tmp_path / "set" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(stripes if label == "vertical" else stripes.T)).save(
            tmp_path / f"set/{label}/{index}.png"
        )
    recorded_splits = []

    def record_splits(features, labels, splits, **options):
        recorded_splits.extend(splits)
        return tc.predict_splits(features, labels, splits, **options)

    monkeypatch.setattr(robustness, "predict_splits", record_splits)
    curves = classify.controlled_curves(tc.Grid([tmp_path / "set"], ["gabor"]), {"rotation": [90, 180]})
    assert curves[["level", "trained"]].to_numpy().tolist() == [["0", True], ["90", False], ["180", False]]
    assert curves["accuracy"].tolist() == pytest.approx([1, 0, 1])
    assert recorded_splits
    for train, test in recorded_splits:
        train_by_level, test_by_level = train.reshape(3, 10), test.reshape(3, 10)
        assert not train_by_level[1:].any()
        assert not (train_by_level.any(axis=0) & test_by_level.any(axis=0)).any()


def test_kth_curves_read_the_conditions_from_the_file_names(tmp_path):
    """The two materials swap colours under the side light (images 3, 6 and 9), and at no other level."""
    rng = np.random.RandomState(0)
    for material, sample, scale, index in product((0, 1), "ab", (2, 6, 10), range(1, 13)):
        path = tmp_path / f"set/{material}/sample_{sample}/1{sample}-scale_{scale}_im_{index}_col.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        min_value = 150 * (material ^ (index in (3, 6, 9)))
        Image.fromarray(rng.randint(min_value, min_value + 64, (8, 8, 3), np.uint8)).save(path)
    curves = classify.kth_curves(tc.Grid([tmp_path / "set"], ["rgb-histogram"])).set_index(["change", "level"])
    assert curves.loc["illumination", "accuracy"].to_dict() == pytest.approx(
        {"frontal": 1, "top": 1, "side": 0, "ambient": 1}
    )
    assert curves.loc["scale"].index.tolist() == ["0.50", "1.00", "2.00"]
    assert curves.index[curves["trained"]].tolist() == [("scale", "1.00"), ("pose", "0"), ("illumination", "frontal")]
