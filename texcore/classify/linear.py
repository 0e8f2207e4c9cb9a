"""A softmax layer trained by AdamW in NumPy: for a model this small, torch's overhead dominates a step."""

import numpy as np


def compute_logits(parameters: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.asarray(x @ parameters[:, :-1].T + parameters[:, -1])


class LinearHead:
    """Matches the initialisation of ``torch.nn.Linear``, and ``torch.optim.AdamW`` steps on the cross-entropy.

    ``parameters`` has shape (class_count, width + 1), with the bias in the last column.
    """

    def __init__(self, width: int, class_count: int, rng: np.random.RandomState, rate: float, decay: float = 0) -> None:
        self.parameters = (rng.uniform(-1, 1, (class_count, width + 1)) / np.sqrt(width)).astype(np.float32)
        self._learning_rate, self._weight_decay, self._step_count = rate, decay, 0
        self._first_moment, self._second_moment = np.zeros((2, *self.parameters.shape), np.float32)

    def compute_log_probabilities(self, x: np.ndarray) -> np.ndarray:
        logits = compute_logits(self.parameters, x)
        logits -= logits.max(axis=1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))

    def step(self, x: np.ndarray, y: np.ndarray) -> None:
        """Update ``parameters`` on one batch: features ``x`` of shape (n, width), and class codes ``y``."""
        residuals = np.exp(self.compute_log_probabilities(x))
        residuals[np.arange(len(y)), y] -= 1
        gradient = np.column_stack([residuals.T @ x, residuals.sum(axis=0)]) / len(y)
        self._step_count += 1
        self._first_moment += 0.1 * (gradient - self._first_moment)
        self._second_moment += 0.001 * (gradient * gradient - self._second_moment)
        denominator = np.sqrt(self._second_moment / (1 - 0.999**self._step_count)) + 1e-8
        self.parameters *= 1 - self._learning_rate * self._weight_decay
        self.parameters -= self._learning_rate / (1 - 0.9**self._step_count) * self._first_moment / denominator
