"""Multi-head latent attention (MLA), as in DeepSeek-V2 (DeepSeek-AI, 2024).

A token's keys and values are projections of one latent, and only that is cached. So
the keys' projection is applied to the queries, and the values' to the result.
"""

import torch

from examples.llama import parallel
from examples.llama.batch import Batch
from examples.llama.cache import Cache, Memory, kv_cache_dtype
from examples.llama.checkpoint import Weights
from examples.llama.config import Config
from examples.llama.layers.linear import Linear
from examples.llama.layers.norm import Norm
from examples.llama.rotary import Rope
from infini import ops

_EPSILON = 1e-6  # transformers does not give `rms_norm_eps` to these two norms.


class LatentAttention:
    def __init__(
        self, config: Config, weights: Weights, rope: Rope, scale: float
    ) -> None:
        hidden, heads = config.hidden_size, config.num_attention_heads
        bias, q_rank = config.attention_bias, config.q_lora_rank
        self.rank, self.rope_size = config.kv_lora_rank, config.qk_rope_head_dim
        nope_size, v_size = config.qk_nope_head_dim, config.v_head_dim
        q_size = nope_size + self.rope_size
        own = parallel.share(heads, "heads")

        self.q_up: tuple[Norm, Linear] | None = None
        if q_rank is None:
            q = weights.matrix("q_proj", heads * q_size, hidden).rows(own, q_size)
        else:
            q = weights.matrix("q_a_proj", q_rank, hidden, bias)
            norm = Norm(weights.tensor("q_a_layernorm.weight", q_rank), _EPSILON)
            up = weights.matrix("q_b_proj", heads * q_size, q_rank)
            self.q_up = norm, Linear(up.rows(own, q_size))
        key_size = self.rank + self.rope_size
        kv = weights.matrix("kv_a_proj_with_mqa", key_size, hidden, bias)
        self.down = Linear(q, kv)
        self.widths = [q.shape[0], self.rank, self.rope_size]
        self.norm = Norm(weights.tensor("kv_a_layernorm.weight", self.rank), _EPSILON)

        kv_size = nope_size + v_size
        up = weights.plain("kv_b_proj", heads * kv_size, self.rank).rows(own, kv_size)
        by_head = up.pack().view(len(own), kv_size, self.rank)
        self.k_up, self.v_up = by_head[:, :nope_size], by_head[:, nope_size:].mT
        output = weights.matrix("o_proj", hidden, heads * v_size, bias)
        self.output = Linear(output.columns(own, v_size))
        self.rope, self.scale = rope, scale
        self.is_neox = not config.rope_interleave

    def allocate(self, memory: Memory) -> Cache:
        return memory.paged(self.rank + self.rope_size), memory.cos_sin(self.rope)

    def __call__(self, x: torch.Tensor, batch: Batch, cache: Cache) -> torch.Tensor:
        latents, cos_sin = cache
        tokens, (heads, nope_size, rank) = x.shape[0], self.k_up.shape
        q, latent, k_rope = self.down(x).split_with_sizes(self.widths, dim=1)
        if self.q_up:
            norm, up = self.q_up
            q = up(norm(q))
        q = q.unflatten(1, (heads, -1))
        q_nope, q_rope = q[..., :nope_size], q[..., nope_size:]

        queries = x.new_empty(tokens, heads, rank + self.rope_size)
        absorbed, rotated = queries[..., :rank], queries[..., rank:]
        ops.matmul(q_nope.transpose(0, 1), self.k_up, out=absorbed.transpose(0, 1))
        ops.copy(q_rope, out=rotated)
        ops.rotary_embedding(
            batch.positions, rotated, k_rope, cos_sin, self.rope_size, self.is_neox
        )
        ops.concat_and_cache_mla(
            self.norm(latent),
            k_rope,
            batch.slots,
            kv_cache_dtype=kv_cache_dtype(latents),
            kv_cache=latents,
        )

        mixed = self._attend(queries, latents.unsqueeze(2), batch)
        y = x.new_empty(tokens, heads, self.v_up.shape[2])
        ops.matmul(mixed.transpose(0, 1), self.v_up, out=y.transpose(0, 1))
        return self.output(y.flatten(1))

    def _attend(
        self, queries: torch.Tensor, keys: torch.Tensor, batch: Batch
    ) -> torch.Tensor:
        """All heads share one key, whose latent is also the value."""
        if batch.is_decode:
            decoded, _ = ops.flash_mla_with_kvcache(
                queries.unsqueeze(1),
                keys,
                batch.block_table,
                batch.lengths,
                head_dim_v=self.rank,
                softmax_scale=self.scale,
            )
            return decoded.squeeze(1)
        out: torch.Tensor = ops.flash_attn_varlen_func(
            queries,
            keys,
            keys[..., : self.rank],
            batch.starts,
            seqused_k=batch.lengths,
            block_table=batch.block_table,
            max_seqlen_q=batch.max_query,
            softmax_scale=self.scale,
            causal=True,
        )
        return out
