"""Puts these operators into a model of the transformers library."""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from infini import ops

__all__ = ["swap"]

_Model = TypeVar("_Model", bound=torch.nn.Module)

# Others of the same names compute something else, as Gemma's norm does.
_FAMILIES = ("llama", "mistral", "qwen2", "qwen3")
_HOMES = [f"transformers.models.{name}.modeling_{name}" for name in _FAMILIES]
_ROTATE = "apply_rotary_pos_emb"


def _is_watched() -> bool:
    """Whether torch is recording or transforming the operations."""
    return bool(
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


@functools.cache
def _has_kernels(device: str) -> bool:
    return 0 in ops.RmsNorm.active_implementation_indices(device)


def _are_plain(*tensors: torch.Tensor) -> bool:
    """Gradients, mixed dtypes and other devices are left to torch."""
    first = tensors[0]
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        return False
    return _has_kernels(first.device.type) and all(
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.dtype == first.dtype
        for tensor in tensors
    )


def _has_hooks(module: torch.nn.Module) -> bool:
    everyones = torch.nn.modules.module
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or everyones._global_forward_hooks
        or everyones._global_forward_pre_hooks
    )


def _table(cos: Any, sin: torch.Tensor) -> Any:
    """Returns the positions and the cache that hold these angles, [B or 1, S, size].

    All layers of a forward pass get the same `cos`, which keeps them for the later ones.
    """
    if getattr(cos, "_infini_ops_table", [None])[0] is not sin:
        half = cos.shape[-1] // 2
        cache = ops.cat([cos[..., :half], sin[..., :half]], -1).flatten(0, 1)
        positions = torch.arange(len(cache), device=cos.device).view(cos.shape[:2])
        cos._infini_ops_table = sin, positions, cache
    return cos._infini_ops_table[1:]


def _rotate(
    original: Callable[..., Any],
    q: torch.Tensor,
    k: torch.Tensor,
    cos: torch.Tensor,
    sin: torch.Tensor,
) -> Any:
    """Takes [B, heads, S, size], and works in place."""
    fits = cos.shape[1:] == q.shape[2:] and len(cos) in (1, len(q))
    if not (fits and _are_plain(q, k, cos, sin)):
        return original(q, k, cos, sin)
    positions, cache = _table(cos, sin)
    by_token = q.transpose(1, 2), k.transpose(1, 2)
    ops.rotary_embedding(positions.expand(len(q), -1), *by_token, cache, q.shape[-1])
    return q, k


def _norm_forward(original: Any) -> Callable[..., Any]:
    def forward(self: Any, hidden_states: torch.Tensor) -> Any:
        if _is_watched() or not _are_plain(hidden_states, self.weight):
            return original(self, hidden_states)
        return ops.rms_norm(hidden_states, self.weight, self.variance_epsilon)

    return forward


def _mlp_forward(original: Any) -> Callable[..., Any]:
    def forward(self: Any, x: torch.Tensor) -> Any:
        is_silu = type(self.act_fn).__name__ in ("SiLU", "SiLUActivation")
        if _is_watched() or not is_silu or _has_hooks(self.act_fn):
            return original(self, x)
        gate, up = self.gate_proj(x), self.up_proj(x)
        if not _are_plain(gate, up):
            return self.down_proj(self.act_fn(gate) * up)
        out = ops.silu(gate)
        return self.down_proj(ops.mul(out, up, out))

    return forward


def _attention_forward(original: Any) -> Callable[..., Any]:
    if _ROTATE not in original.__code__.co_names:
        raise NotImplementedError(
            f"{original.__qualname__} does not call {_ROTATE}, as in transformers 5.17"
        )
    # A copy of the function that finds our rotation, so that no other model changes.
    scope = original.__globals__
    scope = scope | {_ROTATE: functools.partial(_rotate, scope[_ROTATE])}
    ours = types.FunctionType(
        original.__code__, scope, None, original.__defaults__, original.__closure__
    )

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        # A hook may hold on to the queries or the keys.
        is_seen = _is_watched() or any(map(_has_hooks, self._modules.values()))
        return (original if is_seen else ours)(self, *args, **kwargs)

    return forward


_FORWARDS = {
    "RMSNorm": _norm_forward,
    "MLP": _mlp_forward,
    "Attention": _attention_forward,
}


def _unpickled(base: Any) -> Any:
    return object.__new__(_swapped(base))


@functools.cache
def _swapped(base: Any) -> Any:
    """Returns the subclass with our forward, or `base` if there is none."""
    for ending, replace in _FORWARDS.items():
        if base.__module__ in _HOMES and base.__name__.endswith(ending):
            members = {
                "__module__": __name__,
                "__reduce_ex__": lambda self, _: (
                    _unpickled,
                    (base,),
                    self.__getstate__(),
                ),
                "forward": replace(base.forward),
            }
            return type(base.__name__, (base,), members)
    return base


def swap(model: _Model) -> _Model:
    """Has a Llama, Mistral, Qwen2 or Qwen3 use our norms, activations and rotary.

    It changes no weight, and returns the model. One that is refused stays as it was.
    """
    kinds = {module: _swapped(type(module)) for module in model.modules()}  # type: ignore[arg-type]
    swaps = {m: kind for m, kind in kinds.items() if kind.__module__ == __name__}
    if not swaps:
        raise ValueError(
            f"swap takes a model of the families {', '.join(_FAMILIES)}, "
            f"got {type(model).__name__}"
        )
    for module in swaps:
        if "forward" in vars(module):
            raise ValueError(
                f"another library has replaced the forward of {type(module).__name__}"
            )
    for module, kind in swaps.items():
        module.__class__ = kind
    return model
