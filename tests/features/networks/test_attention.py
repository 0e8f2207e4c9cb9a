import numpy as np
import pytest
import timm
import torch
from PIL import Image

import texcore as tc
from tests.support.tiny_models import TINY_VIT
from texcore.features.networks.attention import compute_attention_maps

IMAGE = Image.fromarray(np.random.RandomState(0).randint(0, 256, (224, 224, 3), np.uint8))


@pytest.mark.parametrize(
    ("name", "options", "extra_tokens"),
    [
        ("vit_tiny_patch16_224", {}, 1),
        ("vit_tiny_patch16_224", {"reg_tokens": 4}, 5),
        ("deit_tiny_distilled_patch16_224", {}, 2),
    ],
)
def test_attention_matches_multihead_attention(name, options, extra_tokens):
    torch.manual_seed(0)
    model = timm.create_model(name, **TINY_VIT, **options).eval().requires_grad_(False)
    last_block = model.blocks[-1]
    last_block.attn.qkv.weight.mul_(20)  # far from uniform
    (actual,) = compute_attention_maps([IMAGE], model)

    norm_outputs = []
    last_block.norm1.register_forward_hook(lambda _, inputs, output: norm_outputs.append(output))
    mean, std = (np.array(model.pretrained_cfg[key]) for key in ("mean", "std"))
    model(torch.tensor((np.asarray(IMAGE) / 255 - mean) / std).float().permute(2, 0, 1)[None])
    oracle = torch.nn.MultiheadAttention(24, 3, batch_first=True).requires_grad_(False)
    oracle.in_proj_weight, oracle.in_proj_bias = last_block.attn.qkv.weight, last_block.attn.qkv.bias
    expected = oracle(*norm_outputs * 3)[1][0, 0, extra_tokens:].view(14, 14)
    assert expected.max() > 3 * expected.mean()
    np.testing.assert_allclose(actual, np.kron(expected, np.ones((16, 16))), rtol=2e-3)


def test_attention_map_has_the_image_size():
    model = timm.create_model("test_vit")
    assert compute_attention_maps([IMAGE.resize((300, 100))], model)[0].shape == (100, 300)


@pytest.mark.parametrize("name", ["test_resnet", "test_vit2", "cait_xxs24_224", "swin_tiny_patch4_window7_224"])
def test_other_architectures_are_rejected(name):
    with pytest.raises(tc.TexcoreError, match="not a plain ViT"):
        compute_attention_maps([IMAGE], {"model": name, "weights": "random"})
