"""MLA's decode and its cache. vLLM absorbs the projections, and runs the prefill."""

from typing import Any, ClassVar

import torch
from typing_extensions import override
from vllm.model_executor.layers.attention import mla_attention
from vllm.v1.attention import backend

from infini import ops
from infini.ops_vllm import _releases
from infini.ops_vllm._backend import FLOAT8, Traits


class Builder(mla_attention.MLACommonMetadataBuilder):
    _cudagraph_support = backend.AttentionCGSupport.UNIFORM_BATCH
    query_len_support = mla_attention.QueryLenSupport.UNIFORM


@_releases.checked
class Impl(mla_attention.MLACommonImpl):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.supports_quant_query_input = False

    @override
    def do_kv_cache_update(
        self,
        kv_c_normed: torch.Tensor,
        k_pe: torch.Tensor,
        kv_cache: torch.Tensor,
        slot_mapping: torch.Tensor,
        kv_cache_dtype: str,
        k_scale: torch.Tensor,
        skip_scale: bool = False,
    ) -> None:
        if not kv_cache.numel():  # vLLM is measuring memory.
            return
        ops.concat_and_cache_mla(
            kv_c_normed,
            k_pe.squeeze(1),
            slot_mapping.flatten()[: len(k_pe)],
            k_scale if kv_cache_dtype in FLOAT8 and not skip_scale else None,
            kv_cache_dtype,
            kv_cache=kv_cache,
        )

    @override
    def forward_mqa(
        self,
        q: torch.Tensor | tuple[torch.Tensor, torch.Tensor],
        kv_c_and_k_pe_cache: torch.Tensor,
        attn_metadata: Any,
        layer: Any,
    ) -> tuple[torch.Tensor, None]:
        decode, cache = attn_metadata.decode, kv_c_and_k_pe_cache
        queries = torch.cat(q, dim=-1) if isinstance(q, tuple) else q
        out, _ = ops.flash_mla_with_kvcache(
            queries.unflatten(0, (len(decode.seq_lens), -1)),
            cache.view(FLOAT8.get(self.kv_cache_dtype, cache.dtype)).unsqueeze(2),
            decode.block_table,
            decode.seq_lens,
            descale_k=layer._k_scale if self.kv_cache_dtype in FLOAT8 else None,
            head_dim_v=self.kv_lora_rank,
            softmax_scale=self.scale,
            causal=True,
        )
        return out.flatten(0, 1), None


@_releases.checked
class Backend(Traits, mla_attention.MLACommonBackend):
    supported_kv_cache_dtypes: ClassVar = [
        "auto",
        "float16",
        "bfloat16",
        "fp8",
        "fp8_e4m3",
    ]

    @override
    @staticmethod
    def get_impl_cls() -> type[Impl]:
        return Impl

    @override
    @staticmethod
    def get_builder_cls() -> type[Builder]:
        return Builder


def register() -> None:
    """The platform names `Backend`, so its import has done all that is needed."""
