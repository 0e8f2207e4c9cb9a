"""The features of several layers of a model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from texcore.errors import TexcoreError, format_suggestion
from texcore.features.features import Features


class Layers(Mapping[str, Features]):
    """Features by layer name, in network order.

    Attributes
    ----------
    joined : Features
        All layers concatenated along the columns, as a feature file stores them. ``Layers(load_features(path))`` reads
        such a file.
    """

    def __init__(self, joined: Features) -> None:
        if "layers" not in joined.provenance:
            raise TexcoreError("Layers needs features extracted with layers='all'; got a model's output.")
        self.joined, layers = joined, joined.provenance["layers"]
        offsets = np.cumsum([0, *(width for _, width in layers)])
        self._columns = {name: slice(offsets[index], offsets[index + 1]) for index, (name, _) in enumerate(layers)}

    def __getitem__(self, name: str) -> Features:
        if name not in self._columns:
            raise KeyError(f"There is no layer {name!r}. {format_suggestion(name, self._columns)}".strip())
        provenance = self.joined.provenance | {"layer": name}
        del provenance["layers"]
        return replace(self.joined, values=self.joined.values[:, self._columns[name]], provenance=provenance)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"Layers({self.joined.provenance['model']!r}, {len(self)} layers of {len(self.joined)} images)"

    def at(self, depth: float) -> Features:
        """Return the layer nearest to a relative ``depth``: 0 is the first and 1 the last."""
        if not 0 <= depth <= 1:
            raise TexcoreError(f"depth must be from 0 to 1; got {depth}.")
        return self[list(self)[round(depth * (len(self) - 1))]]

    def clipped(self, quantile: float, *, per_layer: bool = False) -> "Layers":
        """Return a copy with each image's features clamped to that image's 1 − ``quantile`` and ``quantile`` quantiles.

        The quantiles are computed over all layers together, as in the perception paper's code, unless ``per_layer``.
        """
        check_clip(quantile, self.joined.provenance["pooling"])
        values = self.joined.values.copy()
        for columns in self._columns.values() if per_layer else [slice(None)]:
            for row in values[:, columns]:
                row.clip(*np.quantile(row, [1 - quantile, quantile]), out=row)
        provenance = self.joined.provenance | {"clip": quantile, "clip_per_layer": per_layer}
        return Layers(replace(self.joined, values=values, provenance=provenance))


def check_clip(quantile: float, pooling: str) -> None:
    if not 0.5 < quantile <= 1:
        raise TexcoreError(f"clip must be a quantile above 0.5 and at most 1, such as 0.95; got {quantile}.")
    if pooling == "flatten-compact":
        raise TexcoreError("clip cannot be combined with pooling='flatten-compact', whose coordinates are rotated.")
