"""Has the attention of transformers rotate its queries and keys with our operator."""

import functools
import sys
import types
from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from infini import ops
from infini.ops._transformers_guards import are_plain, is_intercepted, is_unpatched

_ROTATE = "apply_rotary_pos_emb"
_LIBRARIES = ("kernels", "torch", "transformers")


class _Angles(NamedTuple):
    """What goes with a `cos` whose rows, like those of `sin`, repeat their first half."""

    sin: torch.Tensor
    state: tuple[int, ...]
    table: torch.Tensor
    rows: torch.Tensor


_ANGLES = WeakIdKeyDictionary()  # By their `cos`.


def _state(cos: torch.Tensor, sin: torch.Tensor) -> tuple[int, ...]:
    return cos._version, sin._version, cos.data_ptr(), sin.data_ptr()


def _is_a_librarys(function: object) -> bool:
    return (
        isinstance(function, types.FunctionType)
        and function.__globals__.get("__name__", "").partition(".")[0] in _LIBRARIES
    )


def _has_own_rotation(home: str) -> bool:
    names = vars(sys.modules[home])
    rotate = names.get(_ROTATE)
    if not is_unpatched(names.get("rotate_half"), home, "rotate_half"):
        return False
    if isinstance(rotate, torch.nn.Module):  # As the package `kernels` makes it.
        kind = type(rotate)
        is_own = kind.__module__ == home and _is_a_librarys(kind.forward)
        return is_own and not is_intercepted(rotate)
    return is_unpatched(rotate, home, _ROTATE)


def with_table(kind: Any, angles: Any) -> Any:
    """Takes the result of the rotary embedding `kind`, and lets our operator use it.

    The table is a view of the new `cos` and `sin`, so not even a CUDA graph can read a
    stale one. A write may make their halves differ, and so leaves them to torch.
    """
    forward, home = kind.forward, kind.__module__
    while _is_a_librarys(forward) and hasattr(forward, "__wrapped__"):
        forward = forward.__wrapped__
    is_own = is_unpatched(forward, home, f"{kind.__name__}.forward")
    if not (is_own and _has_own_rotation(home) and are_plain(*angles)):
        return angles
    with torch.inference_mode(False):  # Its tensors would not count writes.
        both, size = torch.cat(angles, -1), angles[0].shape[-1]
        cos, sin = both[..., :size], both[..., size:]
    table = both.flatten(0, -2).narrow(1, size // 2, size)
    rows = torch.arange(len(table), device=cos.device).view(cos.shape[:-1])
    _ANGLES[cos] = _Angles(sin, _state(cos, sin), table, rows)
    return cos, sin


def _rotate(theirs: Any, *args: Any, **kwargs: Any) -> Any:
    """Takes queries and keys of [B, heads, S, size], and angles of [B or 1, S, size]."""
    if kwargs or len(args) != 4 or not are_plain(*args):
        return theirs(*args, **kwargs)
    q, k, cos, sin = args
    known = _ANGLES.get(cos)
    batch, _, length, size = q.shape
    if (
        known is None
        or known.sin is not sin
        or known.state != _state(cos, sin)
        or cos.shape not in ((1, length, size), (batch, length, size))
    ):
        return theirs(*args)
    rows = known.rows if batch == 1 else known.rows.expand(batch, -1)
    q, k = q.clone(), k.clone()  # A hook or a projection may hold the originals.
    ops.rotary_embedding(rows, q.transpose(1, 2), k.transpose(1, 2), known.table, size)
    return q, k


class _Globals(dict[str, Any]):
    """A module's names as they are at each look-up, but for an unpatched rotation."""

    def __init__(self, home: str) -> None:
        self._names = vars(sys.modules[home])
        super().__init__(__name__=home, __builtins__=self._names["__builtins__"])

    def __missing__(self, name: str) -> Any:
        value = self._names[name]
        if name == _ROTATE and _has_own_rotation(self["__name__"]):
            return functools.partial(_rotate, value)
        return value


def _holds(cell: types.CellType, value: object) -> bool:
    return cell != types.CellType() and cell.cell_contents is value


@functools.lru_cache(maxsize=64)
def _redirected(function: Any, home: str, name: str) -> Any:
    """Returns a copy of `function`, through its decorators, that finds our rotation.

    Patching the module instead would reach other models. What is not understood here
    comes back as it is, and so rotates with torch.
    """
    scope, cells = function.__globals__, function.__closure__ or ()
    inner = getattr(function, "__wrapped__", None)
    if is_unpatched(function, home, name):
        scope = _Globals(home)
    elif isinstance(inner, types.FunctionType):
        ours = types.CellType(_redirected(inner, home, name))
        cells = tuple(ours if _holds(cell, inner) else cell for cell in cells)
    else:
        return function
    copy = types.FunctionType(
        function.__code__, scope, None, function.__defaults__, cells
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def attention_forward(kind: Any, module: torch.nn.Module) -> Any:
    """Returns the present `forward` of `kind` with our rotation, or else None."""
    forward = vars(kind).get("forward")
    from_the_hub = vars(module).get("_kernel_funcs", {}).values()
    if type(forward) is not types.FunctionType or any(
        map(is_intercepted, from_the_hub)
    ):
        return None
    return _redirected(forward, kind.__module__, f"{kind.__name__}.forward")
