"""Tells when our operators compute what a module of transformers would."""

import functools
import sys
import types
from typing import Any

import torch
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from infini import ops


def is_watched() -> bool:
    """Whether torch is recording or transforming the operations."""
    return bool(
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or is_in_torch_dispatch_mode()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


@functools.cache
def _has_kernels(device: str) -> bool:
    return 0 in ops.RmsNorm.active_implementation_indices(device)


def are_plain(*tensors: torch.Tensor) -> bool:
    """Gradients, mixed dtypes and other devices are left to torch."""
    first = tensors[0]
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        return False
    return _has_kernels(first.device.type) and all(
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.dtype == first.dtype
        for tensor in tensors
    )


def is_unpatched(function: object, home: str, name: str) -> bool:
    """Whether `function` is the one that the file of the module `home` calls `name`.

    This holds for no wrapper, although `functools.wraps` gives it the same names.
    """
    return (
        isinstance(function, types.FunctionType)
        and function.__qualname__ == name
        and function.__code__.co_filename == sys.modules[home].__file__
    )


def has_own_forward(kind: Any) -> bool:
    return is_unpatched(kind.forward, kind.__module__, f"{kind.__name__}.forward")


def is_intercepted(module: torch.nn.Module) -> bool:
    """Whether a call of `module` runs anything but the `forward` of its class."""
    everyones = torch.nn.modules.module
    return bool(
        "forward" in vars(module)
        or type(module).__call__ is not torch.nn.Module.__call__
        or module._forward_hooks
        or module._forward_pre_hooks
        or everyones._global_forward_hooks
        or everyones._global_forward_pre_hooks
    )
