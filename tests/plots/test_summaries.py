"""Sentences computed from results."""

import shutil
from types import SimpleNamespace

import pandas as pd
from PIL import Image

import texcore as tc
from texcore import plots


def test_not_run_lists_distinct_reasons_of_requested_rows():
    table = pd.DataFrame({"status": ["measured", *["not run"] * 3], "reason": ["", "a", "a", "b"]})
    assert plots.format_not_run(table) == ["Not run: a.", "Not run: b."]
    assert plots.format_not_run(table.assign(requested=table["reason"] != "b")) == ["Not run: a."]


def test_robustness_findings_compare_worst_level_with_training_level():
    rows = [("a", True, 0.9), ("a", False, 0.5), ("b", True, 0.7), ("b", False, 0.6), ("b", False, 0.8)]
    curves = pd.DataFrame(rows, columns=["model", "trained", "accuracy"])
    curves = curves.assign(dataset="fmd", change="scale", status="measured", reason="")
    curves = pd.concat(
        [curves, curves[:1].assign(model="c", accuracy=float("nan"), status="not run", reason="no weights")]
    )
    assert plots.format_robustness_findings(curves) == [
        "On FMD, the worst scale costs from 10.0 points (b) to 40.0 (a).",
        "Not run: no weights.",
    ]


def test_audit_findings_count_images_unreadable_files_and_copies(image_directory):
    shutil.copy(image_directory / "a/0.png", image_directory / "b/9.png")
    (image_directory / "c/0.png").write_bytes(b"not an image")
    assert plots.format_audit_findings(tc.audit(image_directory)) == [
        "12 readable images in 3 classes, of 3 to 5 each.",
        "Unreadable files: c/0.png.",
        "Copies: 2 images in 1 group. Groups of identical files: 1; across classes: 1; across splits: 0.",
        "Copies, specimens and a table's groups together give 11 groups.",
    ]


def test_audit_findings_name_leaked_and_flat_images_and_missing_classes(make_images):
    root = make_images(f"{partition}/a/{number}.png" for partition in ("train", "test") for number in range(2))
    shutil.copy(root / "train/a/0.png", root / "test/a/9.png")
    Image.new("L", (20, 20), 7).save(root / "train/a/blank.png")
    (root / "train/b").symlink_to(root / "unmounted")
    findings = plots.format_audit_findings(tc.audit(root))
    assert findings[:2] == ["6 readable images in 1 class.", "Unreadable files: train/b."]
    assert findings[-2:] == [
        "Left out of the score, with a copy or a group in training: 1 test image (test/a/9.png).",
        "Nearly flat when decoded: train/a/blank.png.",
    ]


def test_robustness_findings_give_no_range_for_equal_losses():
    curves = pd.DataFrame({"model": "lbp", "trained": [True, False], "accuracy": [0.9, 0.867], "dataset": "wood"})
    findings = plots.format_robustness_findings(curves.assign(change="scale", status="measured", reason=""))
    assert findings == ["On wood, the worst scale costs 3.3 points (lbp)."]


def test_classifier_findings_state_choice_and_estimate():
    estimate = {"accuracy": 0.8, "low": 0.7, "high": 0.9, "images": 1200, "method": "5-fold", "mean_probability": 0.75}
    classifier = SimpleNamespace(
        linear=SimpleNamespace(choice=SimpleNamespace(classifier="lda", strength=0.1, features="lbp")),
        about={"estimate": estimate, "training_images": 1500},
    )
    assert plots.format_classifier_findings(classifier) == [
        "Chosen on 1,500 images: lda at strength 0.1, on lbp.",
        "Estimated accuracy: 80.0% (95% interval 70.0% to 90.0%), from 1,200 predictions (5-fold).",
        "Their mean probability is 75.0%.",
    ]
