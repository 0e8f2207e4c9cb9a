"""A linear probe on a frozen backbone, trained as in the batik paper."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from texcore.classify.linear import LinearHead
from texcore.errors import TexcoreError, check_choice

METRICS = ("accuracy", "macro_precision", "macro_recall", "macro_f1")


@dataclass(frozen=True, kw_only=True)
class Probe:
    """Training settings of a linear probe. The defaults are the batik paper's, which does not state ``degrees``.

    Parameters
    ----------
    augmentation : {"fresh", "pool"}
        With "fresh", as in the paper, each training image has a new augmented view in every epoch. With "pool" it
        cycles through ``pool`` views, which needs far fewer forward passes. All seeds share the cached views.
    pool, epochs, batch_size : int
        Views per image under "pool", passes over the training set, and images per step.
    rate, decay : float
        AdamW's learning rate and weight decay.
    degrees : float
        Maximum angle of the random rotation.
    """

    augmentation: str = "fresh"
    pool: int = 4
    epochs: int = 20
    batch_size: int = 16
    rate: float = 1e-3
    decay: float = 1e-4
    degrees: float = 15

    def __post_init__(self) -> None:
        check_choice("augmentation", self.augmentation, ("fresh", "pool"))
        if min(counts := (self.pool, self.epochs, self.batch_size)) < 1:
            raise TexcoreError(f"pool, epochs and batch_size must be at least 1; got {counts}.")

    @property
    def views(self) -> int:
        """The number of augmented views per image."""
        return self.epochs if self.augmentation == "fresh" else min(self.pool, self.epochs)

    def schedule(self, count: int, seed: int) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
        """Yield each epoch's batches, as (indices into the ``count`` training images, view indices)."""
        rng = np.random.RandomState([seed, 1])
        view_order = rng.random_sample((count, self.views)).argsort(axis=1)
        for epoch in range(self.epochs):
            batches = np.split(rng.permutation(count), range(self.batch_size, count, self.batch_size))
            yield [(batch, view_order[batch, epoch % self.views]) for batch in batches]


def train_probe(
    features: np.ndarray, views: np.ndarray, codes: np.ndarray, split: tuple[np.ndarray, ...], probe: Probe, seed: int
) -> tuple[pd.DataFrame, dict[str, float], np.ndarray]:
    """Train a linear head, and test it at the epoch with the highest validation macro-F1.

    ``features`` (n, d) are unaugmented, and ``views`` (view count, n, d) augmented. ``split`` holds the training,
    validation and test rows. Returns the validation scores by epoch; the test scores with the selected ``epoch`` and
    its ``validation_macro_f1``; and the predicted class codes of the test rows.
    """
    train, validation, test = split
    head = LinearHead(features.shape[1], codes.max() + 1, np.random.RandomState(seed), probe.rate, probe.decay)

    def evaluate_rows(rows: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
        log_probabilities = head.compute_log_probabilities(features[rows])
        predicted = log_probabilities.argmax(axis=1)
        loss = -float(log_probabilities[np.arange(len(rows)), codes[rows]].mean())
        return compute_macro_scores(codes[rows], predicted) | {"loss": loss}, predicted

    history, checkpoints = [], []
    for epoch, batches in enumerate(probe.schedule(len(train), seed), 1):
        for batch, view_indices in batches:
            head.step(views[view_indices, train[batch]], codes[train[batch]])
        history.append({"epoch": epoch} | evaluate_rows(validation)[0])
        checkpoints.append(head.parameters.copy())
    curves = pd.DataFrame(history)
    best_index = int(curves["macro_f1"].argmax())
    head.parameters = checkpoints[best_index]
    scores, predicted = evaluate_rows(test)
    return curves, scores | {"epoch": best_index + 1, "validation_macro_f1": curves["macro_f1"].max()}, predicted


def compute_class_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """Return the ``label`` and scores of each class in ``truth`` or ``predicted``. A zero denominator gives 0."""
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    true_codes, predicted_codes = codes.reshape(2, -1)
    support = np.bincount(true_codes, minlength=len(classes))
    positives = np.bincount(predicted_codes, minlength=len(classes))
    true_positives = np.bincount(true_codes[true_codes == predicted_codes], minlength=len(classes))
    precision, recall = true_positives / positives.clip(1), true_positives / support.clip(1)
    f1 = 2 * true_positives / (support + positives)
    return {"label": classes, "precision": precision, "recall": recall, "f1": f1, "support": support}


def compute_macro_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    scores = compute_class_scores(truth, predicted)
    means = {f"macro_{name}": float(scores[name].mean()) for name in ("precision", "recall", "f1")}
    return {"accuracy": float(np.mean(truth == predicted))} | means
