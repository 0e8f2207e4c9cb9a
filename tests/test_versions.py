"""An upgrade of texcore, of a library or of a user's module never returns a cached result of the old one."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import texcore as tc
from tests.support.algorithm_outputs import SNAPSHOTS, AlgorithmRunner, match_outputs
from texcore import versions
from texcore.features.descriptors import histogram
from texcore.files import get_cache_directory
from texcore.versions import ALGORITHMS


@pytest.mark.parametrize("name", ALGORITHMS)
def test_output_changes_only_with_the_version(name, tmp_path):
    snapshot = json.loads(SNAPSHOTS.read_bytes()).get(name, {})
    remedy = "run `python -m tests.support.algorithm_outputs`"
    assert snapshot.get("version") == ALGORITHMS[name].version, f"{name} has a new version: {remedy}"
    is_unchanged = match_outputs(name, AlgorithmRunner(tmp_path).compute_outputs(name), snapshot["outputs"])
    assert is_unchanged, f"The output of {name} changed: increment its version in texcore/versions.py, and {remedy}"


def count_entries(kind):
    return len(list(get_cache_directory().glob(f"v1/{kind}/*")))


def mock_library_upgrade(monkeypatch, library):
    get_version = versions.get_library_version
    monkeypatch.setattr(versions, "get_library_version", lambda name: "999" if name == library else get_version(name))


@pytest.mark.parametrize(
    ("model", "library", "is_recomputed"),
    [
        ("test_resnet", "timm", True),
        ("test_resnet", "torch", True),
        ("test_resnet", "pillow", True),
        ("test_resnet", "transformers", False),
        ("gabor", "scipy", True),
        ("gabor", "pillow", True),
        ("gabor", "torch", False),
    ],
)
def test_features_are_recomputed_for_relevant_libraries_only(
    image_directory, monkeypatch, model, library, is_recomputed
):
    options = {"weights": "random"} if model == "test_resnet" else {}
    tc.extract(image_directory, model, **options)
    mock_library_upgrade(monkeypatch, library)
    tc.extract(image_directory, model, **options)
    assert count_entries("features") == 1 + is_recomputed


def test_algorithm_version_reaches_dependent_entries(image_directory, monkeypatch):
    for version in (1, 1, 99):
        monkeypatch.setitem(ALGORITHMS, "decoder", versions.Algorithm(version))
        tc.extract(image_directory, "rgb-histogram")
        tc.stimulus_set(image_directory, "victor-conte", size=16)
    assert [count_entries(kind) for kind in ("features", "victor-conte", "signatures")] == [2, 2, 2]


def test_edited_descriptor_is_recomputed(project, image_directory, tmp_path):
    shutil.copytree(project / "texcore", tmp_path / "copy/texcore")
    (source,) = tmp_path.glob("copy/texcore/**/histogram.py")
    script = "import sys, texcore; print(round(texcore.extract(sys.argv[1], 'rgb-histogram').values[0].sum()))"
    command = [sys.executable, "-P", "-c", script, image_directory]
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}/copy"}
    assert subprocess.check_output(command, env=environment).split() == [b"100"]
    source.write_text(source.read_text(encoding="utf-8").replace("(100 /", "(1 /"), encoding="utf-8")
    assert subprocess.check_output(command, env=environment).split() == [b"1"]


@pytest.mark.parametrize(
    "edited_forward",
    [
        "x.std((2, 3)).clamp(min=0.5)",
        "x.std((2, 3)) if x.std((2, 3)).min() > 0.9 else x.mean((2, 3))",
        "apply_floor(x.std((2, 3)))",
    ],
)
def test_edited_forward_is_recomputed(image_directory, tmp_path, monkeypatch, edited_forward):
    """No edit changes the output for Gaussian noise, which is the traced input."""

    def extract_with(expression, floor):
        namespace = {"torch": torch, "apply_floor": lambda values: values.maximum(floor)}
        exec(f"class Model(torch.nn.Module):\n def forward(self, x): return {expression}", namespace)
        return tc.extract(image_directory, namespace["Model"]()).values

    original = extract_with(
        "apply_floor(x.std((2, 3)))" if "floor" in edited_forward else "x.std((2, 3))", torch.zeros(1)
    )
    edited = extract_with(edited_forward, torch.tensor([0.5]))
    extract_with(edited_forward, torch.tensor([0.5]))
    assert count_entries("features") == 2
    assert not np.allclose(edited, original)
    monkeypatch.setenv("TEXCORE_CACHE", str(tmp_path / "empty"))
    np.testing.assert_array_equal(edited, extract_with(edited_forward, torch.tensor([0.5])))


def test_predict_guard_bypasses_the_cache(image_directory, monkeypatch):
    classifier = tc.fit(image_directory, "rgb-histogram", folds=2)
    classifier.predict(image_directory)
    describe = histogram.describe
    monkeypatch.setattr(histogram, "describe", lambda pixels: describe(pixels[..., ::-1] // 2))
    with pytest.raises(tc.TexcoreError, match="no longer gives the features"):
        classifier.predict(image_directory)


def test_truncated_images_in_the_cache_are_rewritten():
    dataset = tc.load_dataset("demo")
    expected = dataset.digests()
    dataset.paths[20].write_bytes(dataset.paths[20].read_bytes()[:300])
    dataset.paths[40].write_bytes(b"")
    assert tc.load_dataset("demo").digests() == expected
