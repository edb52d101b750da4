"""What autograd sees of an overload while torch traces it.

The tracer runs the backward pass too, before anybody asks for it. So that must not
raise yet, and records a call that will.
"""

from typing import Any, NoReturn

import torch

from infini.ops import _autograd
from infini.ops._torch_schema import Overload, tensors_in

_core: Any = torch._C


def define_backward(library: torch.library.Library) -> None:
    def refuse(gradient: torch.Tensor, name: str) -> NoReturn:
        raise RuntimeError(_autograd.no_backward(name))

    library.define("_backward(Tensor gradient, str name) -> Tensor")
    library.impl("_backward", refuse, "CompositeExplicitAutograd")
    torch.library.register_fake(
        f"{library.ns}::_backward",
        lambda gradient, name: gradient.new_empty((), dtype=torch.float32),
        lib=library,
    )


class _WithoutBackward(torch.autograd.Function):
    """Makes `target` depend on `sources`, in place."""

    @staticmethod
    def forward(
        context: Any, target: torch.Tensor, name: str, *sources: torch.Tensor
    ) -> torch.Tensor:
        context.name = name
        context.inputs = [(t.shape, t.dtype, t.device) for t in (target, *sources)]
        context.mark_dirty(target)
        return target

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        never = torch.ops.infini._backward(gradient, context.name)
        first, *others = (
            never.to(device, dtype).expand(shape)
            for shape, dtype, device in context.inputs
        )
        return first, None, *others


def _base_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor._base is None else tensor._base


def _block(target: torch.Tensor, name: str, needing: list[torch.Tensor]) -> None:
    if target.is_floating_point():
        sources = [base for base in map(_base_of, needing) if base is not target]
        _WithoutBackward.apply(target, name, *sources)  # type: ignore[no-untyped-call]


def _note_write(tensor: torch.Tensor, name: str, needing: list[torch.Tensor]) -> None:
    base = _base_of(tensor)
    if base.requires_grad and not base.is_leaf and torch.is_grad_enabled():
        # A traced backward pass runs as a whole, so this stops all that the write
        # spoils. A new version would stop the tracer, and so the forward pass too.
        base.register_hook(lambda grad: grad * torch.ops.infini._backward(grad, name))
    elif needing:
        if base is not tensor:
            _autograd.follow_base(tensor)
        _block(base, name, needing)
    else:
        torch.autograd.graph.increment_version(base)


def run(overload: Overload, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    name, _, variant = overload.name.partition(".")
    op = getattr(getattr(torch.ops.infini, name), variant or "default")
    below = keys & _core._after_autograd_keyset
    # On plain tensors the function tells autograd itself.
    is_traced = keys.has(_core.DispatchKey.Python)
    if not is_traced and not _core._are_functorch_transforms_active():
        return op.redispatch(below, *args, **kwargs)

    arguments = overload.by_name(args, kwargs)
    tensors = tensors_in(arguments)
    for tensor in tensors:
        _autograd.refuse_tangent(name, tensor)
    needing = [t for t in tensors if t.requires_grad and torch.is_grad_enabled()]
    if needing:
        _autograd.refuse_transform(name)
    with _core._AutoDispatchBelowAutograd():
        result = op.redispatch(below, *args, **kwargs)
    for made in tensors_in({"made": result}) if needing else ():
        _block(made, name, needing)
    for parameter, tensor in overload.written(arguments).items():
        # torch lets `max_norm` change a leaf, and refuses that of other calls.
        may_be_leaf = parameter in overload.schema.mutates_with
        if not (may_be_leaf and tensor.requires_grad and _base_of(tensor).is_leaf):
            _note_write(tensor, name, needing)
    return result
