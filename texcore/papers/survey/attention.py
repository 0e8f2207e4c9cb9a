"""Attention maps of several models on the same few images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

from texcore.cache import Store, hash_values
from texcore.data.views import resize_to_image
from texcore.features import identities
from texcore.features.grid import Cell, Grid


@dataclass(frozen=True)
class AttentionStudy:
    """The ``images`` by id, their ``maps`` by model, and a ``table`` of each map's concentration.

    ``area`` is exp(entropy) over the patch count, and ``on_patches`` the share of attention that the patches receive.
    """

    images: dict[str, Image.Image]
    maps: dict[str, list[np.ndarray]]
    table: pd.DataFrame


def run_attention_study(grid: Grid, ids: Sequence[str] = ()) -> AttentionStudy:
    """Run each model of a one-set ``grid`` on the images ``ids``, or on one from each of three classes."""
    images = {}
    for dataset in grid.available:
        images = {id_: dataset.select([id_]).image(0) for id_ in ids or dataset.sample(1).ids[:3].tolist()}
    keys = [hash_values(np.asarray(image)) for image in images.values()]

    def compute_weights(cell: Cell) -> list[np.ndarray]:
        identity = identities.load_identity(cell.config, "attention")
        cached = Store("attention", identity).get(keys)
        if not identity or cached.keys() != set(keys):
            from texcore.features.networks.attention import compute_patch_attention

            weights, identity = compute_patch_attention(images.values(), cell.config, grid.device)
            cached = dict(zip(keys, weights, strict=True))
            Store("attention", identity).put(cached)
        grid.provenance["models"][cell.config.name] = identity
        return [cached[key] for key in keys]

    maps = {}
    rows: list[Mapping[str, object]] = []
    for record, weights in grid.run(compute_weights):
        if weights is None:
            rows.append(record)
            continue
        maps[record["model"]] = list(map(resize_to_image, weights, images.values()))
        for id_, patches in zip(images, weights, strict=True):
            shares = patches[patches > 0] / patches.sum()
            area = float(np.exp(-np.sum(shares * np.log(shares))) / patches.size)
            rows.append({**record, "id": id_, "area": round(area, 4), "on_patches": round(float(patches.sum()), 4)})
    columns = ["dataset", "model", "preprocess", "id", "area", "on_patches", "status", "reason"]
    return AttentionStudy(images, maps, pd.DataFrame(rows, columns=columns))
