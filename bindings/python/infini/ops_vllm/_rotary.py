"""RoPE, from the table that vLLM's layer has made."""

from typing import Any

import torch
from vllm.model_executor.layers.rotary_embedding import RotaryEmbedding

from infini import ops
from infini.ops_vllm import _layers


def _rotate(
    layer: Any,
    positions: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor | None]:
    # To write to slices of the QKV product, Inductor would copy all of it twice.
    if torch.compiler.is_compiling() and not query.is_contiguous():
        query, key = layer.forward_native(positions, query, key)
        return query, key
    # Some models give the tokens a batch of one, and their positions none.
    is_batched = positions.dim() == 1 and query.dim() == 4
    ops.rotary_embedding(
        positions.view(query.shape[:2]) if is_batched else positions,
        query,
        key,
        layer.cos_sin_cache,
        layer.head_size,
        layer.is_neox_style,
    )
    return query, key


def _changes_only_the_table(subclass: type) -> bool:
    return not any(name.startswith("forward") for name in vars(subclass))


def register() -> None:
    scaled = filter(_changes_only_the_table, RotaryEmbedding.__subclasses__())
    for theirs in [RotaryEmbedding, *scaled]:
        _layers.substitute_forward("rope", theirs, _rotate)
