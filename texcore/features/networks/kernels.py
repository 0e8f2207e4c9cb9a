"""Faster float32 kernels for a frozen network on an x86 processor. Nothing is compiled.

Each weight is packed for oneDNN once, not at every call, and a batch normalisation is folded into the convolution
before it. Linear layers run as 1 × 1 convolutions: oneDNN uses the widest vector instructions of any x86 processor,
and the BLAS behind ``linear`` does so only on some.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Self

import torch
from timm.layers import to_2tuple
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights
from torch.overrides import TorchFunctionMode

from texcore.features.networks.operators import apply_convolution, pack_convolution_weight

#: Returns the context in which one forward pass runs.
type ContextFactory = Callable[[], AbstractContextManager[Any]]
#: By the id of a convolution's weight: the mean, variance, epsilon, scale and shift of its batch normalisation.
type Folds = dict[int, tuple[Any, ...]]


def iter_leaves(value: object) -> Iterator[object]:
    """Yield the items of nested lists, tuples and dict values."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_leaves(item)
    else:
        yield value


class BatchNormFoldTracer(TorchFunctionMode):
    """Traces a forward pass for convolutions whose output is used only by one batch normalisation."""

    def __init__(self) -> None:
        super().__init__()
        self._outputs: dict[int, tuple[Tensor, Tensor]] = {}  # the references prevent the reuse of ids
        self._norms: dict[int, tuple[Any, ...]] = {}
        self._uses: Counter[int] = Counter()

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs := kwargs or {}))
        if any(isinstance(leaf, Tensor) for leaf in iter_leaves(result)):  # reading a shape does not count as a use
            tensors = (leaf for leaf in iter_leaves((args, kwargs)) if isinstance(leaf, Tensor))
            self._uses.update(id(t) for t in tensors if not t.is_inference() or id(t) in self._outputs)
        if func is functional.conv2d and len(args) > 1 and _can_pack(*args, **kwargs):
            self._outputs[id(result)] = result, args[1]
        elif func is functional.batch_norm and id(args[0]) in self._outputs and not kwargs["training"]:
            self._norms[id(args[0])] = args[1], args[2], kwargs["eps"], kwargs["weight"], kwargs["bias"]
        return result

    def get_folds(self) -> Folds:
        folds = {}
        for output_id, norm in self._norms.items():
            weight_id = id(self._outputs[output_id][1])
            if self._uses[output_id] == self._uses[weight_id] == self._uses[id(norm[0])] == 1:
                folds[weight_id] = norm
        return folds


def _can_pack(
    input: Tensor, weight: Tensor, bias: Any = None, stride: Any = 1, padding: Any = 0, *_: Any, **__: Any
) -> bool:
    """Return whether oneDNN can run ``conv2d`` with these arguments from a packed weight."""
    return isinstance(weight, nn.Parameter) and input.ndim == 4 and not isinstance(padding, str)


class Kernels(TorchFunctionMode):
    """A context in which the network that ``folds`` was traced from runs on the fast kernels.

    The weights are packed again when the input shape changes.
    """

    def __init__(self, folds: Folds) -> None:
        super().__init__()
        self._folds, self._folded = folds, {id(norm[0]) for norm in folds.values()}
        self._packed: dict[int, tuple[Any, Tensor, Tensor | None]] = {}

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.conv2d and _can_pack(*args, **kwargs):
            return self._apply_convolution(*args, **kwargs)
        if func is functional.batch_norm and id(args[1]) in self._folded:
            return args[0]
        return (self.apply_linear if func is functional.linear else func)(*args, **kwargs)

    def get_context(self) -> Self:
        """Return the context for one pass, as a ``ContextFactory``. All threads can share it."""
        return self

    def apply_linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if input.ndim < 3 or weight.ndim != 2 or not isinstance(weight, nn.Parameter):
            return functional.linear(input, weight, bias)
        pixels = input.reshape(1, -1, 1, input.shape[-1]).permute(0, 3, 1, 2)
        return self._apply_convolution(pixels, weight, bias).permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)

    def _apply_convolution(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Tensor:
        layout = to_2tuple(padding), to_2tuple(stride), to_2tuple(dilation), groups
        # The best layout depends on these, and oneDNN is several times slower with another.
        key = input.shape, torch.get_num_threads()
        if (entry := self._packed.get(id(weight))) is None or entry[0] != key:
            filters, shift = weight[:, :, None, None] if weight.ndim == 2 else weight, None
            if id(weight) in self._folds:
                filters, shift = fuse_conv_bn_weights(filters, bias, *self._folds[id(weight)])
            packed = pack_convolution_weight(filters, layout, input.shape)
            entry = self._packed[id(weight)] = key, packed, shift
        _, packed, folded_bias = entry
        return apply_convolution(input, packed, bias if folded_bias is None else folded_bias, layout)
