"""Implements `AttentionInterface` of transformers."""

from typing import Any, NamedTuple

import torch
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from infini import ops
from infini.ops.transformers import _batching as batching
from infini.ops.transformers import _masks as masks
from infini.ops.transformers._guards import NAME, are_dense, are_plain, is_watched

_PAGED = ("cache", "read_index", "write_index")
_KNOWN = frozenset(
    [
        "cu_seq_lens_k",
        "cu_seq_lens_q",
        "output_attentions",
        # Hints, and what the mask or `cu_seq_lens_q` says too.
        "cache_position",
        "deterministic",
        "max_length_k",
        "max_length_q",
        "max_seqlen_k",
        "max_seqlen_q",
        "position_ids",
        "seq_idx",
        "token_type_ids",
        # A model passes these to every layer, but they are for its other parts.
        "labels",
        "logits_indices",
        "logits_processor_args",
        "logits_to_keep",
        "num_items_in_batch",
        "output_hidden_states",
        "output_router_logits",
        "return_dict",
        "shift_labels",
        "use_cache",
    ]
)

_Result = tuple[torch.Tensor, torch.Tensor | None]


class _Call(NamedTuple):
    query: torch.Tensor  # [B, heads, S, size]
    key: torch.Tensor  # [B, KV heads, K, size]
    value: torch.Tensor
    scale: float | None
    softcap: float
    sinks: torch.Tensor | None
    # These two hold where there is no mask.
    is_causal: bool
    window: int | None


def _flash(operator: Any, call: _Call, is_causal: bool, **options: Any) -> Any:
    reach = -1 if call.window is None else call.window - 1
    tensors = [tensor.transpose(1, 2) for tensor in call[:3]]
    return operator(
        *([tensor[0] for tensor in tensors] if "cu_seqlens_q" in options else tensors),
        softmax_scale=call.scale,
        causal=is_causal,
        window_size=(reach, reach),
        softcap=call.softcap,
        s_aux=call.sinks,
        **options,
    )


def _masked(call: _Call, mask: torch.Tensor) -> Any:
    """Returns None for a mask that no operator takes with sinks or a soft cap."""
    query, key, value = call.query, call.key, call.value
    batch, heads, length, _ = query.shape
    if call.sinks is None and not call.softcap:
        out = query.new_empty(batch, length, heads, value.shape[3])
        ops.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=mask,
            scale=call.scale,
            enable_gqa=True,
            out=out.transpose(1, 2),
        )
        return out
    reading = masks.read(mask, (batch, length, key.shape[2]), call.window)
    operator = ops.flash_attn_with_kvcache
    if reading is not None and reading.span is not None:
        first, end = reading.span
        return _flash(operator, call, True, cache_leftpad=first, cache_seqlens=end)
    if reading is not None and length == key.shape[2]:
        whole = call._replace(window=None)
        return _flash(operator, whole, False, new_token_mask=reading.visible)
    return None


def _by_formula(call: _Call, mask: torch.Tensor | None, dropout: float) -> _Result:
    groups = call.key.shape[1], -1
    scale = call.query.shape[3] ** -0.5 if call.scale is None else call.scale
    scores = (call.query.unflatten(1, groups) @ call.key[:, :, None].mT).flatten(1, 2)
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32)) * scale
    if call.softcap:
        scores = call.softcap * torch.tanh(scores / call.softcap)
    if mask is not None:
        is_bool = mask.dtype == torch.bool
        scores = masks.restricted(scores, mask) if is_bool else scores + mask
    if call.sinks is None:
        weights = scores.softmax(3)
    else:
        sinks = call.sinks.view(-1, 1, 1).expand(*scores.shape[:3], 1)
        weights = torch.cat([sinks, scores], 3).softmax(3)[..., 1:]
    weights = torch.nn.functional.dropout(weights.to(call.value.dtype), dropout)
    out = (weights.unflatten(1, groups) @ call.value[:, :, None]).flatten(1, 2)
    return out.transpose(1, 2).contiguous(), weights


