"""vLLM's FlashAttention-3 and FlashMLA, as peers in the cases of `attention`."""

import functools
from typing import Any

import torch

from .attention import Inputs, Layout, contender
from .contenders import Call, Contender, vllm


def _fa3(inputs: Inputs, planned: bool = False) -> Call:
    """If `planned`, its schedule is made beforehand, as vLLM does for all layers."""
    q, k, v, batch = inputs.q, inputs.k, inputs.v, inputs.batch
    if batch.layout in (Layout.LATENT, Layout.SPARSE) and k.itemsize == 1:
        raise NotImplementedError("it takes no float8 cache of MLA")
    if inputs.sinks is not None and inputs.sinks.dtype != torch.bfloat16:
        raise NotImplementedError("it takes sinks in bfloat16 alone")
    if planned and batch.layout == Layout.PACKED:
        raise NotImplementedError("it plans for a paged cache")

    fa3, lengths = vllm("vllm_flash_attn"), inputs.lengths(batch.keys)
    sizes: dict[str, Any] = {
        "max_seqlen_q": max(batch.queries),
        "max_seqlen_k": max(batch.keys),
        "cu_seqlens_q": inputs.starts(batch.queries),
    }
    options = inputs.flash_options() | sizes | {"softmax_scale": q.shape[2] ** -0.5}
    if batch.layout == Layout.PACKED:
        options["cu_seqlens_k"] = inputs.starts(batch.keys)
    else:
        options |= {"block_table": inputs.table, "seqused_k": lengths}
    if batch.layout == Layout.LATENT:  # It takes the rotated parts as q and k.
        options["q_v"] = q[..., : batch.v_dim]
        q, k = q[..., batch.v_dim :], k[..., batch.v_dim :]
    if planned:
        options["scheduler_metadata"] = fa3.get_scheduler_metadata(
            batch_size=len(lengths),
            num_heads_q=q.shape[1],
            num_heads_kv=k.shape[2],
            headdim=q.shape[2],
            headdim_v=batch.v_dim,
            cache_seqlens=lengths,
            qkv_dtype=q.dtype,
            page_size=k.shape[1],
            causal=True,
            window_size=batch.window_size,
            **sizes,
        )
    return functools.partial(
        fa3.flash_attn_varlen_func, q, k, v, fa_version=3, **options
    )


@contender
def flashmla(inputs: Inputs) -> Call:
    """Its schedule is made beforehand."""
    mla, batch = vllm("v1.attention.ops.flashmla"), inputs.batch
    q, lengths = inputs.by_sequence(), inputs.lengths(batch.keys)
    attend, table = mla.flash_mla_with_kvcache, inputs.table
    schedule = [mla.get_mla_metadata()[0]]
    options: dict[str, Any] = {"causal": True}
    if batch.layout == Layout.SPARSE:
        if q.dtype != torch.bfloat16:
            raise NotImplementedError("its sparse kernel takes bfloat16 alone")
        options = {"is_fp8_kvcache": True, "indices": table.view(*q.shape[:2], -1)}
    elif inputs.is_float8:
        attend = mla.flash_mla_with_kvcache_fp8
        schedule = mla.get_mla_metadata_dense_fp8(lengths, q.shape[1] * q.shape[2], 1)
        options |= {"descale_q": inputs.descale(), "descale_k": inputs.descale()}

    def call() -> Any:
        # The sparse kernel reads neither the table nor the lengths.
        out, _ = attend(q, inputs.k, table, lengths, batch.v_dim, *schedule, **options)
        return out.flatten(0, 1)

    call()  # The first call fills the schedule in.
    return call


PEERS: dict[str, Contender] = {
    "vllm/fa3": contender(_fa3),
    "vllm/fa3_planned": contender(functools.partial(_fa3, planned=True)),
}
