"""`is_known`, `novelty` and `nearest_id`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

import texcore as tc
from texcore.classify.novelty import build_index, fit_detector
from texcore.classify.selection import select_model

PART = ("model", "output")


def draw_specimens(rng, specimen_count, group_size, class_count=4, width=40):
    """Return features, class codes and groups. The rows of one specimen are much closer than those of one class."""
    groups = np.arange(specimen_count).repeat(group_size)
    specimens = rng.normal(size=(specimen_count, width))[groups]
    noise = 0.3 * rng.normal(size=specimens.shape)
    return 3 + 6 * np.eye(width)[groups % class_count] + specimens + noise, groups % class_count, groups


def fit_assessor(values, codes, groups):
    """Return a function from feature rows to their table of novelty."""
    parts = {PART: values}
    selection = select_model(parts, codes, groups, codes.max() + 1, seed=0)
    detector, linear = fit_detector(parts, np.arange(len(codes)).astype(str), selection, seed=0), selection.linear
    return lambda rows: detector.compute_novelty(linear.stack_inputs({PART: rows}), linear.compute_scores({PART: rows}))


@pytest.mark.parametrize(("group_size", "width"), [(1, 40), (4, 40), (1, 300)])
def test_threshold_accepts_95_percent_of_new_specimens(group_size, width):
    rng = np.random.RandomState(0)
    assess = fit_assessor(*draw_specimens(rng, 800, group_size, width=width))
    table = assess(draw_specimens(rng, 4000, 1, width=width)[0])
    assert table["is_known"].mean() == pytest.approx(0.955, abs=0.02)  # the final index has more rows than a fold's
    assert table["is_known"].equals(table["novelty"] <= 1)


def test_threshold_that_ignores_groups_rejects_new_specimens():
    """The control of the test above: its groups are tight enough to matter."""
    rng = np.random.RandomState(0)
    values, codes, _ = draw_specimens(rng, 400, 4)
    assess = fit_assessor(values, codes, np.arange(len(codes)))
    assert assess(draw_specimens(rng, 1000, 1)[0])["is_known"].mean() < 0.5


@pytest.mark.parametrize("class_count", [2, 4])
def test_unseen_class_and_extrapolated_class_are_not_known(class_count):
    rng = np.random.RandomState(0)
    assess = fit_assessor(*draw_specimens(rng, 400, 1, class_count))
    values, codes, _ = draw_specimens(rng, 1000, 1, class_count + 1)
    assert assess(values[codes == class_count])["is_known"].mean() < 0.2
    # These rows have a high score for class 0, and are far from every training row.
    assert not assess(values[codes == 0] + 6 * np.eye(40)[0] + 30 * np.eye(40)[20])["is_known"].any()


@given(st.integers(4, 60), st.lists(st.integers(3, 200), min_size=1, max_size=3), st.integers(0, 1000))
def test_nearest_row_and_distance_match_sklearn(count, widths, seed):
    rng = np.random.RandomState(seed)
    blocks = [normalize(rng.normal(1, rng.uniform(0.1, 3), (count + 9, width))) for width in widths]
    scaled = np.hstack([(block - block[9:].mean(axis=0)) / np.sqrt(block[9:].var(axis=0).sum()) for block in blocks])
    expected, neighbors = NearestNeighbors(metric="cosine").fit(scaled[9:]).kneighbors(scaled[:9], 2)
    rows, distances = build_index([block[9:] for block in blocks], seed).find_nearest(np.hstack(blocks)[:9])
    np.testing.assert_allclose(distances[:, 0], expected[:, 0], atol=2e-3)
    euclidean = np.linalg.norm(scaled[:9] - scaled[9:][rows], axis=1)
    np.testing.assert_allclose(distances[:, 1], euclidean, atol=5e-3)
    has_no_tie = expected[:, 1] - expected[:, 0] > 4e-3
    np.testing.assert_array_equal(rows[has_no_tie], neighbors[has_no_tie, 0])


def test_compressed_index_finds_the_source_of_a_noisy_copy():
    rng = np.random.RandomState(0)
    values = normalize(rng.normal(size=(2500, 600)))
    index = build_index([values], seed=0)
    assert index.directions.shape == (2500, 256)
    copies = normalize(values + 0.02 * rng.normal(size=values.shape))
    np.testing.assert_array_equal(index.find_nearest(copies)[0], np.arange(2500))


def test_identical_features_give_finite_novelty():
    assess = fit_assessor(np.ones((20, 5)), np.arange(20) % 2, np.arange(20))
    table = assess(np.array([np.ones(5), np.zeros(5), np.arange(5)]))
    assert np.isfinite(table["novelty"]).all()
    assert table["is_known"][0]


TINTS = {"moss": (60, 130, 60), "rust": (150, 70, 40), "slate": (70, 80, 140), "sand": (200, 180, 110)}


def draw_images(rng, label, count):
    """Return ``count`` images of one new specimen, which has its own deviation from the tint of its class."""
    tint = rng.normal(TINTS[label], 7)
    return [Image.fromarray(rng.normal(tint, 25, (24, 24, 3)).clip(0, 255).astype(np.uint8)) for _ in range(count)]


def test_predict_knows_fresh_specimens_but_not_white_noise_or_another_class(tmp_path):
    rng, labels = np.random.RandomState(0), ("moss", "rust", "slate")
    for specimen in range(150):
        (directory := tmp_path / f"images/{labels[specimen % 3]}/{specimen}").mkdir(parents=True)
        for index, image in enumerate(draw_images(rng, labels[specimen % 3], 2)):
            image.save(directory / f"{index}.png")
    tc.fit(tmp_path / "images", "rgb-histogram", folds=2).save(tmp_path / "classifier")
    classifier = tc.load_classifier(tmp_path / "classifier")

    fresh = classifier.predict([draw_images(rng, label, 1)[0] for label in labels * 150])
    assert list(fresh)[-5:] == ["label_3", "probability_3", "is_known", "novelty", "nearest_id"]
    assert 0.91 < fresh["is_known"].mean() < 0.99
    assert fresh["nearest_id"].str.partition("/")[0].tolist() == list(labels * 150)

    white, noise = Image.new("RGB", (24, 24), "white"), Image.fromarray(rng.randint(0, 256, (24, 24, 3), np.uint8))
    assert not classifier.predict([white, noise, *draw_images(rng, "sand", 10)])["is_known"].any()
    assert classifier.predict(tmp_path / "images/rust/4/1.png")["nearest_id"].tolist() == ["rust/4/1.png"]


def test_white_square_is_known_only_if_training_has_a_blank_image(tmp_path):
    """Small swatches on white pages have nearly the histogram of a white square."""
    rng, white = np.random.RandomState(0), Image.new("RGB", (48, 48), "white")
    for index in range(40):
        page, side = white.copy(), rng.randint(2, 12)
        page.paste(Image.fromarray(rng.randint(0, 256, (side, side, 3), np.uint8)), rng.randint(0, 36, 2).tolist())
        (directory := tmp_path / f"images/{index % 2}").mkdir(parents=True, exist_ok=True)
        page.save(directory / f"{index}.png")
    tables = []
    for _ in range(2):
        tc.fit(tmp_path / "images", "rgb-histogram", folds=2).save(tmp_path / "classifier")
        tables.append(tc.load_classifier(tmp_path / "classifier").predict([white, white.resize((9, 9))]))
        white.save(tmp_path / "images/0/blank.png")
    assert [table["is_known"].tolist() for table in tables] == [[False, False], [True, True]]


@pytest.mark.pretrained
def test_network_does_not_know_white_noise_or_a_withheld_texture():
    demo, rng = tc.load_dataset("demo"), np.random.RandomState(0)
    classifier = tc.fit(demo.select(demo.ids[np.isin(demo.labels, ["brick", "grass", "gravel"])]), "resnet18.a1_in1k")
    white, noise = Image.new("RGB", (128, 128), "white"), Image.fromarray(rng.randint(0, 256, (128, 128, 3), np.uint8))
    dots = [demo.image(row) for row in np.flatnonzero(demo.labels == "dots")]
    assert not classifier.predict([white, noise, *dots])["is_known"].any()
