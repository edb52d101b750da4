from collections.abc import Sequence

from tools.generator.schema import (
    ANY,
    FLOAT8,
    HALF_AND_SINGLE,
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
        "alibi_slopes": ["float32"],
        "q_descale": ["float32"],
        "k_descale": ["float32"],
        "v_descale": ["float32"],
        "softmax_lse": ["float32"],
        "s_dmask": ANY,
    },
    allocated_with={
        "softmax_lse": ["return_attn_probs", "return_softmax_lse"],
        "s_dmask": "return_attn_probs",
    },
    short_forms=[
        "q, k, v, out",
        # flash-attn's own order.
        "q, k, v, dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes,"
        " deterministic, return_attn_probs, out",
    ],
)
def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    alibi_slopes: Tensor | None = None,
    s_aux: Tensor | None = None,
    q_descale: PerCall[Tensor | None] = None,
    k_descale: PerCall[Tensor | None] = None,
    v_descale: PerCall[Tensor | None] = None,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    return_softmax_lse: bool = False,
    *,
    out: Output,
    softmax_lse: Output | None,
    s_dmask: Output | None,
) -> None:
    """Computes attention over sequences of equal lengths, as flash-attn does.

    `q` is `[B, S_q, H, D]`, and `k` and `v` are `[B, S_k, H_kv, D]`. `H_kv` divides `H`,
    and `v` may have a `D` of its own. The last query lines up with the last key.

    The dtypes and the other parameters are as in `flash_attn_varlen_func`.

    A query with no key gets zeros, and its sink or else -inf as `softmax_lse`, which is
    `[B, H, S_q]`. `s_dmask` is empty.
    """
    out.shape = (*q.shape[:-1], v.shape[-1])
    softmax_lse.shape = (q.shape[0], q.shape[2], q.shape[1])
    s_dmask.shape = (0,)
