"""Time the ten-seed probe study of one backbone, from an empty cache, against ten runs of the paper's loop."""

import os
from tempfile import TemporaryDirectory

import timm
import torch
import typer
from timing import print_results, time_call

import texcore as tc
from tests.support import reference_probe
from texcore.classify import Probe, probe_study
from texcore.data.splits import split_three_ways


def main(data: str, model: str = "resnet18.a1_in1k", compare: bool = False) -> None:
    """The loop is timed for one epoch and extrapolated. --compare reports each augmentation's accuracy instead."""
    dataset = tc.load_dataset(data)
    grid = tc.Grid([dataset], [model], preprocess="batik")
    if compare:
        rows = []
        for augmentation in ("fresh", "pool"):
            accuracy = probe_study(grid, probe=Probe(augmentation=augmentation)).summary().iloc[0]
            rows.append({"augmentation": augmentation, "accuracy": accuracy["mean"], "deviation": accuracy["std"]})
        print_results(rows)
        return
    backbone = timm.create_model(model, pretrained=True, num_classes=0).eval()
    head = torch.nn.Linear(backbone.num_features, len(dataset.classes))
    train, validation, test = split_three_ways(dataset.labels, 42)
    split = train, validation, test[:1]
    epoch_seconds = time_call(reference_probe.train_head, backbone, head, dataset, split, Probe(epochs=1), 42)[0]
    with TemporaryDirectory() as os.environ["TEXCORE_CACHE"]:
        seconds = time_call(lambda: probe_study(grid, seeds=range(42, 52), probe=Probe(augmentation="pool")))[0]
    loop_seconds = 200 * epoch_seconds  # 10 seeds of 20 epochs
    row = {"texcore s": seconds, "epoch s": epoch_seconds, "ten loops s": loop_seconds}
    print_results([row | {"ratio": loop_seconds / seconds}])


if __name__ == "__main__":
    typer.run(main)
