"""RADAM and VORTEX compared with reference implementations that loop over images and encoders."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import zscore
from skimage.transform import resize

from texcore.features import ExtractionConfig
from texcore.features.networks.loading import load_backbone
from texcore.features.networks.pooling import get_stage_maps, pool_radam, pool_vortex


def sum_decoders(x, encoders, bias):
    v, total = 1, 0
    for _ in range(encoders):
        run = []
        for _ in x:
            run.append(v)
            v = (75 * v + 74) % 65537
        h = expit(zscore(run) / np.linalg.norm(zscore(run)) @ x + bias)
        total += np.linalg.lstsq(h[:, None], x.T, rcond=None)[0][0]
    return total


def create_random_maps(seed, shapes):
    return [torch.tensor(np.random.RandomState(seed + i).normal(size=(2, *s))).float() for i, s in enumerate(shapes)]


@given(st.integers(0, 99))
def test_radam_matches_reference(seed):
    maps = create_random_maps(seed, [(4, 12, 12), (8, 6, 6), (12, 3, 3)])
    stages = [m[1].numpy() / np.linalg.norm(m[1], axis=(1, 2), keepdims=True) for m in maps]
    x = np.concatenate([resize(s, (len(s), 6, 6), order=1, mode="edge", anti_aliasing=False) for s in stages])
    for channel, row, column in np.ndindex(x.shape):
        angle = (column if channel < 12 else row) / 10_000 ** (channel % 12 // 2 * 2 / 12)
        x[channel, row, column] += np.cos(angle) if channel % 2 else np.sin(angle)
    np.testing.assert_allclose(pool_radam(maps)[1], sum_decoders(x.reshape(24, -1), 4, 0), atol=1e-4)


@given(st.integers(0, 99))
def test_vortex_matches_reference_in_any_token_order(seed):
    maps = create_random_maps(seed, [(10, 4, 4)] * 3)
    x = np.hstack([m[1].reshape(10, -1) for m in maps])
    expected = sum_decoders(x / np.linalg.norm(x, axis=1, keepdims=True), 16, 1)
    np.testing.assert_allclose(pool_vortex(maps)[1], expected, atol=1e-4)
    np.testing.assert_allclose(pool_vortex([m.flip(2) for m in maps[::-1]])[1], expected, atol=1e-4)


@pytest.mark.parametrize("pool", [pool_radam, pool_vortex])
def test_zero_channel_gives_finite_features(pool):
    assert pool([torch.zeros(1, 6, 4, 4)] * 3).isfinite().all()


def test_radam_gets_every_stage_at_stride_8():
    module = load_backbone(ExtractionConfig("resnet18", pooling="radam", weights="random")).module
    shapes = [tuple(m.shape[1:3]) for m in get_stage_maps(module, torch.zeros(1, 3, 64, 64))]
    assert shapes == [(64, 32), (64, 16), (128, 8), (256, 8), (512, 8)]
