"""Cascade attention: a prefix that all sequences share is read once, not once for each.

No call waits for the device, so all three can be captured in one CUDA graph.
"""

import torch

from infini import ops


def cascade_attention(
    q: torch.Tensor,
    k_cache: torch.Tensor,
    v_cache: torch.Tensor,
    cu_seqlens_q: torch.Tensor,
    seqused_k: torch.Tensor,
    block_table: torch.Tensor,
    shared_pages: int,
) -> torch.Tensor:
    """Returns causal attention over a paged cache, as `flash_attn_varlen_func` does.

    Every row of `block_table` starts with the same `shared_pages` pages, which are full
    and hold no key of a query's own token.
    """
    shared_keys = shared_pages * k_cache.shape[1]

    # Every query sees the whole prefix, so all of them count as one sequence.
    prefix, prefix_lse = ops.flash_attn_varlen_func(
        q,
        k_cache,
        v_cache,
        cu_seqlens_q=cu_seqlens_q[:: len(seqused_k)],  # The first and the last.
        seqused_k=seqused_k.new_full([1], shared_keys),
        block_table=block_table[:1],
        return_softmax_lse=True,
    )
    suffix, suffix_lse = ops.flash_attn_varlen_func(
        q,
        k_cache,
        v_cache,
        cu_seqlens_q=cu_seqlens_q,
        seqused_k=seqused_k - shared_keys,
        block_table=block_table[:, shared_pages:],
        causal=True,
        return_softmax_lse=True,
    )
    out: torch.Tensor = ops.merge_attn_states(prefix, prefix_lse, suffix, suffix_lse)
    return out
