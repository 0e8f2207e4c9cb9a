import time

import pytest
import timm
import torch
from torchvision.models import ResNet50_Weights

import texcore as tc
from texcore.features.cost import count_architecture_costs, measure_throughput
from texcore.status import Status


def test_costs_match_vit_formula_and_torchvision_metadata():
    costs = count_architecture_costs(["ViT-B/16-DINO", "ResNet50", "lbp"]).set_index("model")
    tokens, width = 197, 768
    linear_macs = 196 * width * 3 * 16**2 + 12 * tokens * 12 * width**2
    vit = costs.loc["ViT-B/16-DINO"]
    assert vit["gmacs_without_attention"] == pytest.approx(linear_macs / 1e9)
    assert vit["gmacs"] == pytest.approx((linear_macs + 12 * 2 * tokens**2 * width) / 1e9)

    metadata, head = ResNet50_Weights.IMAGENET1K_V1.meta, 2048 * 1000
    assert costs.loc["ResNet50", "gmacs"] == pytest.approx(metadata["_ops"] - head / 1e9, abs=1e-3)
    assert costs.loc["ResNet50", "parameters_m"] == pytest.approx((metadata["num_params"] - head - 1000) / 1e6)
    assert list(costs.index) == ["ViT-B/16-DINO", "ResNet50"]


def test_user_module_parameters_are_counted():
    module = timm.create_model("test_resnet", num_classes=0)
    expected = sum(p.numel() for p in module.parameters()) / 1e6
    assert count_architecture_costs([module])["parameters_m"].item() == pytest.approx(expected)


def test_throughput_synchronizes_and_excludes_warm_up(monkeypatch):
    """The mock device is asynchronous: on synchronisation, its first pass takes 100 s and the others 2 s."""
    clock, queue, durations = [0.0], [], iter([0, 100, 2, 2, 2])

    class AsynchronousModule(torch.nn.Module):
        def forward(self, images):
            queue.append(next(durations))
            return images.mean((2, 3))

    def flush_queue():
        clock[0] += sum(queue)
        queue.clear()

    monkeypatch.setattr(torch.cpu, "synchronize", flush_queue)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    table = measure_throughput(
        [AsynchronousModule()], devices=["cpu", "cuda:99"], batch_sizes=[8], repeats=3, warm_up=1
    )
    assert table["status"].tolist() == [Status.MEASURED, Status.NOT_RUN]
    assert table.loc[0, ["images_per_second", "std"]].tolist() == [4, 0]
    with pytest.raises(tc.TexcoreError, match="at least 1"):
        measure_throughput([AsynchronousModule()], repeats=0)
