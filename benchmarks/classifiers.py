"""Time ``tc.evaluate`` against a loop over scikit-learn's three estimators. Requires FMD."""

import numpy as np
import typer
from sklearn.model_selection import StratifiedShuffleSplit
from timing import print_results, simulate_features, time_call

import texcore as tc
from texcore.classify import knn, lda, svm
from texcore.data import Split


def predict_with_sklearn(x: np.ndarray, y: np.ndarray, splits: list[Split]) -> np.ndarray:
    x = x.astype(float)
    estimators = knn.ESTIMATOR, lda.ESTIMATOR, svm.ESTIMATOR
    return np.concatenate(
        [estimator.fit(x[train], y[train]).predict(x[test]) for estimator in estimators for train, test in splits]
    )


def main(peer_splits: int = typer.Option(100, help="Time the loop on this many splits, and extrapolate.")) -> None:
    fmd = tc.load_dataset("fmd")
    cases = {
        f"FMD, {model}": (np.asarray(tc.extract(fmd, model, preprocess="paper")), fmd.labels, fmd.splits)
        for model in ("ViT-B/16-DINO", "ResNet50")
    }
    x, y = simulate_features(5640, 47, 768)
    cases["DTD's shape, simulated"] = x, y, list(StratifiedShuffleSplit(10, test_size=1880, random_state=0).split(x, y))
    x, y = simulate_features(120, 6, 384)
    cases["small, simulated"] = x, y, list(StratifiedShuffleSplit(5, test_size=24, random_state=0).split(x, y))

    rows = []
    for name, (x, y, splits) in cases.items():
        texcore_seconds, _ = time_call(tc.evaluate, x, y, splits, repeats=3)
        timed_splits = splits[:peer_splits]
        loop_seconds, expected = time_call(predict_with_sklearn, x, y, timed_splits)
        loop_seconds *= len(splits) / len(timed_splits)
        mismatch_count = (tc.predict_splits(x, y, timed_splits)["predicted"] != expected).sum()
        rows.append(
            {"work": name, "shape": x.shape, "splits": len(splits), "loop timed on": len(timed_splits)}
            | {
                "texcore s": texcore_seconds,
                "loop s": loop_seconds,
                "ratio": loop_seconds / texcore_seconds,
                "changed": f"{mismatch_count} of {len(expected)}",
            }
        )
    print_results(rows)


if __name__ == "__main__":
    typer.run(main)
