"""Time and peak memory on simulated data, from the size of FMD upwards. Each measurement runs in a new process."""

import os
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from PIL import Image
from sklearn.model_selection import StratifiedKFold
from timing import print_results, simulate_features, time_call

import texcore as tc

#: Task name to (function of an image directory, maximum image count).
IMAGE_TASKS = {
    "listing": (tc.load_dataset, 100_000),
    "loading a label table": (lambda directory: tc.load_dataset(Path(directory, "labels.csv")), 100_000),
    "extraction, rgb-histogram": (lambda directory: tc.extract(directory, "rgb-histogram"), 100_000),
    "cache look-up": (lambda directory: tc.extract(directory, "rgb-histogram"), 100_000),
    "extraction, a small ViT": (lambda directory: tc.extract(directory, "test_vit", weights="random"), 10_000),
    "audit": (tc.audit, 10_000),
}
FEATURE_TASKS = ("evaluation, one of ten folds", "Information Imbalance")


def measure_task(task: str, size: int, directory: str) -> dict:
    if task in IMAGE_TASKS:
        seconds = time_call(IMAGE_TASKS[task][0], directory)[0]
    else:
        features, labels = simulate_features(size, 47, 768)
        if task == FEATURE_TASKS[0]:
            seconds = time_call(tc.evaluate, features, labels, [next(StratifiedKFold(10).split(features, labels))])[0]
        else:
            seconds = time_call(tc.information_imbalance, features, features + np.sin(features))[0]
    return {"work": task, "images": size, "seconds": seconds, "peak MB": resource.getrusage(0).ru_maxrss // 1000}


def measure_in_subprocess(task: str, size: int, directory: str = "") -> dict:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure_task, task, size, directory).result()


def main(images: list[int] = (1000, 10_000, 100_000), points: list[int] = (1000, 10_000, 60_000)) -> None:
    rng, rows = np.random.RandomState(0), []
    for size in images:
        with TemporaryDirectory() as directory, TemporaryDirectory() as os.environ["TEXCORE_CACHE"]:
            for number in range(size):
                side = rng.randint(8, 40)
                pixels = rng.randint(0, 128, (side, side, 3)) + rng.randint(0, 128, 3)
                Image.fromarray(pixels.astype(np.uint8)).resize((96, 96)).save(Path(directory, f"{number}.jpg"))
            lines = (f"{number}.jpg,class {number % 47},specimen {number // 4}\n" for number in rng.permutation(size))
            Path(directory, "labels.csv").write_text("".join(["file,label,group\n", *lines]))
            tasks = [task for task, (_, max_size) in IMAGE_TASKS.items() if size <= max_size]
            rows += [measure_in_subprocess(task, size, directory) for task in tasks]
    rows += [measure_in_subprocess(task, size) for task in FEATURE_TASKS for size in points]
    print_results(sorted(rows, key=lambda row: [*IMAGE_TASKS, *FEATURE_TASKS].index(row["work"])))


if __name__ == "__main__":
    typer.run(main)
