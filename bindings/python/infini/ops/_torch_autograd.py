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


def run(overload: Overload, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    packet, _, variant = overload.name.partition(".")
    op = getattr(getattr(torch.ops.infini, packet), variant or "default")
    below = keys & _core._after_autograd_keyset
    # On real tensors the function tells autograd itself.
    if not keys.has(_core.DispatchKey.Python):
        return op.redispatch(below, *args, **kwargs)
    with _core._AutoDispatchBelowAutograd():
        result = op.redispatch(below, *args, **kwargs)
    arguments = overload.by_name(args, kwargs)
    needing = [tensor for tensor in tensors_in(arguments) if tensor.requires_grad]
    if not needing or not torch.is_grad_enabled():
        return result

    written = overload.written(arguments)
    targets = tensors_in({"made": result})
    for name, tensor in written.items():
        base = _base_of(tensor)
        if base is not tensor:
            _autograd.follow_base(tensor)
        # torch lets `max_norm` change a parameter, and refuses that of other calls.
        is_parameter = base.requires_grad and base.is_leaf
        if not (is_parameter and name in overload.schema.mutates_with):
            targets.append(base)
    for target in {id(t): t for t in targets if t.is_floating_point()}.values():
        sources = [_base_of(tensor) for tensor in needing]
        _WithoutBackward.apply(
            target, overload.schema.name, *[t for t in sources if t is not target]
        )
    return result
