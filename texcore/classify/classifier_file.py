"""The classifier's storage format: one safetensors file, with JSON metadata in its header.

Version 2 adds the novelty detector's tensors, and implies one intensity range for all images, which is in the
provenance. Version 1 implies that each image is scaled separately.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from texcore.cache import hash_values
from texcore.classify.novelty import NeighborIndex, NoveltyDetector
from texcore.classify.selection import Choice, LinearModel
from texcore.errors import TexcoreError, create_format_error
from texcore.features import ExtractionConfig
from texcore.features.features import Provenance
from texcore.files import write_atomically

FORMAT = 2
# Keys and tensor names of the stored format. They must not follow a rename in Python.
_HEADER_KEY = "texcore"
_MODEL_KEYS = ("model", "preprocess", "pooling", "weights", "precision", "name")
_CHOICE_KEYS = ("parts", "classifier", "strength")
_METADATA_KEY = "about"
_REFERENCE_TENSOR = "witness {}"
_INDEX_TENSORS = ("index centre", "index scales", "index basis", "index directions", "index norms")
_IDS_TENSOR = "index ids"
_CALIBRATION_TENSORS = ("novelty medians", "novelty deviations", "novelty threshold")
_BLANK_TENSOR = "novelty has blank"
_READ_ERRORS = (SafetensorError, ValueError, LookupError, TypeError, OSError)


class Estimate(TypedDict):
    """Held-out accuracy with its 95% interval, from ``images`` predictions. The keys are part of the stored format."""

    accuracy: float
    low: float
    high: float
    method: str
    images: int
    mean_probability: float


class Metadata(TypedDict):
    """``skipped`` maps image ids to errors, and ``provenance`` is by model. The keys are part of the stored format."""

    dataset: str
    training_images: int
    estimate: Estimate
    skipped: dict[str, str]
    provenance: dict[str, Provenance]


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierState:
    """The content of a classifier file. :class:`texcore.Classifier` describes the attributes."""

    classes: list[str]
    configs: list[ExtractionConfig]
    reference_features: Mapping[str, np.ndarray]
    linear: LinearModel
    about: Metadata
    detector: NoveltyDetector | None = field(kw_only=True)


def write_classifier(state: ClassifierState, path: Path) -> None:
    """Write ``state`` atomically. Without a detector it was read from version 1, and is written as version 1."""
    if not all(isinstance(config.model, str) for config in state.configs):
        raise TexcoreError("A classifier file references its models by name, so it cannot store a torch.nn.Module.")
    arrays = {"weights": state.linear.weights, "bias": state.linear.bias}
    for index, config in enumerate(state.configs):
        arrays[_REFERENCE_TENSOR.format(index)] = state.reference_features[config.name]
    if state.detector:
        arrays |= _encode_detector(state.detector)
    header = {
        "format": FORMAT if state.detector else 1,
        "classes": state.classes,
        "models": [{key: _resolve_path(key, getattr(config, key)) for key in _MODEL_KEYS} for config in state.configs],
        "choice": dict(zip(_CHOICE_KEYS, state.linear.choice, strict=True)),
        _METADATA_KEY: state.about,
        "check": _compute_checksum(arrays, state.classes),
    }
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(tensors, {_HEADER_KEY: json.dumps(header)}))


def read_classifier(path: Path) -> ClassifierState:
    """Read a file of any version up to ``FORMAT``, or raise ``TexcoreError``."""
    try:
        header = _read_header(path)
        if (version := int(header["format"])) <= FORMAT:
            with safe_open(path, framework="numpy") as file:
                names = file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
            if header["check"] != _compute_checksum(arrays, header["classes"]):
                raise ValueError("checksum mismatch")
            configs = [ExtractionConfig(**model) for model in header["models"]]
            references = {config.name: arrays[_REFERENCE_TENSOR.format(index)] for index, config in enumerate(configs)}
            parts, classifier, strength = (header["choice"][key] for key in _CHOICE_KEYS)
            choice = Choice(tuple(map(tuple, parts)), classifier, strength)
            linear = LinearModel(choice, arrays["weights"], arrays["bias"])
            detector = _decode_detector(arrays) if version > 1 else None
            metadata = header[_METADATA_KEY]
            return ClassifierState(header["classes"], configs, references, linear, metadata, detector=detector)
    except _READ_ERRORS as error:
        raise TexcoreError(f"Cannot read {path} as a texcore classifier: {error}") from error
    raise create_format_error(path, version, FORMAT)


def is_classifier_file(path: Path) -> bool:
    """Return whether ``path`` has the header of a classifier file, of any version."""
    try:
        return {"format", "classes", "choice"} <= set(_read_header(path))
    except _READ_ERRORS:
        return False


def _read_header(path: Path) -> Any:
    with safe_open(path, framework="numpy") as file:
        if _HEADER_KEY not in (metadata := file.metadata() or {}):
            raise ValueError("it is a safetensors file that texcore did not write")
        return json.loads(metadata[_HEADER_KEY])


def _encode_detector(detector: NoveltyDetector) -> dict[str, np.ndarray]:
    """The ids are a tensor of JSON bytes, because safetensors limits the size of the header."""
    calibration = (detector.medians, detector.deviations, np.array([detector.threshold]))
    return {
        **dict(zip(_INDEX_TENSORS, detector.neighbors, strict=True)),
        **dict(zip(_CALIBRATION_TENSORS, calibration, strict=True)),
        _BLANK_TENSOR: np.array([detector.has_blank_images]),
        _IDS_TENSOR: np.frombuffer(json.dumps(detector.ids.tolist()).encode(), np.uint8),
    }


def _decode_detector(arrays: Mapping[str, np.ndarray]) -> NoveltyDetector:
    neighbors = NeighborIndex(*(arrays[name] for name in _INDEX_TENSORS))
    ids = np.array(json.loads(arrays[_IDS_TENSOR].tobytes()))
    medians, deviations, threshold = (arrays[name] for name in _CALIBRATION_TENSORS)
    return NoveltyDetector(neighbors, ids, medians, deviations, threshold.item(), arrays[_BLANK_TENSOR].item())


def _resolve_path(key: str, value: str) -> str:
    """Make the path of a local model or checkpoint absolute, so that it resolves from any working directory."""
    is_local = Path(value, "config.json").is_file() if key == "model" else key == "weights" and Path(value).is_file()
    return str(Path(value).absolute()) if is_local else value


def _compute_checksum(arrays: Mapping[str, np.ndarray], classes: list[str]) -> str:
    return hash_values(classes, *(arrays[name] for name in sorted(arrays)))
