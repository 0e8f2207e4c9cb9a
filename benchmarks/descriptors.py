"""Time ``tc.extract`` with an empty cache against a loop over scikit-image's functions. Both read the files."""

import os
from collections.abc import Callable
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
import typer
from PIL import Image
from skimage import feature, filters
from sklearn.mixture import GaussianMixture
from timing import print_results, time_call

import texcore as tc
from texcore.features.descriptors import fisher, gabor, lbp, sift


def compute_lbp(image: Image.Image) -> np.ndarray:
    grey, parts = np.asarray(image.convert("L")), []
    for points, radius in lbp.SCALES:
        codes = feature.local_binary_pattern(grey, points, radius, "uniform")[radius:-radius, radius:-radius]
        parts.append(100 * np.bincount(codes.astype(int).ravel(), minlength=points + 2) / codes.size)
    return np.concatenate(parts)


def compute_gabor(image: Image.Image) -> np.ndarray:
    grey = np.asarray(image.convert("L"), dtype=float)
    bank = product(gabor.FREQUENCIES, np.pi * np.arange(gabor.ORIENTATIONS) / gabor.ORIENTATIONS)
    magnitudes = (np.hypot(*filters.gabor(grey, frequency, angle)) for frequency, angle in bank)
    return np.ravel([(magnitude.mean(), magnitude.std()) for magnitude in magnitudes])


def compute_histogram(image: Image.Image) -> np.ndarray:
    """scikit-image has no joint histogram, so the baseline is NumPy's."""
    counts, _ = np.histogramdd(np.asarray(image).reshape(-1, 3), bins=8, range=[(0, 256)] * 3)
    return 100 * counts.ravel() / counts.sum()


def compute_fisher(image: Image.Image) -> np.ndarray:
    """scikit-image has the encoding but no dense SIFT, so the baseline uses texcore's."""
    vocabulary = fisher.load_vocabulary()
    mixture = GaussianMixture(fisher.COMPONENTS, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = vocabulary.weights, vocabulary.means, vocabulary.variances
    mixture.precisions_cholesky_ = vocabulary.variances**-0.5
    points = vocabulary.project_descriptors(sift.compute_dense_sift(np.asarray(image.convert("L")), fisher.CELL_SIZES))
    return feature.fisher_vector(points, mixture, improved=True)


def run_loop(describe: Callable[[Image.Image], np.ndarray], dataset: tc.Dataset) -> np.ndarray:
    return np.array([describe(Image.open(path).convert("RGB")) for path in dataset.paths])


def main(data: str = "fmd", per_class: int = 20) -> None:
    dataset = tc.load_dataset(data).sample(per_class)
    fisher.load_vocabulary()
    baselines = {
        "lbp": compute_lbp,
        "gabor": compute_gabor,
        "rgb-histogram": compute_histogram,
        "fisher-vector": compute_fisher,
    }
    rows = []
    for name, describe in baselines.items():
        subset = dataset.select(dataset.ids[:1]) if name == "gabor" else dataset  # takes seconds per image
        with TemporaryDirectory() as os.environ["TEXCORE_CACHE"]:
            texcore_seconds, features = time_call(tc.extract, dataset, name)
        loop_seconds, expected = time_call(run_loop, describe, subset)
        texcore_ms, loop_ms = 1000 * texcore_seconds / len(dataset), 1000 * loop_seconds / len(subset)
        error = np.abs(features.values[np.isin(dataset.ids, subset.ids)] - expected).max() / np.abs(expected).max()
        rows.append(
            {"descriptor": name, "images": len(dataset), "loop timed on": len(subset)}
            | {"texcore ms/image": texcore_ms, "loop ms/image": loop_ms, "ratio": loop_ms / texcore_ms}
            | {"error / largest value": error}
        )
    print_results(rows)


if __name__ == "__main__":
    typer.run(main)
