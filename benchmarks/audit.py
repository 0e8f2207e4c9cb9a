"""The audit's recall on inserted duplicates, the distinct images that it groups, and its run time."""

import os
from enum import StrEnum
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer
from timing import print_results, time_call

import texcore as tc
from tests.support import duplicates
from texcore.data.duplicates import _find_first_rows


class Variant(StrEnum):
    PHOTOGRAPHS = "photographs"
    BACKGROUNDS = "backgrounds"
    PATTERNS = "patterns"


def create_variant(dataset: tc.Dataset, variant: Variant, directory: Path, seed: int) -> tc.Dataset:
    """Return 480 images: those of ``dataset`` on plain backgrounds, or tiles of 30 regular patterns."""
    rng = np.random.RandomState(seed)
    if variant is Variant.BACKGROUNDS:
        pages = cycle(product(duplicates.OUTLINES, (120, 200, 280), ("white", "black")))
        rows = rng.permutation(len(dataset))[:480]
        images = [duplicates.create_page(dataset.image(row), *next(pages)) for row in rows]
    else:
        patterns = product(duplicates.PATTERNS, rng.uniform(16, 80, 3), (5, 15), range(16))
        images = [duplicates.render_pattern_tile(name, 256, period, noise, rng) for name, period, noise, _ in patterns]
    for index, image in enumerate(images):
        (directory / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        image.save(directory / f"{'ab'[index % 2]}/{index}.png", compress_level=1)
    return tc.load_dataset(directory)


def measure_grouping(image_count: int, copy_count: int, seed: int) -> dict[str, float]:
    """Time the grouping of simulated signatures: the part of the audit that could grow faster than linearly."""
    seconds, groups = time_call(_find_first_rows, duplicates.simulate_signatures(image_count, copy_count, seed))
    recall = np.mean(groups[image_count:] == groups[:copy_count])
    grouped_count = np.count_nonzero(np.bincount(groups[:image_count])[groups[:image_count]] > 1)
    return {"images": image_count, "found": recall, "others grouped": grouped_count, "seconds": seconds}


def main(
    data: str = "fmd",
    copies: int = 500,
    seed: int = 0,
    variant: Variant = Variant.PHOTOGRAPHS,
    simulate: Annotated[list[int] | None, typer.Option(help="Group this many simulated signatures instead.")] = None,
) -> None:
    if simulate:
        print_results([measure_grouping(image_count, copies, seed) for image_count in simulate])
        return
    dataset = tc.load_dataset(data)
    with TemporaryDirectory() as directory:
        os.environ["TEXCORE_CACHE"] = f"{directory}/cache"
        if variant is not Variant.PHOTOGRAPHS:
            dataset = create_variant(dataset, variant, Path(directory, "variant"), seed)
        inserted = duplicates.insert_duplicates(dataset, Path(directory, "images"), copies, seed)
        seconds, audit = time_call(tc.audit, Path(directory, "images"))
    is_detected, grouped_originals = duplicates.score_audit(audit, inserted)
    rows = [{"kind": kind, "found": is_detected[inserted["kind"] == kind].mean()} for kind in duplicates.KINDS]
    total = {"kind": "all", "found": is_detected.mean(), "others grouped": len(grouped_originals), "seconds": seconds}
    print_results([*rows, total])
    print(*grouped_originals, sep="\n")


if __name__ == "__main__":
    typer.run(main)
