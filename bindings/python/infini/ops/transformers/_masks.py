"""Makes the masks of transformers' attention, and reads what they show."""

import sys
from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary
from transformers import masking_utils

from infini.ops.transformers._guards import family_of, has_own_forward, is_watched


class Reading(NamedTuple):
    """A mask that only shows and hides keys, and in the same way for all heads."""

    visible: torch.Tensor  # [B, S, K]
    # Each row's first key and the end of its keys, if between those it is causal.
    span: tuple[torch.Tensor, torch.Tensor] | None


# For each mask that `create` has made, its readings by its version and the window.
_READINGS = WeakIdKeyDictionary()


def _has_known_attention(config: Any) -> bool:
    """Whether the config is of one of our families, whose attention is unpatched."""
    kind = type(config)
    if torch.compiler.is_compiling() or family_of(kind) is None:
        return False
    home = sys.modules.get(kind.__module__.replace(".configuration_", ".modeling_"))
    family = kind.__name__.removesuffix("Config").removesuffix("Text")
    attention = getattr(home, family + "Attention", None)
    return attention is not None and has_own_forward(attention)


def _create(config: Any, local_size: int | None, options: Any) -> Any:
    if not _has_known_attention(config):
        # Its code may add the mask to something, or not tell attention of a window.
        options["allow_is_bidirectional_skip"] = False
        return masking_utils.eager_mask(**options)
    # A window of exactly as many keys as there are hides none.
    hiding = None if local_size is None else local_size + 1
    return masking_utils.sdpa_mask(local_size=hiding, **options)


def create(config: Any = None, local_size: int | None = None, **options: Any) -> Any:
    """Implements `AttentionMaskInterface`. None stands for a plain causal mask."""
    if is_watched():
        return _create(config, local_size, options)
    with torch.inference_mode(False):  # Its tensors would not count writes.
        mask = _create(config, local_size, options)
        if mask is None:
            return None
        if mask.shape[2] == 1:
            mask = mask.contiguous()  # Else `generate` may pass on a copy.
    _READINGS[mask] = {}
    return mask


def band(
    own: torch.Tensor, keys: torch.Tensor, is_causal: bool, window: int | None
) -> torch.Tensor:
    """Returns which `keys` each query sees, given the places of the queries' `own`."""
    behind = own[..., None] - keys
    visible = behind >= 0 if is_causal else torch.ones_like(behind, dtype=torch.bool)
    return visible if window is None else visible & (behind.abs() < window)


def of_packed(
    starts_q: torch.Tensor,
    starts_k: torch.Tensor,
    shape: tuple[int, int],
    is_causal: bool,
    window: int | None,
) -> torch.Tensor:
    """Returns the mask, `[S, K]`, that packed sequences with these starts stand for."""
    queries, keys = (torch.arange(size, device=starts_q.device) for size in shape)
    starts_q, starts_k = starts_q.long(), starts_k.long()
    sequence = torch.bucketize(queries, starts_q[1:-1], right=True)
    first, end = starts_k[sequence], starts_k[sequence + 1]
    own = queries + end - starts_q[sequence + 1]
    is_within = (keys >= first[:, None]) & (keys < end[:, None])
    return band(own, keys, is_causal, window) & is_within


def restricted(mask: torch.Tensor | None, visible: torch.Tensor) -> torch.Tensor:
    """Returns a mask that also hides what is not `visible`."""
    if mask is None:
        return visible[None, None]
    if mask.dtype == torch.bool:
        return mask & visible
    return torch.where(visible, mask, torch.finfo(mask.dtype).min)


def _read(mask: torch.Tensor, window: int | None) -> Reading | None:
    visible = mask = mask[:, 0]
    if mask.dtype != torch.bool:
        visible = mask == 0
        if not (visible | (mask <= torch.finfo(mask.dtype).min)).all():
            return None
    _, length, count = visible.shape
    keys = torch.arange(count, device=mask.device)
    is_seen = visible.any(1)
    first, end = is_seen.byte().argmax(1), (is_seen * (keys + 1)).amax(1)
    is_span = True
    for start in range(0, length, 1024):  # This bounds the memory.
        rows = visible[:, start : start + 1024]
        own = torch.arange(start, start + rows.shape[1], device=mask.device)
        causal = band(end[:, None] - length + own, keys, True, window)
        is_span = is_span and torch.equal(rows, causal & (keys >= first[:, None, None]))
    return Reading(visible, (first, end) if is_span else None)


def read(
    mask: torch.Tensor, shape: tuple[int, int, int], window: int | None
) -> Reading | None:
    """Reads a mask for `(B, S, K)`. It waits for the device, once for a mask of ours."""
    if mask.shape[:2] not in ((1, 1), (shape[0], 1)) or mask.dim() != 4:
        return None
    if mask.is_cuda and torch.cuda.is_current_stream_capturing():
        return None
    readings = _READINGS.get(mask)
    key = None if readings is None else (mask._version, shape, window)
    readings = {} if readings is None else readings
    if key not in readings:
        # A view would keep the mask, and so this entry, alive.
        whole = mask.detach().expand(shape[0], 1, *shape[1:])
        readings[key] = _read(whole, window)
    reading: Reading | None = readings[key]
    return reading
