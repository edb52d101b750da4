"""Lets our operator rotate by the angles that a model of transformers computes."""

from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from infini.ops.transformers._guards import (
    are_plain,
    family_of,
    has_own_functions,
)

_FUNCTIONS = (
    "apply_rotary_pos_emb",
    "apply_rotary_pos_emb_interleave",
    "_apply_rotary_emb",
    "rotate_half",
)


class _Angles(NamedTuple):
    """What goes with a `cos` that the rotary embedding of the module `home` gave."""

    home: str
    sin: torch.Tensor
    state: tuple[int, ...]
    table: torch.Tensor
    rows: torch.Tensor


_ANGLES = WeakIdKeyDictionary()  # By their `cos`.


def _state(cos: torch.Tensor, sin: torch.Tensor) -> tuple[int, ...]:
    return cos._version, sin._version, cos.data_ptr(), sin.data_ptr()


def with_table(kind: Any, angles: Any) -> Any:
    """Takes the result of the rotary embedding `kind`, and lets our operator use it.

    The table is a view of the new `cos` and `sin`, so not even a CUDA graph can read a
    stale one. A write may make their halves differ, and so leaves them to torch.
    """
    if not are_plain(*angles):
        return angles
    with torch.inference_mode(False):  # Its tensors would not count writes.
        both, size = torch.cat(angles, -1), angles[0].shape[-1]
        cos, sin = both[..., :size], both[..., size:]
    table = both.flatten(0, -2)
    if family_of(kind) != "gpt_oss":  # The others' rows repeat their first half.
        table = table.narrow(1, size // 2, size)
    rows = torch.arange(len(table), device=cos.device).view(cos.shape[:-1])
    _ANGLES[cos] = _Angles(kind.__module__, sin, _state(cos, sin), table, rows)
    return cos, sin


def table_for(
    home: str, q: torch.Tensor, k: torch.Tensor, angles: Any, is_partial: bool = False
) -> tuple[torch.Tensor, torch.Tensor] | None:
    """Returns each token's row and the table, unless the model's own code must rotate.

    `q` and `k` are `[B, S, heads, size]`.
    """
    cos, sin = angles
    known = _ANGLES.get(cos)
    if (
        known is None
        or known.sin is not sin
        or known.home != home
        or known.state != _state(cos, sin)
        or not are_plain(q, k, cos, sin)
        or not has_own_functions(home, _FUNCTIONS)
    ):
        return None
    batch, length, _, size = q.shape
    rows, table = known.rows, known.table
    if table.shape[1] != size and not is_partial:
        return None
    if rows.shape == (batch, length):
        return rows, table
    return (rows.expand(batch, -1), table) if rows.shape == (1, length) else None
