from collections.abc import Sequence

from tools.generator.schema import (
    ANY,
    FLOAT8,
    HALF_AND_SINGLE,
    INDEXES,
    Named,
    Operand,
    Output,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "q": [*HALF_AND_SINGLE, *FLOAT8],
        "k": [*HALF_AND_SINGLE, *FLOAT8],
        "v": [*HALF_AND_SINGLE, *FLOAT8],
        "cu_seqlens_q": INDEXES,
        "cu_seqlens_k": INDEXES,
        "alibi_slopes": ["float32"],
        "block_table": INDEXES,
        "max_seqlen_q": INDEXES,
        "max_seqlen_k": INDEXES,
        "softmax_lse": ["float32"],
        "s_dmask": ANY,
        "seqused_k": INDEXES,
        "q_descale": ["float32"],
        "k_descale": ["float32"],
        "v_descale": ["float32"],
        "new_token_mask": ["bool"],
    },
    allocated_with={
        "softmax_lse": ["return_attn_probs", "return_softmax_lse"],
        "s_dmask": "return_attn_probs",
    },
    short_forms=[
        "q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, out",
        # flash-attn's own order.
        "q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, dropout_p,"
        " softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic,"
        " return_attn_probs, block_table, out",
    ],
)
def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: PerCall[Tensor],
    cu_seqlens_k: PerCall[Tensor | None] = None,
    alibi_slopes: Tensor | None = None,
    block_table: PerCall[Tensor | None] = None,
    max_seqlen_q: PerCall[Operand | None] = None,
    max_seqlen_k: PerCall[Operand | None] = None,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    out: Output,
    softmax_lse: Output | None,
    s_dmask: Output | None,
    seqused_k: Named[PerCall[Tensor | None]] = None,
    s_aux: Named[Tensor | None] = None,
    q_descale: Named[PerCall[Tensor | None]] = None,
    k_descale: Named[PerCall[Tensor | None]] = None,
    v_descale: Named[PerCall[Tensor | None]] = None,
    new_token_mask: Named[Tensor | None] = None,
    return_softmax_lse: Named[bool] = False,
    num_splits: Named[int] = 0,
) -> None:
    """Computes attention over packed sequences, as flash-attn and vLLM do.

    `q` is `[total_q, H, D]`, and sequence `i` has its tokens from `cu_seqlens_q[i]` up
    to `cu_seqlens_q[i + 1]`. `k` and `v` are `[total_k, H_kv, D]`, packed by
    `cu_seqlens_k`. With `seqused_k`, a sequence has `seqused_k[i]` keys from its start.
    With `block_table`, `[B, max_pages]`, they are `[pages, page_size, H_kv, D]` for any
    page size, and the lengths are `seqused_k`, or else those of `cu_seqlens_k`. `H_kv`
    divides `H`, and `v` may have a `D` of its own.

    `k` and `v` share a dtype. They and `q` may be float8, and otherwise have the dtype
    of `out`. If all are float8, `out` is bfloat16 unless it is given. The descales
    multiply `q`, `k` and `v` of any dtype, and broadcast to `[B, H_kv]`.

    The last query of a sequence lines up with its last key. `causal` hides the keys
    after a query's own, and `window_size` those more than `(left, right)` away from it,
    where -1 is no limit. `new_token_mask`, `[total_q, W]`, also hides those where it is
    false. Its column `j` is the key that lines up with the sequence's query `j`, and it
    hides no key that has no column.

    `s_aux`, `[H]`, has the sinks: `exp(s_aux)` is added to the softmax's denominator,
    and so counts in `softmax_lse`. `alibi_slopes` is `[H]` or `[B, H]`. `softmax_scale`
    is finite, and `1 / sqrt(D)` by default. `dropout_p` must be 0. The lengths are
    read on the device, so `max_seqlen_q` only helps to choose a kernel. `max_seqlen_k`,
    `num_splits` and `deterministic` change nothing.

    A query with no key gets zeros, and its sink or else -inf as `softmax_lse`. A token
    in no sequence gets zeros and -inf. `softmax_lse` is `[H, total_q]`, and `s_dmask` is
    empty. For lengths out of range the CPU raises, and a GPU writes zeros; for a page,
    it raises and a GPU reads zeros. The CPU also raises for a descale that is negative
    or not finite. Where `cu_seqlens_q` falls, a GPU gives a token that lies in two
    sequences the result of either.
    """
    out.shape = (*q.shape[:-1], v.shape[-1])
    softmax_lse.shape = (q.shape[1], q.shape[0])
    s_dmask.shape = (0,)
