"""Reduced precision, validated against float32 on calibration photographs before any user image is encoded."""

from collections.abc import Callable
from functools import partial

import torch
from PIL import Image
from scipy.linalg import hadamard
from skimage import data
from torch import Tensor, nn
from torch.nn import functional

from texcore.errors import TexcoreError
from texcore.features.networks.kernels import ContextFactory, Folds, Kernels
from texcore.features.networks.operators import apply_int8_linear, pack_int8_weight

#: The target is 0.998 on every image. In a supervised ViT, rare images deviate many times more than these photographs.
MIN_COSINE = 0.9998
_PHOTOGRAPHS = ("brick", "grass", "gravel", "chelsea", "coffee", "rocket")
_BLOCK_SIZE = 128
_ROTATION = torch.tensor(hadamard(_BLOCK_SIZE) / _BLOCK_SIZE**0.5, dtype=torch.float32, device="cpu")
type _Run = Callable[[ContextFactory], Tensor]


class Int8Kernels(Kernels):
    """Multiplies 8-bit integers in the large linear layers, except in the first ``float32_count``.

    A ViT has a few outlier channels, which would dominate the range. A Hadamard rotation of inputs and weights
    spreads them and preserves the product. Each token is then scaled separately. The class token stays in float32.
    """

    def __init__(self, folds: Folds, float32_count: int) -> None:
        super().__init__(folds)
        self.float32_count = float32_count
        self.layers: dict[int, tuple[Tensor, ...]] = {}
        # Without VNNI, the processor adds each pair of products in 16 bits, where 2 × 181 × 90 still fits.
        has_vnni = torch.cpu.get_capabilities().get("avx512_vnni", False)
        self._input_max, self._weight_max = (255, 127) if has_vnni else (181, 90)

    def apply_linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        is_large = weight.ndim == 2 and min(weight.shape) >= 3 * _BLOCK_SIZE and weight.shape[1] % _BLOCK_SIZE == 0
        if input.ndim != 3 or not is_large or not isinstance(weight, nn.Parameter):
            return super().apply_linear(input, weight, bias)
        if id(weight) not in self.layers:
            self.layers[id(weight)] = self._quantize_weight(weight) if len(self.layers) >= self.float32_count else ()
        if not self.layers[id(weight)]:
            return super().apply_linear(input, weight, bias)
        packed, scales, sums = self.layers[id(weight)]
        rotated = _rotate_blocks(input)
        low = rotated.amin(2, keepdim=True)
        step = (rotated.sub_(low).amax(2, keepdim=True) / self._input_max).clamp_min(1e-20)
        levels = rotated.div_(step).add_(0.5).to(torch.uint8)
        output = apply_int8_linear(levels, packed, scales)
        output.mul_(step).addcmul_(low, sums)
        output[:, 0] = functional.linear(input[:, 0], weight)
        return output if bias is None else output.add_(bias)

    def _quantize_weight(self, weight: Tensor) -> tuple[Tensor, ...]:
        rotated = _rotate_blocks(weight)
        scales = (rotated.abs().amax(1) / self._weight_max).clamp_min(1e-20)
        levels = (rotated / scales[:, None]).round().to(torch.int8)
        return pack_int8_weight(levels), scales, levels.sum(1) * scales


def _rotate_blocks(values: Tensor) -> Tensor:
    return (values.reshape(-1, _BLOCK_SIZE) @ _ROTATION).view(values.shape)


def load_calibration_images() -> list[Image.Image]:
    return [Image.fromarray(getattr(data, name)()).convert("RGB") for name in _PHOTOGRAPHS]


def _compute_min_cosine(first: Tensor, second: Tensor) -> float:
    return float(functional.cosine_similarity(first, second).nan_to_num().min())


def calibrate_int8(run: _Run, baseline: ContextFactory, folds: Folds) -> Int8Kernels:
    """Keep more leading layers in float32, whose errors matter most, until ``run`` agrees with ``run(baseline)``."""
    expected, count = run(baseline), 0
    while True:
        kernels = Int8Kernels(folds, count)
        if _compute_min_cosine(run(kernels.get_context), expected) >= MIN_COSINE or count >= len(kernels.layers):
            return kernels
        count = 2 * count or 8


def validate_float16(run: _Run, baseline: ContextFactory, device: torch.device, name: str) -> ContextFactory:
    """Return the float16 context, or raise ``TexcoreError`` if ``run`` in it deviates from ``run(baseline)``."""
    autocast = partial(torch.autocast, device.type, torch.float16)
    if (cosine := _compute_min_cosine(run(autocast), run(baseline))) < MIN_COSINE:
        raise TexcoreError(f"{name} in float16 has a cosine of only {cosine:.4f} to float32. Leave `precision` unset.")
    return autocast
