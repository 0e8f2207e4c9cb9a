"""A trained classifier: its predictions for new images, and whether it knows them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import softmax

from texcore.classify.classifier_file import ClassifierState, read_classifier, write_classifier
from texcore.classify.novelty import find_blank_images
from texcore.classify.selection import Part, normalize_rows
from texcore.data import Dataset
from texcore.data.intensity import LEGACY_PER_FILE_RANGE, IntensityRange, IntensityScale
from texcore.data.loading import ImageSource, load_images
from texcore.errors import TexcoreError
from texcore.features import ExtractionConfig, Extractor, Features, Layers


def split_parts(config: ExtractionConfig, features: Features) -> dict[Part, np.ndarray]:
    """Return the (n, d) values of each pooling in ``features``, keyed by (model name, pooling)."""
    if "layers" in features.provenance:
        return {(config.name, name): layer.values for name, layer in Layers(features).items()}
    return {(config.name, "output" if config.pooling == "default" else config.pooling): features.values}


def compute_reference_features(extractor: Extractor) -> np.ndarray:
    """Compute the features of a fixed image without the cache, to detect a changed model or library."""
    rows, columns, channels = np.indices((240, 320, 3))
    pixels = (rows * columns // 40 + 70 * channels) % 256
    return extractor.encode_image(Image.fromarray(pixels.astype(np.uint8)))


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(ClassifierState):
    """A calibrated linear classifier, returned by :func:`texcore.fit` and :func:`texcore.load_classifier`.

    Attributes
    ----------
    classes : list of str
        The class labels, sorted.
    configs : list of ExtractionConfig
        The extraction config of each model that the classifier uses.
    reference_features : mapping
        Each model's features of a fixed reference image at training time, by model name.
    linear : LinearModel
        The weights, the bias and the selected candidate (``linear.choice``).
    about : Metadata
        The training data, the accuracy ``estimate``, and the hashes of the models' weights.
    detector : NoveltyDetector or None
        The training images' ids and compressed features, and the novelty threshold. None for a file of version 1.
    """

    def __repr__(self) -> str:
        choice, class_count = self.linear.choice, len(self.classes)
        return f"Classifier({class_count} classes; {choice.classifier} at {choice.strength:g} on {choice.features})"

    @property
    def intensity_range(self) -> IntensityRange | None:
        """The values that decoded as black and white in training, or None if all the images had 8-bit samples."""
        if self.detector is None:
            return LEGACY_PER_FILE_RANGE
        stored = next(iter(self.about["provenance"].values())).get("intensity_range")
        return None if stored is None else (stored[0], stored[1])

    def probabilities(
        self,
        images: ImageSource | Iterable[ImageSource],
        *,
        device: str = "auto",
        skip_unreadable: bool = False,
        intensity_range: IntensityRange | None = None,
    ) -> pd.DataFrame:
        """Return class probabilities: one row per image id and one column per class.

        ``images`` are files, directories, PIL images or a data set. With ``skip_unreadable``, ``attrs["skipped"]`` maps
        the id of each skipped image to its error. Images of more than 8 bits are decoded with ``intensity_range``;
        by default with that of training, or with their own common range if training had none.
        ``attrs["intensity_range"]`` has the range that was applied, or None.
        """
        dataset = self._load_images(images, intensity_range)
        return self._compute_probabilities(*self._extract_parts(dataset, device, skip_unreadable))

    def predict(
        self,
        images: ImageSource | Iterable[ImageSource],
        *,
        top: int = 3,
        device: str = "auto",
        skip_unreadable: bool = False,
        intensity_range: IntensityRange | None = None,
    ) -> pd.DataFrame:
        """Return each image's ``top`` most probable classes, and whether it belongs to any class of the training set.

        The columns are ``id``, ``label``, ``probability``, ``label_2``, etc., and then, unless the classifier is from
        a file of version 1: ``is_known``; ``novelty``, which is at most 1 for a known image; and ``nearest_id``, the
        closest training image. The other parameters and the result's ``attrs`` are those of :meth:`probabilities`.
        """
        dataset = self._load_images(images, intensity_range)
        parts, features = self._extract_parts(dataset, device, skip_unreadable)
        table = rank_classes(self._compute_probabilities(parts, features), top)
        if self.detector:
            inputs, scores = self.linear.stack_inputs(parts), self.linear.compute_scores(parts)
            assessment = self.detector.compute_novelty(inputs, scores, find_blank_images(dataset.select(features.ids)))
            table[assessment.columns] = assessment
        return table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier to ``path``. The file references the models' weights but does not contain them."""
        write_classifier(self, Path(path))

    def _load_images(
        self, images: ImageSource | Iterable[ImageSource], intensity_range: IntensityRange | None
    ) -> Dataset:
        dataset = load_images(images)
        ranges = (intensity_range, dataset.intensity.override, self.intensity_range)
        override = next((candidate for candidate in ranges if candidate is not None), None)
        return dataset if override is None else replace(dataset, intensity=IntensityScale(dataset.paths, override))

    def _extract_parts(
        self, dataset: Dataset, device: str, skip_unreadable: bool
    ) -> tuple[dict[Part, np.ndarray], Features]:
        """Return all models' feature blocks, and the last model's ``Features`` for its ids and provenance."""
        parts: dict[Part, np.ndarray] = {}
        for config in self.configs:
            extractor = Extractor(config, device)
            references = [compute_reference_features(extractor), self.reference_features[config.name]]
            actual, expected = (normalize_rows(reference[None]) for reference in references)
            if actual.shape != expected.shape or np.linalg.norm(actual - expected) > 0.02:
                raise TexcoreError(f"{config.name} no longer gives the features that this classifier was trained on.")
            features = extractor(dataset, skip_unreadable=skip_unreadable)
            parts |= split_parts(config, features)
        return parts, features

    def _compute_probabilities(self, parts: dict[Part, np.ndarray], features: Features) -> pd.DataFrame:
        probabilities = softmax(self.linear.compute_scores(parts), axis=1)
        table = pd.DataFrame(probabilities, pd.Index(features.ids, name="id"), self.classes)
        applied = tuple(features.provenance.get("intensity_range") or LEGACY_PER_FILE_RANGE)
        table.attrs = {
            "skipped": features.skipped,
            "intensity_range": None if applied == LEGACY_PER_FILE_RANGE else applied,
        }
        return table


