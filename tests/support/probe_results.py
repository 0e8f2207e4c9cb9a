"""A probe study with constructed scores."""

import pandas as pd

from texcore.classify.probe import Probe
from texcore.classify.probe_study import GROUPED, RANDOM, ProbeStudy


def create_probe_study():
    """Return a study of two models and two seeds, in which the grouped split is 10 points less accurate."""
    scores = {("lbp", 0): 0.80, ("lbp", 1): 0.82, ("gabor", 0): 0.50, ("gabor", 1): 0.51}
    rows = [
        (model, split, seed, score - drop)
        for split, drop in ((RANDOM, 0), (GROUPED, 0.1))
        for (model, seed), score in scores.items()
    ]
    runs = pd.DataFrame(rows, columns=["model", "split", "seed", "accuracy"]).assign(train_images=80, test_images=10)
    for metric, drop in (("macro_precision", 0.01), ("macro_recall", 0.02), ("macro_f1", 0.03)):
        runs[metric] = runs["accuracy"] - drop
    curves = pd.concat([runs.assign(epoch=1, accuracy=0.1, loss=2.0), runs.assign(epoch=2, loss=1.0)])
    images = pd.DataFrame({"id": list("wxyz"), "label": list("aabb"), "predicted": list("abbb")})
    predictions = runs[["model", "split", "seed"]].merge(images.assign(copy=images["id"] == "w"), how="cross")
    return ProbeStudy(Probe(), None, pd.DataFrame(), runs, curves, predictions)
