"""The built-in data sets: tiles of scikit-image's CC0 photographs, and seeded procedural textures."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import RandomState  # unlike Generator, its stream is stable across NumPy releases
from PIL import Image

from texcore.cache import get_cache_path, read_png_info
from texcore.data.dataset import Dataset
from texcore.data.directories import create_dataset
from texcore.data.splits import StratifiedFolds
from texcore.files import write_atomically

_SIDE = 128
_IMAGES_PER_CLASS = 16
_PHOTOGRAPHS = ("brick", "grass", "gravel")
_Y, _X = np.mgrid[:_SIDE, :_SIDE].astype(float)


def _generate_noise(rng: RandomState, size: float, stretch: float = 1) -> np.ndarray:
    """Return Gaussian noise with blobs of about ``size`` pixels, elongated by ``stretch`` at a random angle."""
    fy, fx = np.meshgrid(np.fft.fftfreq(_SIDE), np.fft.fftfreq(_SIDE), indexing="ij")
    rotated = (fx + 1j * fy) * np.exp(1j * rng.uniform(0, np.pi))
    envelope = np.exp(-(size**2) * (rotated.real**2 + (stretch * rotated.imag) ** 2))
    field = np.fft.ifft2(np.fft.fft2(rng.normal(size=_X.shape)) * envelope).real
    return np.asarray((field - field.mean()) / field.std())


def _generate_gratings(rng: RandomState, warp: float) -> tuple[np.ndarray, np.ndarray]:
    """Return two perpendicular sine gratings, whose phase noise has the standard deviation ``warp``."""
    phase = (_X + 1j * _Y) * np.exp(1j * rng.uniform(0, np.pi)) * 2 * np.pi / rng.uniform(9, 22)
    return np.sin(phase.real + warp * _generate_noise(rng, 40)), np.sin(phase.imag + warp * _generate_noise(rng, 40))


def _generate_distances(rng: RandomState) -> np.ndarray:
    """Return each pixel's distances to the two nearest of 40 to 109 random points, as (2, side, side)."""
    y, x = rng.uniform(0, _SIDE, (2, rng.randint(40, 110), 1, 1))
    return np.asarray(np.sort(np.hypot(_Y - y, _X - x), axis=0)[:2])


_FAMILIES: dict[str, Callable[[RandomState], np.ndarray]] = {
    "blotches": lambda rng: np.tanh(2 * _generate_noise(rng, rng.uniform(8, 18))),
    "cells": lambda rng: np.tanh(np.diff(_generate_distances(rng), axis=0)[0] / rng.uniform(2, 6)),
    "checks": lambda rng: np.tanh(3 * np.multiply(*_generate_gratings(rng, rng.uniform(0.3, 1.5)))),
    "clouds": lambda rng: _generate_noise(rng, rng.uniform(15, 30)) + 0.6 * _generate_noise(rng, rng.uniform(5, 10)),
    "dots": lambda rng: np.tanh(_generate_distances(rng)[0] - rng.uniform(2, 5)),
    "fibres": lambda rng: _generate_noise(rng, rng.uniform(3, 7), stretch=rng.uniform(2, 7)),
    "stripes": lambda rng: _generate_gratings(rng, rng.uniform(0.5, 3))[0],
    "veins": lambda rng: np.abs(_generate_noise(rng, rng.uniform(12, 28))) ** 0.5,
    "weave": lambda rng: np.maximum(*_generate_gratings(rng, rng.uniform(0.3, 1.5))),
}
#: The maximum pixel noise of each data set, relative to the texture's contrast.
DEMO_SETS = {"demo": 0.5, "demo-noisy": 2.0}


def _iter_patterns(label: str, rng: RandomState) -> Iterator[np.ndarray]:
    if label in _FAMILIES:
        return (_FAMILIES[label](rng) for _ in range(_IMAGES_PER_CLASS))
    from skimage import data

    photograph = getattr(data, label)().astype(float)
    corners = product(range(0, 512, _SIDE), repeat=2)  # tiles do not overlap
    return (photograph[top : top + _SIDE, left : left + _SIDE] for top, left in corners)


def _render_pattern(pattern: np.ndarray, rng: RandomState, max_noise: float) -> Image.Image:
    """Randomize the colour, contrast and noise level of ``pattern``, so that none of them predicts its class."""
    signal = (pattern - pattern.mean()) / pattern.std()
    signal += rng.normal(scale=max_noise * rng.uniform(0.2, 1), size=signal.shape)
    grey = 1 + signal / signal.std() * rng.uniform(0.15, 0.35)
    return Image.fromarray((grey[..., None] * rng.uniform(90, 160, 3)).clip(0, 255).astype(np.uint8))


def load_demo(name: str) -> Dataset:
    """Return 12 classes of 16 images. Missing or corrupt classes are rendered into the cache."""
    root = get_cache_path("demo") / name
    images: dict[str, Path] = {}
    for seed, label in enumerate(sorted([*_PHOTOGRAPHS, *_FAMILIES])):
        ids = [f"{label}/{number:02}.png" for number in range(_IMAGES_PER_CLASS)]
        images |= {id_: root / id_ for id_ in ids}
        if any(read_png_info(images[id_]) is None for id_ in ids):
            rng = RandomState(seed)
            for id_, pattern in zip(ids, _iter_patterns(label, rng), strict=True):
                with write_atomically(images[id_]) as temporary_path:
                    _render_pattern(pattern, rng, DEMO_SETS[name]).save(temporary_path, "PNG")
    return create_dataset(name, images, StratifiedFolds(4))
