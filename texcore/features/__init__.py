"""Feature extraction and its cache. Importing this package does not import torch."""

from texcore.features.catalogue import catalogue
from texcore.features.config import ExtractionConfig, ModelSpec
from texcore.features.extraction import Extractor, extract
from texcore.features.features import Features, load_features
from texcore.features.layers import Layers

__all__ = ["ExtractionConfig", "Extractor", "Features", "Layers", "ModelSpec", "catalogue", "extract", "load_features"]
