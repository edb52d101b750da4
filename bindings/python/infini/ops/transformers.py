"""Puts these operators into a model of the transformers library."""

import functools
from typing import Any, TypeVar

import torch

from infini import ops
from infini.ops import _transformers_rotary as rotary
from infini.ops._transformers_guards import (
    are_plain,
    has_own_forward,
    is_intercepted,
    is_unpatched,
    is_watched,
)

__all__ = ["swap"]

_Model = TypeVar("_Model", bound=torch.nn.Module)

# Others of the same names compute something else, as Gemma's norm does.
_FAMILIES = ("llama", "mistral", "qwen2", "qwen3")
_HOMES = [f"transformers.models.{name}.modeling_{name}" for name in _FAMILIES]
_SILUS = [
    ("torch.nn.modules.activation", "SiLU"),
    ("transformers.activations", "SiLUActivation"),
]


class _Swapped(torch.nn.Module):
    """Goes before a class of transformers, which each call finds as it then is."""

    _theirs: Any

    def __reduce_ex__(self, _: object) -> Any:
        return _unpickled, (self._theirs,), self.__getstate__()  # type: ignore[no-untyped-call]


class _Norm(_Swapped):
    weight: torch.Tensor
    variance_epsilon: float

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if (
            is_watched()
            or not has_own_forward(self._theirs)
            or (len(args), len(kwargs)) != (1, 0)
            or not are_plain(args[0], self.weight)
        ):
            return super().forward(*args, **kwargs)
        return ops.rms_norm(args[0], self.weight, self.variance_epsilon)


def _is_silu(activation: Any) -> bool:
    kind = type(activation)
    return (
        (kind.__module__, kind.__name__) in _SILUS
        and has_own_forward(kind)
        and is_unpatched(torch.nn.functional.silu, "torch.nn.functional", "silu")
        and not is_intercepted(activation)
    )


class _Mlp(_Swapped):
    act_fn: torch.nn.Module
    gate_proj: torch.nn.Module
    up_proj: torch.nn.Module
    down_proj: torch.nn.Module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if (
            is_watched()
            or not has_own_forward(self._theirs)
            or (len(args), len(kwargs)) != (1, 0)
            or not _is_silu(self.act_fn)
        ):
            return super().forward(*args, **kwargs)
        gate, up = self.gate_proj(*args), self.up_proj(*args)
        if not are_plain(gate, up):
            return self.down_proj(self.act_fn(gate) * up)
        out = ops.silu(gate)
        return self.down_proj(ops.mul(out, up, out))


class _RotaryEmbedding(_Swapped):
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        angles = super().forward(*args, **kwargs)
        return angles if is_watched() else rotary.with_table(self._theirs, angles)


class _Attention(_Swapped):
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        ours = None if is_watched() else rotary.attention_forward(self._theirs, self)
        return ours(self, *args, **kwargs) if ours else super().forward(*args, **kwargs)


_BY_ENDING = {
    "RMSNorm": _Norm,
    "MLP": _Mlp,
    "RotaryEmbedding": _RotaryEmbedding,
    "Attention": _Attention,
}


def _unpickled(theirs: Any) -> Any:
    return object.__new__(_swapped(theirs))


@functools.cache
def _swapped(theirs: Any) -> Any:
    """Returns the subclass with our forward, or `theirs` if there is none."""
    for ending, ours in _BY_ENDING.items():
        if theirs.__module__ in _HOMES and theirs.__name__.endswith(ending):
            members = {"__module__": __name__, "_theirs": theirs}
            return type(theirs.__name__, (ours, theirs), members)
    return theirs


def swap(model: _Model) -> _Model:
    """Has a Llama, Mistral, Qwen2 or Qwen3 use our norms, activations and rotary.

    It changes no weight, and returns the model. One that is refused stays as it was.
    """
    kinds = {module: _swapped(type(module)) for module in model.modules()}  # type: ignore[arg-type]
    swaps = {m: kind for m, kind in kinds.items() if issubclass(kind, _Swapped)}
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
