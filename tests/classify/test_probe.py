"""The linear probe matches a plain torch loop and scikit-learn, and its study reports the right tables."""

import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import train_test_split
from torchvision.transforms import functional

import texcore as tc
from tests.support import reference_probe
from texcore import classify
from texcore.classify.linear import LinearHead
from texcore.classify.probe import compute_macro_scores
from texcore.data.splits import split_three_ways
from texcore.data.views import Augmented
from texcore.status import Status


class Backbone(torch.nn.Module):
    """Pools colour over a 3 × 3 grid, so that flips and rotations change the features."""

    def forward(self, images):
        return 4 * torch.nn.functional.adaptive_avg_pool2d(images, 3).flatten(1)


@pytest.fixture
def probe_directory(make_images):
    return make_images(f"{label}/{index}.png" for label in "abc" for index in range(12))


@pytest.mark.parametrize("augmentation", ["fresh", "pool"])
def test_probe_matches_plain_torch_loop(probe_directory, augmentation):
    probe, dataset = classify.Probe(augmentation=augmentation, pool=2, epochs=6), tc.load_dataset(probe_directory)
    study = classify.probe_study(tc.Grid([dataset], [Backbone()], preprocess="batik"), seeds=[42], probe=probe)
    initial = torch.tensor(LinearHead(27, 3, np.random.RandomState(42), 0).parameters)
    head = torch.nn.Linear(27, 3)
    head.load_state_dict({"weight": initial[:, :-1], "bias": initial[:, -1]})
    history, predicted = reference_probe.train_head(
        Backbone(), head, dataset, split_three_ways(dataset.labels, 42), probe, 42
    )
    np.testing.assert_allclose(study.first(study.curves)[["macro_f1", "loss"]], history, rtol=1e-4)
    assert study.first(study.predictions)["predicted"].tolist() == ["abc"[code] for code in predicted]
    assert study.first(study.runs)["epoch"].item() == history[:, 0].argmax() + 1


@pytest.fixture
def duplicated_study(probe_directory):
    """A study of 4 seeds on a data set with every image twice, one unreadable file and one unavailable model."""
    for path in sorted(probe_directory.glob("*/*.png")):
        shutil.copy(path, path.with_suffix(".copy.png"))
    (probe_directory / "a/broken.png").write_bytes(b"")
    models = ["rgb-histogram", "lbp", "vit_base_patch32_plus_256"]
    grid = tc.Grid([probe_directory], models, preprocess="batik", skip_unreadable=True)
    return classify.probe_study(grid, seeds=range(4), probe=classify.Probe(augmentation="pool", pool=1, epochs=2))


def test_study_reports_skipped_images_unavailable_models_and_leakage(duplicated_study):
    study = duplicated_study
    assert len(study.dataset) == 72
    assert study.models["status"].tolist() == [Status.MEASURED, Status.MEASURED, Status.NOT_RUN]
    assert (len(study.runs), len(study.curves)) == (2 * 2 * 4, 2 * 2 * 4 * 2)
    leaked_fractions = study.predictions.groupby("split")["copy"].mean()
    assert leaked_fractions["copies together"] == 0
    assert leaked_fractions["random"] > 0.5
    rows = study.predictions.query("split == 'random' and model == 'lbp'")
    is_correct = rows["label"] == rows["predicted"]
    expected = [rows["copy"].mean(), is_correct[rows["copy"]].mean(), is_correct[~rows["copy"]].mean()]
    assert study.leakage().set_index("model").loc["lbp"].tolist() == pytest.approx(expected)


