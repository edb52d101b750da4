"""Our forms of the modules of transformers that mix tokens."""

import functools
import inspect
import sys
from typing import Any

import torch
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from infini import ops
from infini.ops.transformers import _rotary as rotary
from infini.ops.transformers._guards import (
    NAME,
    are_plain,
    has_own_forward,
    has_own_functions,
    is_intercepted,
    is_unpatched,
)
from infini.ops.transformers._layers import Swapped, linear_weights, project

_DELTA_FUNCTIONS = (
    "causal_conv1d_fn",
    "causal_conv1d_forward",
    "causal_conv1d_update",
    "l2norm",
    "torch_chunk_gated_delta_rule",
    "torch_recurrent_gated_delta_rule",
)


@functools.lru_cache(maxsize=64)
def _takes(function: Any, name: str) -> bool:
    parameter = inspect.signature(function).parameters.get(name)
    return parameter is not None and parameter.kind != parameter.VAR_KEYWORD


def _is_plain_norm(norm: Any) -> bool:
    return (
        isinstance(norm, Swapped)
        and has_own_forward(norm._theirs)
        and not is_intercepted(norm)
    )


def _has_a_users_hook(module: torch.nn.Module) -> bool:
    hooks = torch.nn.modules.module._global_forward_hooks | module._forward_hooks
    homes = (getattr(hook, "__module__", None) or "" for hook in hooks.values())
    return not all(home.startswith("transformers.") for home in homes)


class _Attention(Swapped):
    config: Any
    layer_idx: int
    scaling: float
    attention_dropout: float
    # Then a hook finds the weights in the result, and torch computes it by the formula,
    # which has every derivative.
    was_eager = False

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.was_eager and _has_a_users_hook(self):
            kwargs["output_attentions"] = True
        return super().forward(*args, **kwargs)

    def _run(
        self,
        hidden_states: Any,
        position_embeddings: Any = None,
        attention_mask: Any = None,
        past_key_values: Any = None,
        **options: Any,
    ) -> Any:
        cache = past_key_values
        if _takes(self._theirs.forward, "cache"):  # Before, this meant the paged one.
            cache = options.pop("cache", cache)
        return self._mix(
            hidden_states, position_embeddings, attention_mask, cache, options
        )

    def _mix(self, x: Any, angles: Any, mask: Any, cache: Any, options: Any) -> Any:
        raise NotImplementedError

    def _cached(self, cache: Any, k: Any, v: Any, options: Any) -> Any:
        if cache is None:
            return k, v
        if _takes(type(cache).update, "kwargs"):  # A paged cache edits the options.
            return cache.update(k, v, self.layer_idx, kwargs=options)
        return cache.update(k, v, self.layer_idx)

    def _attend(
        self, q: Any, k: Any, v: Any, mask: Any, options: Any, **own: Any
    ) -> Any:
        eager = sys.modules[self._theirs.__module__].eager_attention_forward
        name = self.config._attn_implementation
        return ALL_ATTENTION_FUNCTIONS.get_interface(name, eager)(
            self,
            q,
            k,
            v,
            mask,
            dropout=self.attention_dropout if self.training else 0.0,
            scaling=self.scaling,
            **own,
            **options,
        )


