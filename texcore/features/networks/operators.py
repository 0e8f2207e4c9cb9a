"""Every private torch operator that the x86 fast path calls, and the start-up probe that checks them."""

import logging
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

#: Padding, stride, dilation and group count, in the order that oneDNN takes them.
type ConvolutionLayout = tuple[tuple[int, int], tuple[int, int], tuple[int, int], int]


class OperatorSupport(NamedTuple):
    """Whether the private operators of each precision reproduce the public operators' results."""

    float32: bool
    int8: bool


def pack_convolution_weight(weight: Tensor, layout: ConvolutionLayout, input_shape: torch.Size) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_convolution_weight(weight, *layout, input_shape)
    return packed


def apply_convolution(inputs: Tensor, packed: Tensor, bias: Tensor | None, layout: ConvolutionLayout) -> Tensor:
    outputs: Tensor = torch.ops.mkldnn._convolution_pointwise(inputs, packed, bias, *layout, "none", [], None)
    return outputs


def pack_int8_weight(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.onednn.qlinear_prepack(weight, [256, weight.shape[1]])
    return packed


def apply_int8_linear(inputs: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    """Return the float32 product of uint8 ``inputs`` and an int8 weight with one of ``scales`` per output."""
    zero_points = torch.zeros(len(scales), dtype=torch.long)
    outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
        inputs, 1.0, 0, packed, scales, zero_points, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return outputs


def is_x86(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


@cache
def probe_operators() -> OperatorSupport:
    """Run each private operator once. Callers use the public operators in place of any that fails."""
    return OperatorSupport(_check_operators("float32", _run_convolution), _check_operators("int8", _run_int8_linear))


def _check_operators(precision: str, run: Callable[[], tuple[Tensor, Tensor]]) -> bool:
    try:
        with torch.inference_mode(), torch.autocast("cpu", enabled=False):
            torch.testing.assert_close(*run())
    except Exception as error:  # a private operator can change its name, its signature or its result
        cause = str(error).partition("\n")[0]
        message = "The fast %s operators of torch %s do not work (%s). Using the slower public float32 operators."
        logging.getLogger("texcore").warning(message, precision, torch.__version__, cause)
        return False
    return True


def _make_integers(*shape: int) -> Tensor:
    """Return small integers, whose products are exact at any precision."""
    return torch.randint(8, shape, generator=torch.Generator().manual_seed(0), dtype=torch.float32)


def _run_convolution() -> tuple[Tensor, Tensor]:
    inputs, weight, bias = _make_integers(2, 4, 9, 11), _make_integers(6, 2, 3, 3) - 4, _make_integers(6)
    layout = (1, 0), (2, 1), (1, 2), 2  # all different, so that a change of argument order fails
    actual = apply_convolution(inputs, pack_convolution_weight(weight, layout, inputs.shape), bias, layout)
    return actual, functional.conv2d(inputs, weight, bias, padding=(1, 0), stride=(2, 1), dilation=(1, 2), groups=2)


def _run_int8_linear() -> tuple[Tensor, Tensor]:
    inputs, weight, scales = _make_integers(2, 3, 8), _make_integers(5, 8) - 4, _make_integers(5) + 1
    actual = apply_int8_linear(inputs.to(torch.uint8), pack_int8_weight(weight.to(torch.int8)), scales)
    return actual, functional.linear(inputs, weight) * scales
