"""Layer features, compared with each library's hidden states."""

import numpy as np
import pytest
import timm
import torch
import torchvision
from timm.data import create_transform, resolve_data_config
from typer.testing import CliRunner

import texcore as tc
from tests.support.tiny_models import create_clip, create_dinov2, create_igpt, create_registers
from texcore.cli import app
from texcore.features import ExtractionConfig, compact, extraction
from texcore.features.networks.layer_hooks import detect_family, read_layers
from texcore.features.networks.loading import load_backbone

RANDOM = {"weights": "random", "progress": False}


def assert_close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual), expected.detach().numpy(), rtol=1e-3, atol=1e-4)


def load_images(directory):
    dataset = tc.load_dataset(directory)
    return [dataset.image(row) for row in range(len(dataset))]


def test_vgg_layers_match_its_16_batch_norm_outputs(make_images):
    directory = make_images(["a/0.png"])
    backbone = load_backbone(ExtractionConfig("VGG19-BN", weights="random"))
    reference = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"], batch_norm=True).eval()
    reference.load_state_dict(backbone.module.features.state_dict())
    x, expected = backbone.native(load_images(directory)[0])[None], {}
    with torch.no_grad():
        for index, part in enumerate(reference):
            x = part(x)
            if isinstance(part, torch.nn.BatchNorm2d):
                expected[f"features.{index}"] = x.flatten(1).clone()
    layers = tc.extract(directory, "VGG19-BN", layers="all", pooling="flatten", **RANDOM)
    assert list(layers) == list(expected)
    assert len(layers) == 16
    for name, state in expected.items():
        assert_close(layers[name].values / state.abs().max().item(), state / state.abs().max())
        assert layers[name].values.min() < 0


@pytest.mark.parametrize("create_model", [create_clip, create_dinov2, create_registers, create_igpt])
def test_transformer_layers_match_hidden_states(create_model, image_directory, tmp_path):
    model, processor, prefix_count = create_model()
    for part in (model, processor):
        part.save_pretrained(tmp_path / "model")
    inputs = processor(images=load_images(image_directory), return_tensors="pt")
    network = getattr(model, "vision_model", model).eval()
    states = network(**inputs, output_hidden_states=True).hidden_states
    poolings = {"mean": lambda s: s[:, prefix_count:].mean(1), "flatten": lambda s: s[:, prefix_count:].flatten(1)}
    for pooling, pool in (poolings | ({"class-token": lambda s: s[:, 0]} if prefix_count else {})).items():
        layers = tc.extract(image_directory, tmp_path / "model", layers="all", pooling=pooling)
        assert len(layers) == 4
        for actual, state in zip(layers.values(), states, strict=True):
            assert_close(actual, pool(state))
    if not prefix_count:
        with pytest.raises(tc.TexcoreError, match="no class token"):
            tc.extract(image_directory, tmp_path / "model", layers="all", pooling="class-token")


@pytest.mark.parametrize(("name", "count"), [("test_vit", 7), ("test_resnet", 5), ("test_convnext", 10)])
def test_timm_layers_include_forward_intermediates(name, count, image_directory):
    module = load_backbone(ExtractionConfig(name, weights="random")).module
    images = torch.stack(
        list(map(create_transform(**resolve_data_config({}, model=module)), load_images(image_directory)))
    )
    layers = tc.extract(image_directory, name, layers="all", **RANDOM)
    assert len(layers) == count
    for state in module.forward_intermediates(images, intermediates_only=True)[1:]:
        mean = state.mean((2, 3)).numpy()
        assert any(f.shape == mean.shape and np.allclose(f.values, mean, atol=1e-4) for f in layers.values())


def test_every_catalogued_architecture_has_layers():
    for row in tc.catalogue().itertuples():
        with torch.device("meta"):
            module = timm.create_model(row.model, num_classes=0).eval()
            side = 240 if "crossvit" in row.model else row.size
            layers = read_layers(module, torch.zeros(2, 3, side, side), "mean")
        assert len(layers) >= 3, row.model
        assert all(layer.ndim == 2 and len(layer) == 2 for layer in layers.values())
        assert detect_family(module) == row.family, row.model


