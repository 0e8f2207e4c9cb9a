"""Similarity measures between representations of the same images."""

from texcore.similarity.distance_matrix import DistanceMatrix
from texcore.similarity.imbalance import Imbalance, imbalance_matrix, information_imbalance
from texcore.similarity.measures import MEASURES, compare_spaces, intrinsic_dimension
from texcore.similarity.spaces import in_common

__all__ = [
    "MEASURES",
    "DistanceMatrix",
    "Imbalance",
    "compare_spaces",
    "imbalance_matrix",
    "in_common",
    "information_imbalance",
    "intrinsic_dimension",
]