def test_study_statistics_match_corrected_t_test_and_sklearn(duplicated_study):
    study = duplicated_study
    accuracies = study.runs.query("split == 'random'").pivot(index="seed", columns="model", values="accuracy")
    correction = np.sqrt(1 + 4 * 11 / 50)  # Nadeau and Bengio: 4 seeds, 11 test images and 50 training images
    t = stats.ttest_rel(accuracies["rgb-histogram"], accuracies["lbp"]).statistic / correction
    assert study.paired_tests()["p"][0] == pytest.approx(2 * stats.t.sf(abs(t), 3))
    interval = np.clip(stats.t.interval(0.95, 3, accuracies["lbp"].mean(), accuracies["lbp"].sem() * correction), 0, 1)
    summary = study.summary().set_index(["model", "split", "metric"]).loc["lbp", "random", "accuracy"]
    assert summary[["mean", "low", "high"]].tolist() == pytest.approx([accuracies["lbp"].mean(), *interval])

    rows = study.predictions.query("split == 'copies together'")
    assert not study.first(study.predictions)["copy"].any()
    assert study.confusions()["errors"].sum() == (rows["label"] != rows["predicted"]).sum()
    rows = rows.query("model == 'lbp'")
    expected = precision_recall_fscore_support(rows["label"], rows["predicted"], average=None, zero_division=0)
    actual = study.by_class().query("model == 'lbp'")[["precision", "recall", "f1", "support"]]
    np.testing.assert_allclose(actual.T, expected)


def test_study_without_available_data_has_empty_tables():
    study = classify.probe_study(tc.Grid(["dtd"], ["lbp"]))
    assert study.dataset is None
    assert study.models["status"].tolist() == [Status.NOT_RUN]
    for table in (study.summary(), study.paired_tests(), study.by_class(), study.confusions(), study.leakage()):
        assert table.empty


def test_study_requires_one_dataset_and_a_seed(probe_directory):
    with pytest.raises(tc.TexcoreError, match="at least 1 seed; got 1 and 0"):
        classify.probe_study(tc.Grid([probe_directory], ["lbp"]), seeds=[])
    with pytest.raises(tc.TexcoreError, match="Expected 1 data set"):
        classify.probe_study(tc.Grid([probe_directory, "dtd"], ["lbp"]))


def test_fresh_views_never_repeat_and_match_torchvision():
    epochs = [
        dict(zip(*map(np.concatenate, zip(*batches, strict=True)), strict=True))
        for batches in classify.Probe().schedule(37, 0)
    ]
    assert all(sorted(epoch[image] for epoch in epochs) == list(range(20)) for image in range(37))
    image = Image.fromarray(np.random.RandomState(0).randint(0, 256, (50, 70, 3)).astype(np.uint8))
    resized = functional.resize(image, (224, 224))
    assert {Augmented(index, 0)(image).tobytes() for index in (0, 1)} == {
        resized.tobytes(),
        functional.hflip(resized).tobytes(),
    }
    assert len({Augmented(index, 15)(image).tobytes() for index in range(20)}) == 20


def test_split_matches_the_paper():
    labels = np.repeat(np.arange(38), [230, 22, *[65] * 35, 70])
    train, rest = train_test_split(np.arange(2597), test_size=0.3, stratify=labels, random_state=42)
    expected = [train, *train_test_split(rest, test_size=0.5, stratify=labels[rest], random_state=42)]
    assert [subset.tolist() for subset in split_three_ways(labels, 42)] == [sorted(subset) for subset in expected]
    assert list(map(len, expected)) == [1817, 390, 390]


@given(st.lists(st.integers(1, 14), min_size=1, max_size=9), st.integers(0, 99))
def test_grouped_split_keeps_duplicates_in_one_subset(sizes, seed):
    sizes = [3, *sizes]
    groups = np.random.RandomState(seed).permutation(np.repeat(np.arange(sum(sizes)), 2))
    labels = np.repeat(np.arange(len(sizes)), sizes)[groups]
    subsets = split_three_ways(labels, seed, groups)
    assert sorted(np.concatenate(subsets)) == list(range(len(groups)))
    assert sum(len(set(groups[subset])) for subset in subsets) == sum(sizes)
    assert set(labels[subsets[0]]) == set(labels)
    assert set(labels[subsets[2]]) >= {label for label, size in enumerate(sizes) if size > 1}


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_macro_scores_match_sklearn(pairs):
    truth, predicted = np.array(pairs).T
    expected = precision_recall_fscore_support(truth, predicted, average="macro", zero_division=0)[:3]
    assert list(compute_macro_scores(truth, predicted).values())[1:] == pytest.approx(expected)
