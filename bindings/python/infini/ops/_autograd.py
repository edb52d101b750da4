"""What the extension asks of autograd. Whoever passes a tensor has imported torch."""

import contextlib
from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad

_core: Any = torch._C


def no_backward(name: str) -> str:
    return (
        f"infini.ops.{name} has no backward pass. Detach its inputs, or call it under"
        " torch.no_grad(), if no gradient is meant to flow through it"
    )


def barrier(name: str, count: int) -> Any:
    return _core._functions.DelayedError(no_backward(name), count)


def follow_base(view: torch.Tensor) -> None:
    """Lets a view take its base's new history, which torch denies those of `split`."""
    autograd = _core._autograd
    if view.output_nr == 0:
        autograd._set_creation_meta(view, autograd.CreationMeta.DEFAULT)
        return
    # Only a node's first output can get a new node, so another view takes its place.
    base: Any = view._base
    same = base.as_strided(view.shape, view.stride(), view.storage_offset())
    if same.dtype is view.dtype:
        with contextlib.suppress(RuntimeError):  # If torch holds it, torch will object.
            _core._swap_tensor_impl(view, same)


@torch.utils.hooks.unserializable_hook
def _refuse(_: torch.Tensor) -> NoReturn:
    raise RuntimeError(
        "infini.ops has written a leaf from tensors that require a gradient, and has no"
        " backward pass. To give a leaf a new value, write it under torch.no_grad()"
    )


def refuse_backward_to(leaf: torch.Tensor) -> None:
    """A leaf cannot have a history, nor can an inference tensor. So it gets a hook."""
    if not (leaf.is_floating_point() or leaf.is_complex()):
        return
    if not leaf.requires_grad:
        with torch.inference_mode():
            leaf.requires_grad_()
    if _refuse not in (leaf._backward_hooks or {}).values():
        leaf.register_hook(_refuse)


def refuse_tangent(name: str, tensor: torch.Tensor) -> None:
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise NotImplementedError(f"{name}: has no forward-mode derivative")


def refuse_transform(name: str) -> None:
    """For a call that needs a gradient. torch.func would not see it raise."""
    if _core._are_functorch_transforms_active():
        raise NotImplementedError(no_backward(name))


def refuse_trace(name: str) -> None:
    proxy = _core._TorchDispatchModeKey.PROXY
    if (
        _core._is_tracing()
        or _core._get_dispatch_mode(proxy)
        or torch._ops._get_dispatch_mode_pre_dispatch(proxy)
    ):
        raise RuntimeError(
            f"{name}: cannot be traced, since the trace would lack the call. Call"
            " torch's own function, or import infini.ops.torch and call torch.ops.infini"
        )