def rank_classes(probabilities: pd.DataFrame, top: int) -> pd.DataFrame:
    """Return each row's ``top`` classes in descending order of probability, with the ``attrs`` of the input."""
    table = pd.DataFrame({"id": probabilities.index})
    table.attrs = probabilities.attrs
    order = np.argsort(-probabilities.to_numpy(), axis=1, kind="stable")
    for rank, columns in enumerate(order.T[: max(top, 1)], 1):
        suffix = f"_{rank}" if rank > 1 else ""
        table[f"label{suffix}"] = probabilities.columns[columns]
        table[f"probability{suffix}"] = probabilities.to_numpy()[np.arange(len(table)), columns]
    return table


def load_classifier(path: str | os.PathLike[str]) -> Classifier:
    """Read a file written by :meth:`Classifier.save` or ``texcore fit``.

    Parameters
    ----------
    path : str or path-like
        The classifier file.

    Returns
    -------
    Classifier

    Raises
    ------
    TexcoreError
        If the file is missing or corrupt, or has a newer format.

    Examples
    --------
    >>> import texcore as tc
    >>> dataset = tc.load_dataset("demo").sample(2)
    >>> tc.fit(dataset, "rgb-histogram", folds=2).save("demo.classifier")
    >>> tc.load_classifier("demo.classifier").predict(dataset, top=1).columns.tolist()
    ['id', 'label', 'probability', 'is_known', 'novelty', 'nearest_id']
    """
    return Classifier(**vars(read_classifier(Path(path))))
