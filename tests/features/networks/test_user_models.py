"""Modules, checkpoints and directories in the forms that users have them."""

import json

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from safetensors.torch import save_file
from torch import nn

import texcore as tc
from tests.features.networks.test_encoder import CNN, VIT, assert_close, fill_batch_norms, load_images
from texcore.features.networks.layout import move_channels_first


@pytest.fixture
def directory(make_images):
    return make_images(["a/1.png", "b/1.png"])


def preprocess_images(directory, module=None):
    config = timm.data.resolve_data_config({}, getattr(module, "pretrained_cfg", {"input_size": (3, 224, 224)}))
    return torch.stack(list(map(timm.data.create_transform(**config), load_images(directory))))


@torch.no_grad()
def test_timm_swin_maps_are_averaged_over_space(directory):
    options = {"embed_dim": 12, "depths": (1, 1, 1, 1), "num_heads": (1, 1, 1, 1), "num_classes": 0}
    module = timm.create_model("swin_tiny_patch4_window7_224", global_pool="", **options).eval()
    expected = module.forward_features(preprocess_images(directory, module)).mean((1, 2))
    assert expected.shape == (2, 96)
    assert_close(tc.extract(directory, module), expected)


@torch.no_grad()
def test_torchvision_swin_layers_are_averaged_over_space(directory):
    """The first two layers give 56 × 56 × 56 maps, whose shape does not reveal the layout."""
    module = torchvision.models.SwinTransformer([4, 4], 56, [1, 1], [1, 1], [7, 7]).features.eval()
    layers, state = tc.extract(directory, nn.Sequential(module), layers="all"), preprocess_images(directory)
    for name, part in module.named_children():
        assert_close(layers[f"0.{name}"], (state := part(state)).mean((1, 2)))


@pytest.mark.parametrize(
    ("channels", "rows", "columns", "image_size"),
    [(8, 8, 8, (32, 32)), (5, 1, 1, (32, 32)), (1, 4, 4, (32, 32)), (7, 7, 10, (224, 320)), (10, 7, 10, (224, 320))],
)
def test_layout_is_detected_for_coinciding_sizes(channels, rows, columns, image_size):
    maps, images = torch.rand(2, channels, rows, columns), torch.zeros(2, 3, *image_size)
    for variant in (maps, maps.contiguous(memory_format=torch.channels_last), maps.permute(0, 2, 3, 1)):
        assert torch.equal(move_channels_first(variant, images, nn.Identity()), maps)