class Attention(_Attention):
    """GQA with RoPE, and with any of QK norm, a window and sinks."""

    head_dim: int
    _has_gate = False  # Qwen3-Next's, which also rotates only a part of each head.

    def _own_options(self) -> dict[str, Any]:
        if "sliding_window" not in self.__dict__:
            return {}
        return dict(sliding_window=self.sliding_window)

    def _mix(self, x: Any, angles: Any, mask: Any, cache: Any, options: Any) -> Any:
        parts: Any = self._modules
        has_norms = "q_norm" in parts
        if x.dim() != 3 or (
            has_norms
            and not (
                _is_plain_norm(parts["q_norm"]) and _is_plain_norm(parts["k_norm"])
            )
        ):
            return None
        batch, length, _ = x.shape
        size, home = self.head_dim, self._theirs.__module__
        q = project(parts["q_proj"], x, to_write=not has_norms)
        if self._has_gate:
            q, gate = q.view(batch, length, -1, 2, size).unbind(3)
        else:
            q = q.view(batch, length, -1, size)
        k = project(parts["k_proj"], x, to_write=not has_norms)
        k = k.view(batch, length, -1, size)
        v = project(parts["v_proj"], x).view(batch, length, -1, size).transpose(1, 2)
        if has_norms:
            q, k = parts["q_norm"].forward(q), parts["k_norm"].forward(k)

        table = rotary.table_for(home, q, k, angles, is_partial=self._has_gate)
        if table:
            ops.rotary_embedding(table[0], q, k, table[1], size)
        q, k = q.transpose(1, 2), k.transpose(1, 2)
        if not table:
            q, k = sys.modules[home].apply_rotary_pos_emb(q, k, *angles)

        k, v = self._cached(cache, k, v, options)
        out, weights = self._attend(q, k, v, mask, options, **self._own_options())
        if self._has_gate:
            out = out.reshape(gate.shape) * gate.sigmoid()
        return project(parts["o_proj"], out.reshape(batch, length, -1)), weights


class MistralAttention(Attention):
    def _own_options(self) -> dict[str, Any]:
        return dict(sliding_window=getattr(self.config, "sliding_window", None))


class SinkAttention(Attention):
    def _own_options(self) -> dict[str, Any]:
        return dict(sliding_window=self.sliding_window, s_aux=self.sinks)


class GatedAttention(Attention):
    _has_gate = True


class LatentAttention(_Attention):
    """DeepSeek's MLA. A decode attends over the latents, and expands no key."""

    expand_kv: Any
    kv_lora_rank: int
    qk_nope_head_dim: int
    qk_rope_head_dim: int
    v_head_dim: int

    def _rotated(self, q: Any, k: Any, angles: Any) -> Any:
        """Takes `[B, S, heads, size]`, and returns `[B, heads, S, size]`."""
        home, has_pairs = self._theirs.__module__, self.config.rope_interleave
        table = rotary.table_for(home, q, k, angles)
        if table is None:
            name = "apply_rotary_pos_emb" + "_interleave" * bool(has_pairs)
            theirs = getattr(sys.modules[home], name)
            return theirs(q.transpose(1, 2), k.transpose(1, 2), *angles)
        # The cache holds the first of each pair, and then the second.
        q, k = (
            torch.cat([t[..., 0::2], t[..., 1::2]], 3) if has_pairs else t.clone()
            for t in (q, k)
        )
        ops.rotary_embedding(table[0], q, k, table[1], self.qk_rope_head_dim)
        return q.transpose(1, 2), k.transpose(1, 2)

    def _to_absorb(self, q: Any, latents: Any) -> Any:
        """Returns the weights that expand the keys and the values, for each head."""
        kind, expand = self._theirs, getattr(self.expand_kv, "__func__", None)
        weights = linear_weights(self.kv_b_proj, latents)
        if (
            weights is None
            or weights[1] is not None
            or q.shape[2] != 1
            or not are_plain(q, latents)
            or self.config._attn_implementation != NAME
            or not is_unpatched(expand, kind.__module__, kind.__name__ + ".expand_kv")
        ):
            return None
        sizes = [self.qk_nope_head_dim, self.v_head_dim]
        return weights[0].unflatten(0, (-1, sum(sizes))).split_with_sizes(sizes, 1)

    def _mix(self, x: Any, angles: Any, mask: Any, cache: Any, options: Any) -> Any:
        parts: Any = self._modules
        batch, length, _ = x.shape
        if parts.get("q_proj") is not None:
            q = project(parts["q_proj"], x)
        else:
            q = parts["q_a_layernorm"](project(parts["q_a_proj"], x))
            q = project(parts["q_b_proj"], q)
        sizes = [self.qk_nope_head_dim, self.qk_rope_head_dim]
        q, q_rope = q.view(batch, length, -1, sum(sizes)).split_with_sizes(sizes, 3)
        both = project(parts["kv_a_proj_with_mqa"], x)
        latents, k_rope = both.split_with_sizes([self.kv_lora_rank, sizes[1]], 2)
        latents = parts["kv_a_layernorm"](latents)[:, None]
        q_rope, k_rope = self._rotated(q_rope, k_rope[:, :, None], angles)
        latents, k_rope = self._cached(cache, latents, k_rope, options)

        q = q.transpose(1, 2)
        absorbed = None if "read_index" in options else self._to_absorb(q, latents)
        if absorbed is None:
            k, v = self.expand_kv(latents, k_rope)
        else:  # The heads are the batch of each GEMM, or torch would copy the weights.
            q = (q.transpose(0, 1)[:, :, 0] @ absorbed[0]).transpose(0, 1)[:, :, None]
            k = torch.cat([latents, k_rope], 3)
            v = k[..., : self.kv_lora_rank]
        out, weights = self._attend(torch.cat([q, q_rope], 3), k, v, mask, options)
        if absorbed is not None:
            out = (out[:, 0].transpose(0, 1) @ absorbed[1].mT).transpose(0, 1)
        return project(parts["o_proj"], out.reshape(batch, length, -1)), weights


