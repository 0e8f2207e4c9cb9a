"""Time RADAM and VORTEX relative to their forward pass. Random weights cost the same as trained ones."""

import torch
import typer
from timing import print_results, time_call

from texcore.features import ExtractionConfig
from texcore.features.networks import pooling
from texcore.features.networks.devices import select_device, use_inference_mode
from texcore.features.networks.loading import load_backbone


def main(batch_size: int = 8, repeats: int = 5) -> None:
    device, rows = select_device("cpu"), []
    images = torch.randn(batch_size, 3, 224, 224).to(memory_format=torch.channels_last)
    for model, name in (("ResNet50", "radam"), ("convnext_tiny.fb_in1k", "radam"), ("BEiTv2-B/16", "vortex")):
        module = load_backbone(ExtractionConfig(model, "paper", name, "random")).module
        with use_inference_mode(device):
            forward, maps = time_call(pooling.get_stage_maps, module, images, repeats=repeats)
            added, _ = time_call(pooling.TEXTURE_POOLINGS[name], maps, repeats=repeats)
        rows.append(
            {"model": model, "pooling": name, "forward s": forward, "pooling s": added}
            | {"added %": 100 * added / forward}
        )
    print_results(rows)


if __name__ == "__main__":
    typer.run(main)
