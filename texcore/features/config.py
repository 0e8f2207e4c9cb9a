"""The settings of a feature extraction."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texcore.errors import TexcoreError, check_choice
from texcore.features.catalogue import NAMES, SURVEY
from texcore.features.descriptors import DESCRIPTORS

if TYPE_CHECKING:
    from torch.nn import Module

PREPROCESSING = ("native", "native-draft", "paper", "paper-own-norm", "batik")
PRECISIONS = ("float32", "float16", "int8")
POOLINGS = ("default", "radam", "vortex", "both")
LAYER_POOLINGS = ("mean", "class-token", "flatten", "flatten-compact")
type Model = str | os.PathLike[str] | Module
#: A model alone, or a mapping of ``ExtractionConfig``'s fields, as a profile writes it.
type ModelSpec = Model | Mapping[str, Any] | ExtractionConfig

ALIASES = {name.casefold(): tag for name, tag in NAMES.items()} | {name: name for name in DESCRIPTORS}


@dataclass(frozen=True)
class ExtractionConfig:
    """A model and its settings; see :func:`texcore.extract`. ``name`` is its label in tables.

    Saved classifiers and profiles use the field names as keys, so they must not change.
    """

    model: Any
    preprocess: str = "native"
    pooling: str = "default"
    weights: str = "pretrained"
    name: str = ""
    layers: str | Sequence[str] = ""
    precision: str = "float32"

    def __post_init__(self) -> None:
        check_choice("preprocess", self.preprocess, PREPROCESSING)
        check_choice("precision", self.precision, PRECISIONS)
        if self.layers:
            names = (self.layers,) if isinstance(self.layers, str) else tuple(self.layers)
            object.__setattr__(self, "layers", "all" if names == ("all",) else names)
            object.__setattr__(self, "pooling", "mean" if self.pooling == "default" else self.pooling)
        elif self.pooling in LAYER_POOLINGS:
            raise TexcoreError(f"pooling={self.pooling!r} requires layers. Name them, or set layers='all'.")
        check_choice("pooling", self.pooling, LAYER_POOLINGS if self.layers else POOLINGS)
        if isinstance(self.model, str | os.PathLike):
            label = os.fspath(self.model)
            # The survey's "ResNet50" is also timm's "resnet50", and both are the same checkpoint.
            object.__setattr__(self, "model", ALIASES.get(label.casefold(), label.removeprefix("timm/")))
        elif hasattr(self.model, "state_dict"):
            label = type(self.model).__name__
        else:
            raise TexcoreError(f"model must be a name, a directory or a torch.nn.Module; got {self.model!r}.")
        object.__setattr__(self, "weights", os.fspath(self.weights))
        if self.weights != "pretrained":
            label += f" ({Path(self.weights).name} weights)"
        name = str(self.name) or self._format_label(label)
        names_precision = self.precision == "float32" or self.precision in name
        object.__setattr__(self, "name", name if names_precision else f"{name} ({self.precision})")
        if self.is_descriptor:
            if (self.pooling, self.weights, self.precision) != ("default", "pretrained", "float32"):
                raise TexcoreError(f"{self.model} is hand-engineered: it has no layers, pooling, weights or precision.")
            object.__setattr__(self, "preprocess", "native")  # descriptors do no preprocessing

    @classmethod
    def parse(cls, spec: ModelSpec, **defaults: Any) -> "ExtractionConfig":
        """Convert ``spec`` to a config. ``defaults`` supply the settings that it omits, except for a descriptor."""
        if isinstance(spec, ExtractionConfig):
            return spec
        settings = dict(spec) if isinstance(spec, Mapping) else {"model": spec}
        for key in settings:
            check_choice("model setting", key, [field.name for field in fields(cls)])
        if "model" not in settings:
            raise TexcoreError(f"A model specification must have the key 'model'; got {settings}.")
        if str(settings["model"]).casefold() in DESCRIPTORS:
            defaults = {}
        return cls(**defaults | settings)

    @property
    def is_descriptor(self) -> bool:
        return isinstance(self.model, str) and self.model in DESCRIPTORS

    @property
    def is_named_network(self) -> bool:
        """Whether ``model`` is a network's name or directory, rather than a descriptor or a module in memory."""
        return isinstance(self.model, str) and not self.is_descriptor

    @property
    def checkpoint(self) -> str:
        """The model's name if it is used with its pretrained weights; otherwise empty."""
        return self.model if isinstance(self.model, str) and self.weights == "pretrained" else ""

    @property
    def survey_row(self) -> str:
        """The row of the survey's tables that this config reproduces exactly; empty if there is none."""
        if self.checkpoint in SURVEY and (self.preprocess, self.precision) == ("paper", "float32") and not self.layers:
            return self._format_label(SURVEY[self.model]["name"])
        return ""

    def _format_label(self, name: str) -> str:
        return name if self.pooling == "default" or self.layers else f"{self.pooling.upper()} ({name})"
