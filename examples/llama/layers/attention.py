"""Grouped-query attention over a paged cache."""

import torch

from examples.llama import parallel
from examples.llama.batch import Batch
from examples.llama.cache import Cache, Memory, kv_cache_dtype
from examples.llama.checkpoint import Weights
from examples.llama.config import Config, head_size
from examples.llama.layers.linear import Linear
from examples.llama.rotary import Rope
from infini import ops


class Attention:
    def __init__(
        self,
        config: Config,
        weights: Weights,
        rope: Rope,
        window: int | None = None,
        *,
        qkv_bias: bool = False,
        output_bias: bool = False,
        qk_norm: bool = False,
        zero_centered: bool = False,
        sinks: bool = False,
        gated: bool = False,
        scale: float | None = None,
    ) -> None:
        """With `gated`, each query head comes with a sigmoid gate for its result."""
        hidden, size = config.hidden_size, head_size(config)
        heads, kv_heads = config.num_attention_heads, config.num_key_value_heads
        if heads % kv_heads:
            raise ValueError(
                f"`num_key_value_heads` must divide {heads}, got {kv_heads}"
            )
        own_kv, group = parallel.share(kv_heads, "key heads"), heads // kv_heads
        own = range(own_kv.start * group, own_kv.stop * group)
        self.heads, self.size = [len(own), len(own_kv), len(own_kv)], size

        q = weights.matrix("q_proj", (1 + gated) * heads * size, hidden, qkv_bias)
        k, v = (
            weights.matrix(name, kv_heads * size, hidden, qkv_bias).rows(own_kv, size)
            for name in ("k_proj", "v_proj")
        )
        if gated:
            halves = [q.rows(range(i, i + 1), size) for i in range(2 * heads)]
            halves = halves[2 * own.start : 2 * own.stop]
            self.qkv = Linear(*halves[0::2], k, v, *halves[1::2])
        else:
            self.qkv = Linear(q.rows(own, size), k, v)
        output = weights.matrix("o_proj", hidden, heads * size, output_bias)
        self.output = Linear(output.columns(own, size))

        self.q_norm = weights.tensor("q_norm.weight", size) if qk_norm else None
        self.k_norm = weights.tensor("k_norm.weight", size) if qk_norm else None
        self.sinks = None
        if sinks:
            self.sinks = weights.tensor("sinks", heads)[own.start : own.stop]
        self.epsilon, self.zero_centered = config.rms_norm_eps, zero_centered
        self.rope, self.scale, self.gated = rope, scale, gated
        self.window = (window - 1, 0) if window else (-1, -1)

    def allocate(self, memory: Memory) -> Cache:
        keys, values = (memory.paged(heads, self.size) for heads in self.heads[1:])
        return keys, values, memory.cos_sin(self.rope)

    def __call__(self, x: torch.Tensor, batch: Batch, cache: Cache) -> torch.Tensor:
        keys, values, cos_sin = cache
        projected, width = self.qkv(x), sum(self.heads) * self.size
        ops.fused_qk_norm_rope(
            projected[:, :width],
            self.q_norm,
            self.k_norm,
            cos_sin,
            batch.positions,
            self.heads[0],
            self.heads[1],
            self.heads[2],
            self.size,
            self.epsilon,
            zero_centered_weight=self.zero_centered,
            slot_mapping=batch.slots,
            kv_cache_dtype=kv_cache_dtype(keys),
            key_cache=keys,
            value_cache=values,
        )
        y: torch.Tensor = ops.flash_attn_varlen_func(
            projected.unflatten(1, (-1, self.size))[:, : self.heads[0]],
            keys,
            values,
            batch.starts,
            seqused_k=batch.lengths,
            block_table=batch.block_table,
            max_seqlen_q=batch.max_query,
            softmax_scale=self.scale,
            causal=True,
            window_size=self.window,
            s_aux=self.sinks,
        )
        y = y.flatten(1)
        if self.gated:
            ops.mul(y, ops.sigmoid(projected[:, width:]), y)
        return self.output(y)
