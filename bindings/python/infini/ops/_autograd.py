"""What the extension asks of autograd. Whoever passes a tensor has imported torch."""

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
    _core._autograd._set_creation_meta(view, _core._autograd.CreationMeta.DEFAULT)


@torch.utils.hooks.unserializable_hook
def _refuse(_: torch.Tensor) -> NoReturn:
    raise RuntimeError(
        "infini.ops has written a leaf that requires a gradient, and has no backward"
        " pass. To give a leaf a new value, write it under torch.no_grad()"
    )


def refuse_backward_to(leaf: torch.Tensor) -> None:
    """A leaf cannot have a history, so it gets a hook."""
    if _refuse not in (leaf._backward_hooks or {}).values():
        leaf.register_hook(_refuse)


def refuse_tangent(name: str, tensor: torch.Tensor) -> None:
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise NotImplementedError(f"{name}: has no forward-mode derivative")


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
