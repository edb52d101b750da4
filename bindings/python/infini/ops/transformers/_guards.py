"""Tells when our operators compute what a module of transformers would."""

import functools
import sys
import types
from typing import Any

import torch
from torch.nn.modules import module as _everyones
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from infini import ops

NAME = "infini"  # In transformers' interfaces.
MOST_EXPERTS = 1024
FAMILIES = (
    "llama",
    "mistral",
    "ministral",
    "qwen2",
    "qwen3",
    "qwen3_moe",
    "gemma3",
    "gpt_oss",
    "deepseek_v3",
    "qwen3_next",
)

_DTYPES = frozenset([torch.float16, torch.bfloat16, torch.float32])
_TENSORS = (torch.Tensor, torch.nn.Parameter)
_LIBRARIES = ("kernels", "torch", "transformers")
_ACTIVATIONS = {
    ("torch.nn.modules.activation", "SiLU"): "silu",
    ("transformers.activations", "SiLUActivation"): "silu",
    ("transformers.activations", "GELUTanh"): "gelu_tanh",
}


def family_of(kind: type) -> str | None:
    """Returns the one of our families in whose package a class is defined."""
    family = kind.__module__.removeprefix("transformers.models.").partition(".")[0]
    is_theirs = kind.__module__.startswith("transformers.models.")
    return family if is_theirs and family in FAMILIES else None


def is_watched() -> bool:
    """Whether torch is recording, transforming or casting the operations."""
    return bool(
        torch.compiler.is_compiling()
        or torch._C._is_tracing()
        or is_in_torch_dispatch_mode()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
        or torch._C._is_any_autocast_enabled()
    )


@functools.cache
def _has_kernels(device: torch.device) -> bool:
    return 0 in ops.RmsNorm.active_implementation_indices(device.type)


def are_dense(*tensors: Any) -> bool:
    """Whether each is None, or a tensor of no subclass that needs no gradient."""
    has_gradients = torch.is_grad_enabled()
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _TENSORS or (has_gradients and tensor.requires_grad)
        ):
            return False
    return True


def are_plain(first: Any, *others: Any) -> bool:
    """Gradients, mixed or other dtypes, and other devices are left to torch."""
    if first is None or not are_dense(first, *others):
        return False
    dtype = first.dtype
    for tensor in others:
        if tensor is not None and tensor.dtype != dtype:
            return False
    return dtype in _DTYPES and _has_kernels(first.device)


def _is_a_librarys(function: object) -> bool:
    return (
        isinstance(function, types.FunctionType)
        and function.__globals__.get("__name__", "").partition(".")[0] in _LIBRARIES
    )


@functools.lru_cache(maxsize=256)
def _is_defined_in(function: Any, home: str, name: str) -> bool:
    while _is_a_librarys(function) and hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return (
        _is_a_librarys(function)
        and function.__qualname__ == name
        and function.__code__.co_filename == sys.modules[home].__file__
    )


def is_unpatched(function: object, home: str, name: str) -> bool:
    """Whether `function` is the one that the file of the module `home` calls `name`.

    This holds for no wrapper but the libraries' own, although `functools.wraps` gives
    it the same names.
    """
    return type(function) is types.FunctionType and _is_defined_in(function, home, name)


def has_own_forward(kind: Any) -> bool:
    return is_unpatched(kind.forward, kind.__module__, kind.__name__ + ".forward")


def has_own_functions(home: str, names: tuple[str, ...]) -> bool:
    """Whether those of the functions that the module `home` has are unpatched."""
    members = vars(sys.modules[home])
    for name in names:
        function = members.get(name)
        if function is None or is_unpatched(function, home, name):
            continue
        kind: Any = type(function)  # The package `kernels` turns some into modules.
        if not (
            isinstance(function, torch.nn.Module)
            and kind.__module__ == home
            and _is_a_librarys(kind.forward)
            and not is_intercepted(function)
        ):
            return False
    return True


def is_intercepted(module: torch.nn.Module) -> bool:
    """Whether a call of `module` runs anything but the `forward` of its class."""
    members = module.__dict__
    return bool(
        "forward" in members
        or members["_forward_hooks"]
        or members["_forward_pre_hooks"]
        or type(module).__call__ is not torch.nn.Module.__call__
        or _everyones._global_forward_hooks
        or _everyones._global_forward_pre_hooks
    )


def activation_of(module: Any) -> str | None:
    """Returns our operators' name for what a call of `module` computes."""
    kind = type(module)
    name = _ACTIVATIONS.get((kind.__module__, kind.__name__))
    if name is None or not has_own_forward(kind) or is_intercepted(module):
        return None
    silu = torch.nn.functional.silu
    if name == "silu" and not is_unpatched(silu, "torch.nn.functional", "silu"):
        return None
    return name
