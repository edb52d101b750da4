from collections.abc import Sequence

from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    Named,
    Output,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "out": ["uint8"],
        "qweight": ["int32"],
        "qzeros": ["int32"],
        "scales": [*HALF_AND_SINGLE, "uint8"],
        "g_idx": INDEXES,
        "weight_packed": ["int32", "uint8"],
        "weight": ["float8_e4m3fn", "int8", "uint8"],
        "weight_scale": [*HALF_AND_SINGLE, "float8_e4m3fn", "uint8"],
        "weight_zero_point": ["int32", "int8"],
        "weight_g_idx": INDEXES,
        "input_zero_point": ["int32", "int8"],
        "blocks": ["uint8"],
    },
)
def pack_weight(
    format: str,
    *,
    out: Output,
    qweight: Named[Tensor | None] = None,
    qzeros: Named[Tensor | None] = None,
    scales: Named[Tensor | None] = None,
    g_idx: Named[PerCall[Tensor | None]] = None,
    weight_packed: Named[Tensor | None] = None,
    weight: Named[Tensor | None] = None,
    weight_scale: Named[Tensor | None] = None,
    weight_zero_point: Named[Tensor | None] = None,
    weight_g_idx: Named[PerCall[Tensor | None]] = None,
    weight_shape: Named[Sequence[int]] = (),
    weight_scale_inv: Named[Tensor | None] = None,
    weight_scale_2: Named[Tensor | None] = None,
    weight_global_scale: Named[Tensor | None] = None,
    input_scale: Named[Tensor | None] = None,
    input_zero_point: Named[Tensor | None] = None,
    input_global_scale: Named[Tensor | None] = None,
    blocks: Named[Tensor | None] = None,
    bits: Named[int | None] = None,
    group_size: Named[int | None] = None,
) -> None:
    """Repacks a checkpoint's quantized N x K matrix, for `quantized_linear` and others.

    The tensors go by the checkpoint's names. For a stack of experts, each has one more
    dimension in front. Those in brackets may be left out.

    | `format` | Tensors |
    |---|---|
    | "awq" | `qweight`, `scales`, `qzeros` |
    | "gptq", "gptq_v2" | `qweight`, `scales`, [`qzeros`], [`g_idx`] |
    | "compressed-tensors" | `weight_packed` or an int8 `weight`, `weight_scale`, [`weight_shape`], [`weight_zero_point`], [`weight_g_idx`] |
    | "fp8" | `weight`, and `weight_scale` or `weight_scale_inv` |
    | "mxfp4" | `blocks` and `scales`, or `weight_packed` and `weight_scale` |
    | "nvfp4" | `weight` and `weight_scale_2`, or `weight_packed` and `weight_global_scale`; `weight_scale` |
    | "q4_0", "q5_0", "q8_0", "q4_k", "q5_k", "q6_k" | `blocks`, as `[N, bytes in a row]` |

    "compressed-tensors" also takes the tensors of "fp8", "mxfp4" and "nvfp4". "fp8" has
    one scale, or one for each row or each block of 128 x 128. The input's scales and zero
    point are accepted and not read, since no input is rounded to them.

    The integer formats have 4 or 8 bits. The shapes show `bits` and `group_size`, and
    those that you give are checked. Where nothing shows `bits`, it is 4. `weight_shape` is
    read on the host, and under torch.compile must be a list.

    The groups of `g_idx` must fill whole tiles, as groups of equal sizes do. If not, or
    for an index past the groups, the CPU raises and a GPU gives NaN weights.

    The result is opaque bytes, and is no storage format. It may be copied to another
    device, and results of one shape may be stacked.
    """