def _in_torch(
    module: Any, call: _Call, mask: Any, dropout: float, gives_weights: bool
) -> _Result:
    length, count = call.query.shape[2], call.key.shape[2]
    is_eager = gives_weights or getattr(module, "was_eager", False)
    is_sdpa = call.sinks is None and not call.softcap and not is_eager
    has_window = call.window is not None and call.window < max(length, count)
    if mask is None and (has_window or not is_sdpa):
        keys = torch.arange(count, device=call.key.device)
        own = torch.arange(length, device=keys.device) + (count - 1) * (length == 1)
        mask = masks.band(own, keys, call.is_causal, call.window)[None, None]
    if not is_sdpa:
        return _by_formula(call, mask, dropout)
    options: Any = dict(dropout=dropout, scaling=call.scale, is_causal=call.is_causal)
    return sdpa_attention_forward(
        module, call.query, call.key, call.value, mask, **options
    )


def _refuse_unknown(options: dict[str, Any], is_paged: bool) -> None:
    for name, value in options.items():
        if not (name in _KNOWN or value is None or (is_paged and name in _PAGED)):
            raise NotImplementedError(
                f'attn_implementation="{NAME}" cannot honour the argument `{name}`: '
                'leave it out, or call `model.set_attn_implementation("eager")`'
            )


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None = None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **options: Any,
) -> _Result:
    """Takes `[B, heads, S, size]`. Returns `[B, S, heads, size]`, and maybe weights."""
    mask, is_paged = attention_mask, "read_index" in options
    _refuse_unknown(options, is_paged)
    if is_paged:
        key, value = batching.gather(module, key, value, options)
        mask, is_causal, sliding_window = None, True, batching.window_of(module)
    elif is_causal is None:
        is_causal = getattr(module, "is_causal", False)
    call = _Call(
        query, key, value, scaling, softcap or 0.0, s_aux, is_causal, sliding_window
    )
    gives_weights = bool(options.get("output_attentions"))
    is_ours = (
        not (is_watched() or dropout or gives_weights)
        and are_plain(query, key, value)
        and are_dense(mask, s_aux)
    )

    length, count = query.shape[2], key.shape[2]
    starts = options.get("cu_seq_lens_q"), options.get("cu_seq_lens_k")
    if starts[0] is not None or starts[1] is not None:
        if starts[0] is None or starts[1] is None or query.shape[0] != 1:
            raise ValueError(
                "`cu_seq_lens_q` and `cu_seq_lens_k` go together, with a batch of one row"
            )
        if is_ours and mask is None:
            packed = _flash(
                ops.flash_attn_varlen_func,
                call,
                is_causal,
                cu_seqlens_q=starts[0],
                cu_seqlens_k=starts[1],
                max_seqlen_q=options.get("max_length_q", options.get("max_seqlen_q")),
            )
            return packed[None], None
        rule = (is_causal, sliding_window) if mask is None else (False, None)
        visible = masks.of_packed(starts[0], starts[1], (length, count), *rule)
        mask = masks.restricted(mask, visible)

    if is_ours and mask is None:
        if is_causal and 1 < length < count:  # A prompt, in an empty static cache.
            call = call._replace(key=key[:, :, :length], value=value[:, :, :length])
        return _flash(ops.flash_attn_func, call, is_causal), None
    if is_ours and mask is not None and (out := _masked(call, mask)) is not None:
        return out, None
    return _in_torch(module, call, mask, dropout, gives_weights)


def attend_paged(*args: Any, **options: Any) -> _Result:
    """Is `attend` under the name for which transformers makes no mask."""
    if "read_index" not in options:
        raise ValueError(
            f'attn_implementation="paged|{NAME}" serves continuous batching alone: '
            f'use "{NAME}"'
        )
    return attend(*args, **options)
