"""Count and time a network's forward pass. Neither needs pretrained weights."""

import time
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from texcore.features.config import ExtractionConfig
from texcore.features.cost import ArchitectureCost
from texcore.features.networks.backbone import Backbone
from texcore.features.networks.devices import use_inference_mode
from texcore.features.networks.layer_hooks import detect_family, read_layers
from texcore.features.networks.loading import load_backbone
from texcore.features.networks.pooling import pool_features


def load_untrained_backbone(config: ExtractionConfig) -> Backbone:
    return load_backbone(replace(config, weights="random") if isinstance(config.model, str) else config)


def trace_costs(config: ExtractionConfig) -> ArchitectureCost:
    """Count the cost of one image with meta tensors, which have shapes only, and so need no memory or arithmetic."""
    with torch.device("meta" if isinstance(config.model, str) else "cpu"):
        backbone = load_untrained_backbone(config)
    module = backbone.module.to("meta")
    if getattr(module, "main_input", "") == "input_ids":
        images = backbone.native(Image.new("RGB", (8, 8)))[None].to("meta")
    else:
        native_shape = backbone.config.get("input_size") if config.preprocess.startswith("native") else None
        images = torch.zeros(1, *native_shape or (backbone.channel_count, backbone.size, backbone.size), device="meta")
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        if config.layers:
            parts = list(read_layers(module, images, config.pooling).values())
        else:
            parts = [pool_features(module, images, config.pooling)]
    counts = counter.get_flop_counts()["Global"]
    total = sum(counts.values())
    return {
        "size": backbone.size,
        "features": sum(part.shape[1] for part in parts),
        "family": detect_family(module),
        "layers": len(parts),
        "gmacs": total / 2e9,
        "gmacs_without_attention": (total - counts.get(torch.ops.aten.bmm, 0)) / 2e9,
        "parameters_m": sum(p.numel() for p in module.parameters()) / 1e6,
        "repository": getattr(module, "pretrained_cfg", {}).get("hf_hub_id") or backbone.name,
    }


def time_passes(backbone: Backbone, pooling: str, device: torch.device, batch_size: int, count: int) -> np.ndarray:
    """Return the seconds of ``count`` passes. GPU work is asynchronous, so each timestamp follows a synchronisation."""
    module = backbone.module.to(device)
    generator = torch.Generator().manual_seed(0)
    shape = batch_size, backbone.channel_count, backbone.size, backbone.size
    images = torch.randn(shape, generator=generator).to(device)
    backend = getattr(torch, device.type)
    arguments = (device,) if device.type == "cuda" else ()
    timestamps = []
    with use_inference_mode(device):
        for index in range(count + 1):
            if index:
                pool_features(module, images, pooling)
            backend.synchronize(*arguments)
            timestamps.append(time.perf_counter())
    return np.diff(timestamps)
