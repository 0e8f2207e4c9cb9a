"""The survey's attention study."""

import numpy as np
import timm

import texcore as tc
from tests.support.tiny_models import TINY_VIT
from texcore.papers.survey.attention import run_attention_study


def test_uniform_attention_covers_the_whole_image(image_directory):
    model = timm.create_model("vit_tiny_patch16_224", **TINY_VIT).requires_grad_(False)
    model.blocks[-1].attn.qkv.weight.zero_()
    table = run_attention_study(tc.Grid([image_directory], [model]), ["b/1.png", "a/0.png"]).table
    assert table["id"].tolist() == ["b/1.png", "a/0.png"]
    np.testing.assert_allclose(table[["area", "on_patches"]], [[1, 196 / 197]] * 2, atol=1e-4)