class SharedActivation(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.first, self.second, self.relu = first, second, nn.ReLU(inplace=True)

    def forward(self, images):
        return self.relu(self.second(self.relu(self.first(images))))


@torch.no_grad()
def test_each_call_of_a_reused_module_is_a_layer(directory):
    first, second, relu = nn.Conv2d(3, 4, 8, 8), nn.Conv2d(4, 6, 2, 2), nn.ReLU()
    sequential, images = nn.Sequential(first, relu, second, relu), preprocess_images(directory)
    expected = [sequential[: index + 1](images).mean((2, 3)) for index in range(4)]
    for module, names in [
        (sequential, ["0", "1", "2", "3"]),
        (SharedActivation(first, second), ["first", "relu", "second", "relu:2"]),
    ]:
        layers = tc.extract(directory, module, layers="all")
        assert list(layers) == names
        for actual, state in zip(layers.values(), expected, strict=True):
            assert_close(actual, state)
    assert sequential[1] is sequential[3]


@pytest.mark.parametrize("name", [CNN, VIT, "test_convnext", "test_efficientnet"])
def test_timm_module_with_head_gives_the_features_of_its_name(directory, tmp_path, name):
    module = fill_batch_norms(timm.create_model(name))
    save_file(module.state_dict(), tmp_path / "weights.safetensors")
    expected = tc.extract(directory, name, weights=tmp_path / "weights.safetensors")
    assert_close(tc.extract(directory, module), expected)
    assert module.num_classes == 1000


@torch.no_grad()
def test_wrapped_timm_module_loses_its_head_and_keeps_its_pooling(directory):
    module = timm.create_model(CNN, global_pool="max").eval()
    expected = module.forward_features(preprocess_images(directory, module)).amax((2, 3))
    assert_close(tc.extract(directory, nn.DataParallel(module).cpu()), expected)


def add_prefix(prefix, state):
    return {prefix + key: value for key, value in state.items()}


def test_checkpoint_loads_from_any_container_and_prefix(directory, tmp_path):
    module = fill_batch_norms(timm.create_model(CNN, num_classes=7))
    state, other = module.state_dict(), timm.create_model(CNN).state_dict()
    optimizer = {"state": {0: {"exp_avg": torch.zeros(3)}}, "param_groups": [{"lr": 0.1}]}
    checkpoints = [
        {"epoch": 3, "model": CNN, "model_state_dict": state, "optimizer_state_dict": optimizer},
        {"state_dict": add_prefix("model.", state) | {"loss.weight": torch.ones(7)}},
        {"net": add_prefix("module.", state)},
        add_prefix("_orig_mod.module.backbone.", state) | {"_orig_mod.module.head.bias": torch.ones(7)},
        {"state_dict": other, "state_dict_ema": state},
        {"last": state, "best": state},
    ]
    expected = tc.extract(directory, module)
    for index, checkpoint in enumerate(checkpoints):
        torch.save(checkpoint, path := tmp_path / f"{index}.ckpt")
        assert_close(tc.extract(directory, CNN, weights=path), expected)


def test_ambiguous_foreign_and_damaged_checkpoints_are_rejected(directory, tmp_path):
    student, teacher = (timm.create_model(CNN).state_dict() for _ in range(2))
    torch.save({"student": student, "teacher": teacher}, tmp_path / "two.pth")
    torch.save({"model_state_dict": timm.create_model(VIT).state_dict()}, tmp_path / "vit.pth")
    (tmp_path / "cut.pth").write_bytes((tmp_path / "two.pth").read_bytes()[:5000])
    (tmp_path / "page.pth").write_text("<html>Sign in</html>")
    messages = {"two": r"'student\.', 'teacher\.'", "vit": "are missing", "cut": "damaged", "page": "not a checkpoint"}
    for name, message in messages.items():
        with pytest.raises(tc.TexcoreError, match=rf"{name}\.pth.*{message}"):
            tc.extract(directory, CNN, weights=tmp_path / f"{name}.pth")


@torch.no_grad()
@pytest.mark.parametrize("name", [CNN, VIT])
def test_single_channel_timm_model_gets_grey_input(directory, tmp_path, name):
    module = fill_batch_norms(timm.create_model(name, in_chans=1)).eval()
    config = timm.data.resolve_data_config({}, module.pretrained_cfg) | {"mean": [0.5], "std": [0.5]}
    images = torch.stack([timm.data.create_transform(**config)(image.convert("L")) for image in load_images(directory)])
    expected = module.forward_head(module.forward_features(images), pre_logits=True)
    for saved in ("complete", "no_in_chans"):
        timm.models.save_for_hf(module, tmp_path / saved, model_args={"in_chans": 1}, safe_serialization=True)
    config_path = tmp_path / "no_in_chans/config.json"  # as timm 1.0 writes it without model_args
    saved_config = json.loads(config_path.read_bytes())
    del saved_config["model_args"]["in_chans"]
    saved_config["pretrained_cfg"] |= {"input_size": [3, 160, 160], "mean": [0.5] * 3, "std": [0.5] * 3}
    config_path.write_text(json.dumps(saved_config))
    for model in (module, tmp_path / "complete", config_path.parent):
        assert_close(tc.extract(directory, model), expected)
    assert_close(tc.extract(directory, name, weights=tmp_path / "complete/model.safetensors"), expected)


@pytest.mark.parametrize("preprocess", ["native", "paper", "paper-own-norm", "batik"])
def test_single_channel_module_gets_normalised_luma(make_images, preprocess):
    directory = make_images(["a/1.png"], size=(224, 224))
    module = nn.Conv2d(1, 1, 1, bias=False)
    nn.init.ones_(module.weight)
    luma = (np.asarray(load_images(directory)[0]) @ [0.299, 0.587, 0.114]).mean() / 255
    actual = tc.extract(directory, module, preprocess=preprocess).values.item()
    assert actual == pytest.approx((luma - 0.449) / 0.226, abs=0.01)


@torch.no_grad()
def test_single_channel_huggingface_model_gets_grey_input(make_images, tmp_path):
    directory = make_images(["a/1.png"], size=(32, 32))
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
    model = transformers.ViTModel(transformers.ViTConfig(num_channels=1, **sizes)).eval()
    for part in (model, transformers.ViTImageProcessor(size=32)):
        part.save_pretrained(tmp_path / "model")
    pixels = torch.tensor(np.asarray(load_images(directory)[0].convert("L"), np.float32)) / 127.5 - 1
    assert_close(tc.extract(directory, tmp_path / "model"), model(pixels[None, None]).pooler_output)


def test_multispectral_model_is_rejected(directory):
    with pytest.raises(tc.TexcoreError, match="1 or 3 channels; got in_chans=5"):
        tc.extract(directory, timm.create_model(CNN, in_chans=5))
