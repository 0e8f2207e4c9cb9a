"""Texture synthesis and stimulus sets. Importing this package does not import torch."""

from texcore.synthesis.images import synthesize
from texcore.synthesis.methods import METHODS
from texcore.synthesis.sets import StimulusSet, object_set, stimulus_set

__all__ = ["METHODS", "StimulusSet", "object_set", "stimulus_set", "synthesize"]