def test_clipping_uses_per_image_quantiles(image_directory):
    unclipped = tc.extract(image_directory, "test_vit", layers="all", **RANDOM)
    for per_layer in (False, True):
        clipped = tc.extract(image_directory, "test_vit", layers="all", clip=0.9, clip_per_layer=per_layer, **RANDOM)
        layer = torch.tensor(unclipped["blocks.2"].values)
        basis = layer if per_layer else torch.tensor(unclipped.joined.values)
        assert_close(clipped["blocks.2"], layer.clamp(*basis.quantile(torch.tensor([0.1, 0.9]), dim=1, keepdim=True)))


@pytest.mark.parametrize("scratch", [10**9, 10**6])
def test_compact_layers_preserve_flattened_distances(make_images, monkeypatch, scratch):
    directory = make_images(f"{label}/{index}.png" for label in "ab" for index in range(9))
    (directory / "a/copy.png").write_bytes((directory / "a/0.png").read_bytes())
    (directory / "a/broken.png").write_bytes(b"no")
    monkeypatch.setattr(compact, "_BLOCK_VALUES", 18 * 7001)
    monkeypatch.setattr(compact, "get_scratch_limit", lambda: scratch)
    options = {"layers": ["stem", "layer3.0"], "skip_unreadable": True, **RANDOM}
    flat, rotated = (tc.extract(directory, "test_resnet", pooling=p, **options) for p in ("flatten", "flatten-compact"))
    for name in flat:
        a, b = (np.asarray(layers[name], float) for layers in (flat, rotated))
        assert b.shape == (19, 18)
        np.testing.assert_allclose(b @ b.T, a @ a.T, rtol=1e-5)
    for distance in ("cosine", "euclidean"):
        assert tc.imbalance_matrix(rotated, distance=distance).equals(tc.imbalance_matrix(flat, distance=distance))
    monkeypatch.setattr("texcore.features.networks.encoder.load_network", None)
    cached = tc.extract(directory, "test_resnet", pooling="flatten-compact", **options)
    assert np.array_equal(cached.joined.values, rotated.joined.values)
    with pytest.raises(tc.UnreadableImagesError, match=r"broken\.png"):
        tc.extract(directory, "test_resnet", pooling="flatten-compact", **options | {"skip_unreadable": False})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pooling": "flatten"}, "set layers='all'"),
        ({"clip": 0.95}, "set layers='all'"),
        ({"layers": "all", "clip": 95}, "such as 0.95"),
        ({"layers": "all", "pooling": "radam"}, "Unknown pooling"),
        ({"layers": "block.1"}, "Did you mean 'blocks.1'"),
        ({"layers": "all", "pooling": "flatten"}, "flatten-compact"),
    ],
)
def test_invalid_layer_settings_are_rejected(image_directory, monkeypatch, options, message):
    monkeypatch.setattr(extraction, "MAX_FLATTENED_BYTES", 10**6)
    with pytest.raises(tc.TexcoreError, match=message):
        tc.extract(image_directory, "test_vit", **options, **RANDOM)


def test_feature_file_stores_layers(image_directory, tmp_path):
    command = ["extract", str(image_directory), "--model", "test_vit", "--weights", "random", "--layers", "all"]
    assert CliRunner().invoke(app, [*command, "-o", str(tmp_path / "f.npz")]).exit_code == 0
    stored = tc.Layers(tc.load_features(tmp_path / "f.npz"))
    direct = tc.extract(image_directory, "test_vit", layers=["blocks.3"], **RANDOM)
    assert np.array_equal(stored["blocks.3"].values, direct["blocks.3"].values)


@pytest.mark.parametrize(("name", "texture"), [("test_vit", "vortex"), ("test_convnext", "radam")])
def test_both_poolings_come_from_one_pass(image_directory, name, texture):
    parts = tc.Layers(tc.extract(image_directory, name, pooling="both", **RANDOM))
    assert list(parts) == ["output", texture]
    assert_close(parts["output"], torch.tensor(tc.extract(image_directory, name, **RANDOM).values))
    if texture == "vortex":  # RADAM alone takes a finer output stride
        assert_close(parts[texture], torch.tensor(tc.extract(image_directory, name, pooling=texture, **RANDOM).values))
