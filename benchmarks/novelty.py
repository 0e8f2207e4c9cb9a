"""Measure how well `predict` tells withheld classes from known ones.

For each pair of withheld classes, the classifier is fitted to four fifths of the other classes' groups, and is tested
on the remaining fifth and on every image of the pair.
"""

from itertools import combinations
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import texcore as tc
from texcore.classify.classifier import split_parts
from texcore.classify.fitting import RECOMMENDED
from texcore.classify.novelty import fit_detector
from texcore.classify.selection import Part, select_model
from texcore.data.splits import assign_folds
from texcore.features import ExtractionConfig

FOLD_COUNT = 5


def load_parts(dataset: tc.Dataset, feature_files: list[Path]) -> dict[Part, np.ndarray]:
    """Return the feature blocks of ``dataset`` from ``feature_files``, or else extract the default models'."""
    extracted = (tc.extract(dataset, model, pooling="both") for model in RECOMMENDED)
    parts = {}
    for index, features in enumerate(map(tc.load_features, feature_files) if feature_files else extracted):
        rows = pd.Series(np.arange(len(features)), features.ids)[dataset.ids].to_numpy()
        parts |= split_parts(ExtractionConfig(f"model {index}"), features.take(rows))
    return parts


def measure_pair(
    dataset: tc.Dataset, parts: dict[Part, np.ndarray], withheld: tuple[str, str], seed: int
) -> dict[str, float]:
    """Return the rates of the threshold, and the AUROC of ``novelty`` and of simpler scores."""
    is_withheld = np.isin(dataset.labels, withheld)
    is_test = is_withheld | (assign_folds(dataset.labels, dataset.groups, FOLD_COUNT, np.random.RandomState(seed)) == 0)
    classes, codes = np.unique(dataset.labels[~is_test], return_inverse=True)
    train_parts, test_parts = ({part: values[mask] for part, values in parts.items()} for mask in (~is_test, is_test))
    selection = select_model(train_parts, codes, dataset.groups[~is_test], len(classes), seed)
    detector = fit_detector(train_parts, dataset.ids[~is_test], selection, seed)
    inputs, scores = selection.linear.stack_inputs(test_parts), selection.linear.compute_scores(test_parts)
    table, is_unknown = detector.compute_novelty(inputs, scores), is_withheld[is_test]
    return {
        "known accepted": table["is_known"][~is_unknown].mean(),
        "withheld rejected": 1 - table["is_known"][is_unknown].mean(),
        "novelty": roc_auc_score(is_unknown, table["novelty"]),
        "cosine alone": roc_auc_score(is_unknown, detector.neighbors.find_nearest(inputs)[1][:, 0]),
        "score alone": roc_auc_score(is_unknown, -scores.max(axis=1)),
        "probability": roc_auc_score(is_unknown, -softmax(scores, axis=1).max(axis=1)),
    }


def main(
    data: str,
    features: Annotated[list[Path] | None, typer.Option(help="A file from `texcore extract`; repeatable.")] = None,
    classes: Annotated[str, typer.Option(help="Withhold each pair of these, separated by commas. Default: all.")] = "",
) -> None:
    """Without --features, the default models' features of DATA are extracted."""
    dataset = tc.load_dataset(data)
    parts = load_parts(dataset, features or [])
    pairs = list(combinations(classes.split(",") if classes else dataset.classes, 2))
    rows = [measure_pair(dataset, parts, pair, seed) for seed, pair in enumerate(pairs)]
    table = pd.DataFrame(rows, index=[" + ".join(pair) for pair in pairs])
    print(pd.concat([table, table.agg(["mean", "min", "max"])]).round(3).to_string())


if __name__ == "__main__":
    typer.run(main)