class GatedDeltaNet(Swapped):
    A_log: torch.Tensor
    dt_bias: torch.Tensor
    activation: str
    conv1d: Any
    fix_query_key_value_ordering: Any
    layer_idx: int
    norm: torch.nn.Module

    def _fits(self, x: Any, cache: Any, options: dict[str, Any]) -> bool:
        return (
            self.activation == "silu"
            and are_plain(x, self.conv1d.weight, self.conv1d.bias)
            and not is_intercepted(self.conv1d)
            and has_own_functions(self._theirs.__module__, _DELTA_FUNCTIONS)
            and options.get("cu_seq_lens_q") is None
            and options.get("seq_idx") is None
            and not (cache is not None and cache.layers[self.layer_idx].record_past)
            and not (
                torch.is_grad_enabled()
                and any(weight.requires_grad for weight in self.parameters())
            )
        )

    def _convolved(self, x: Any, cache: Any) -> Any:
        """Filters `[B, S, channels]`, after the inputs that the cache has kept."""
        filters, inputs = self.conv1d.weight[:, 0], x.mT
        if cache is not None:
            inputs = cache.update_conv_state(
                inputs, self.layer_idx, conv_kernel_size=filters.shape[1]
            )
        out = x.new_empty(inputs.mT.shape)
        ops.causal_conv1d_fn(inputs, filters, bias=self.conv1d.bias, out=out.mT)
        return out[:, -x.shape[1] :]

    def _run(
        self,
        hidden_states: Any,
        cache_params: Any = None,
        attention_mask: Any = None,
        **options: Any,
    ) -> Any:
        cache, layer = options.get("cache", cache_params), self.layer_idx
        if not self._fits(hidden_states, cache, options):
            return None
        state = None  # Ours is the transpose of theirs.
        if cache is not None and cache.has_previous_state(layer):
            state = cache.layers[layer].recurrent_states[0].mT.contiguous()
        home = sys.modules[self._theirs.__module__]
        x = home.apply_mask_to_padding_states(hidden_states, attention_mask)
        *qkv, z, b, a = self.fix_query_key_value_ordering(
            project(self.in_proj_qkvz, x), project(self.in_proj_ba, x)
        )
        rows = [part.flatten(2) for part in qkv]
        mixed = self._convolved(torch.cat(rows, 2), cache)
        rows = mixed.split_with_sizes([row.shape[2] for row in rows], 2)
        q, k, v = (row.view(part.shape) for row, part in zip(rows, qkv, strict=True))
        rule: Any = dict(
            A_log=self.A_log, dt_bias=self.dt_bias, use_qk_l2norm_in_kernel=True
        )
        if state is not None and x.shape[1] == 1:
            y = ops.fused_recurrent_gated_delta_rule(q, k, v, a, b, state, **rule)
        else:
            y, state = ops.chunk_gated_delta_rule(
                q, k, v, a, b, state, output_final_state=True, **rule
            )
        if cache is not None:
            cache.update_recurrent_state(state.mT, layer)
        y = self.norm(y.flatten(0, 2), z.flatten(0, 2))
        return project(self.out_proj, y.view(*x.shape[:2], -1))
