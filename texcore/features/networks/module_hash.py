"""A hash of what a user's module computes, which the weights alone do not determine."""

from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from texcore.cache import hash_values
from texcore.features.networks.kernels import iter_leaves


class OperatorTrace(TorchFunctionMode):
    """Records each torch call with its constant arguments, wherever in the user's code they come from."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[list[str]] = []

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.calls.append([func.__name__, *kwargs, *map(self._describe_argument, iter_leaves([args, kwargs]))])
        return func(*args, **kwargs)

    def _describe_argument(self, value: object) -> str:
        if not isinstance(value, Tensor):
            return repr(value)
        if isinstance(value, nn.Parameter) or value.is_inference():  # a weight, or an activation
            return "tensor"
        return hash_values(value.detach().to_dense().reshape(-1).contiguous().view(torch.uint8).numpy())


def hash_methods(module: nn.Module) -> str:
    """Hash the bytecode of the classes outside torch, which covers branches that one input does not take."""
    classes = dict.fromkeys(base for child in module.modules() for base in type(child).__mro__)
    user_classes = [base for base in classes if base.__module__.partition(".")[0] != "torch"]
    namespaces = [vars(owner) for owner in (*user_classes, *module.modules())]
    functions = [value for namespace in namespaces for value in namespace.values() if isinstance(value, FunctionType)]
    return hash_values([list(_iter_code_parts(function.__code__)) for function in functions])


def _iter_code_parts(code: CodeType) -> Iterator[str]:
    """Yield the instructions, names and constants, without the file name or line numbers."""
    yield from (code.co_code.hex(), *code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_parts(constant)
        else:
            yield from sorted(map(repr, constant)) if isinstance(constant, frozenset) else [repr(constant)]
