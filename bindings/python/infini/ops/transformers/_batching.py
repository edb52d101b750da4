"""Serves the continuous batching of transformers, which differs between releases."""

import functools
import inspect
from typing import Any

import torch
from transformers.generation.continuous_batching import (
    ContinuousBatchingManager,
    PagedAttentionCache,
)

from infini.ops.transformers._guards import NAME

_SLIDING = "sliding_attention"
_TAKES_INDEXES = (
    "read_index" in inspect.signature(PagedAttentionCache.update).parameters
)


def _layer_type(module: Any) -> Any:
    if types := getattr(module.config, "layer_types", None):
        return types[module.layer_idx]
    is_sliding = getattr(module.config, "sliding_window", None) is not None
    return _SLIDING if is_sliding else "full_attention"


def window_of(module: Any) -> int | None:
    """Returns the window that the paged cache keeps for a module of attention."""
    return module.config.sliding_window if _layer_type(module) == _SLIDING else None


def gather(
    module: Any, key: torch.Tensor, value: torch.Tensor, options: dict[str, Any]
) -> Any:
    """Caches the new keys and values, and returns all as `[1, heads, K, size]`.

    It leaves the layer's own `cu_seq_lens_k` in `options`.
    """
    cache = options.get("cache")
    if cache is None:  # In the newest releases the model has done it.
        return key, value
    if not _TAKES_INDEXES:
        return cache.update(key, value, module.layer_idx, options)
    if isinstance(options["cu_seq_lens_k"], dict):
        options["cu_seq_lens_k"] = options["cu_seq_lens_k"][_layer_type(module)]
    indexes = options["read_index"], options["write_index"]
    both = cache.update(key, value, module.layer_idx, *indexes)
    return [tensor.transpose(0, 1)[None] for tensor in both]


def admit() -> None:
    """Has a release that no longer looks up `paged|NAME` accept our attention.

    Those check the name against a list of their own, and have no way to add to it.
    """
    manager: Any = ContinuousBatchingManager
    theirs = manager.switch_to_cb_friendly_attn

    @functools.wraps(theirs)
    def switch(self: Any, model: Any, *args: Any, **kwargs: Any) -> None:
        if model.config._attn_implementation != NAME:
            theirs(self, model, *args, **kwargs)

    manager.switch_to_cb_friendly_attn = switch
