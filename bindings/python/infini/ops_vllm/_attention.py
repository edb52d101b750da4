"""The attention backend: one call for a step's prompts, chunks, drafts and decodes."""

import dataclasses
from typing import Any, ClassVar

import torch
from typing_extensions import override
from vllm.v1.attention import backend
from vllm.v1.attention.backends import registry, triton_attn

from infini import ops
from infini.ops_vllm import _releases
from infini.ops_vllm._backend import FLOAT8, Traits


@dataclasses.dataclass
class Metadata:
    """Views of the runner's own buffers, so a captured graph reads each step's values."""

    num_actual_tokens: int
    max_query_len: int
    query_start_loc: torch.Tensor
    seq_lens: torch.Tensor
    block_table: torch.Tensor


@_releases.checked
class Builder(backend.AttentionMetadataBuilder):
    _cudagraph_support = backend.AttentionCGSupport.ALWAYS

    def __init__(self, *args: Any, **kwargs: Any) -> None:  # vLLM's is abstract.
        super().__init__(*args, **kwargs)

    @override
    def build(
        self,
        common_prefix_len: int,
        common_attn_metadata: Any,
        fast_build: bool = False,
    ) -> Metadata:
        step = common_attn_metadata
        if step.causal is not True:
            raise NotImplementedError(
                "InfiniOps' attention backend is causal, and this step is not. "
                "Leave `attention` out of INFINI_OPS_VLLM."
            )
        return Metadata(
            step.num_actual_tokens,
            step.max_query_len,
            step.query_start_loc,
            step.seq_lens,
            step.block_table_tensor,
        )


@_releases.checked
class Impl(backend.AttentionImpl):
    @override
    def __init__(
        self,
        num_heads: int,
        head_size: int,
        scale: float,
        num_kv_heads: int | None = None,
        alibi_slopes: list[float] | None = None,
        sliding_window: int | None = None,
        kv_cache_dtype: str = "auto",
        logits_soft_cap: float | None = None,
        attn_type: str = backend.AttentionType.DECODER,
        kv_sharing_target_layer_name: str | None = None,
        sinks: torch.Tensor | None = None,
    ) -> None:
        self.num_heads = num_heads
        self.head_size = head_size
        self.scale = float(scale)
        self.num_kv_heads = num_kv_heads
        self.alibi_slopes = None
        if alibi_slopes is not None:
            self.alibi_slopes = torch.tensor(alibi_slopes, dtype=torch.float32)
        self.sliding_window = (sliding_window - 1, 0) if sliding_window else (-1, -1)
        self.kv_cache_dtype = kv_cache_dtype
        self.logits_soft_cap = logits_soft_cap or 0.0
        self.sinks = sinks

    def _keys_and_values(self, kv_cache: torch.Tensor) -> tuple[torch.Tensor, ...]:
        stored = kv_cache.view(FLOAT8.get(self.kv_cache_dtype, kv_cache.dtype))
        return stored.transpose(1, 2).tensor_split([self.head_size], dim=-1)

    def do_kv_cache_update(
        self,
        layer: Any,
        key: torch.Tensor,
        value: torch.Tensor,
        kv_cache: torch.Tensor,
        slot_mapping: torch.Tensor,
    ) -> None:
        keys, values = self._keys_and_values(kv_cache)
        is_scaled = self.kv_cache_dtype in FLOAT8
        ops.reshape_and_cache_flash(
            key,
            value,
            slot_mapping[: len(key)],
            layer._k_scale if is_scaled else None,
            layer._v_scale if is_scaled else None,
            self.kv_cache_dtype,
            key_cache=keys,
            value_cache=values,
        )

    @override
    def forward(
        self,
        layer: Any,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        kv_cache: torch.Tensor,
        attn_metadata: Metadata | None,
        output: torch.Tensor,
        output_scale: torch.Tensor | None = None,
        output_block_scale: torch.Tensor | None = None,
    ) -> torch.Tensor:
        if output_scale is not None or output_block_scale is not None:
            raise NotImplementedError(
                "InfiniOps' attention cannot quantize its output."
            )
        if attn_metadata is None:  # vLLM is measuring memory, and has no cache yet.
            return output.zero_()
        tokens = attn_metadata.num_actual_tokens
        is_scaled = self.kv_cache_dtype in FLOAT8
        keys, values = self._keys_and_values(kv_cache)
        ops.flash_attn_varlen_func(
            query[:tokens],
            keys,
            values,
            cu_seqlens_q=attn_metadata.query_start_loc,
            seqused_k=attn_metadata.seq_lens,
            block_table=attn_metadata.block_table,
            max_seqlen_q=attn_metadata.max_query_len,
            softmax_scale=self.scale,
            causal=True,
            window_size=self.sliding_window,
            softcap=self.logits_soft_cap,
            alibi_slopes=self.alibi_slopes,
            s_aux=self.sinks,
            k_descale=layer._k_scale if is_scaled else None,
            v_descale=layer._v_scale if is_scaled else None,
            out=output[:tokens],
        )
        return output


@_releases.checked
class Backend(_releases.CacheLayout, Traits):
    supported_kv_cache_dtypes: ClassVar = ["auto", "float16", "bfloat16", *FLOAT8]
    forward_includes_kv_cache_update = False

    @override
    @staticmethod
    def get_impl_cls() -> type[Impl]:
        return Impl

    @override
    @staticmethod
    def get_builder_cls() -> type[Builder]:
        return Builder

    @override
    @classmethod
    def supports_sink(cls) -> bool:
        return True

    @override
    @classmethod
    def supports_sliding_window(cls) -> bool:
        return True

    @override
    @classmethod
    def supports_batch_invariance(cls) -> bool:
        return True


def register() -> None:
    # vLLM calls this one by name, and its base class does not declare it.
    _releases.check_method("do_kv_cache_update", Impl, triton_attn.TritonAttentionImpl)
    registry.register_backend(
        registry.AttentionBackendEnum.CUSTOM, f"{__name__}.Backend"
    )
