import functools
from collections.abc import Callable
from typing import Any

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    attention,
    attention_torch,
    vllm,
)
from infini.ops.bench.case import sizes_of
from infini.ops.bench.models import (
    DEEPSEEK_V3,
    GEMMA4_31B,
    LLAMA3_1B,
    LLAMA3_8B,
    VIT_B,
    WHISPER,
    Model,
)

FAMILY = Family.PREFILL
COMPILES = False
SLACK = 2
_MAX_FLASH_DIM = 256


def _case(model: Model, batch: int, length: int, kind: str = "causal") -> Case:
    dim, v_dim = model.head_dim, model.v_head_dim or model.head_dim

    def mask(device: str, dtype: torch.dtype) -> torch.Tensor:
        """It is causal, and hides the padding to the left of each prompt."""
        visible = torch.ones(batch, 1, length, length, dtype=torch.bool, device=device)
        for i in range(batch):
            padding = i * length // (2 * batch)
            visible[i, :, padding:, :padding] = False
        if kind == "bool mask":
            return visible.tril()
        bias = Random(*visible.shape)(device, dtype)
        return bias.masked_fill_(~visible.tril(), -torch.inf)

    pairs = length**2 if kind == "encoder" else length * (length + 1) // 2
    return Case(
        f"{model.name}, {batch} x {length}, {kind}",
        [
            Random(batch, length, model.heads, dim),
            Random(batch, length, model.kv_heads, dim),
            Random(batch, length, model.kv_heads, v_dim),
            mask if kind.endswith("mask") else None,
            kind == "causal",
        ],
        flops=2 * batch * model.heads * pairs * (dim + v_dim),
        sizes=sizes_of(length),
    )


def cases(device: str) -> list[Case]:
    if device == "cpu":
        return [
            _case(LLAMA3_1B, 1, 1024),
            _case(LLAMA3_1B, 2, 256, "bool mask"),
            _case(LLAMA3_1B, 2, 256, "additive mask"),
            _case(VIT_B, 4, VIT_B.encoder_tokens, "encoder"),
        ]
    return [
        _case(LLAMA3_8B, 16, 1024),
        _case(LLAMA3_8B, 4, 2048, "bool mask"),
        _case(LLAMA3_8B, 4, 2048, "additive mask"),
        _case(DEEPSEEK_V3.shard(8), 4, 4096),
        _case(GEMMA4_31B.shard(2), 1, 4096),
        _case(WHISPER, 8, WHISPER.encoder_tokens, "encoder"),
    ]


def _attend(
    sdpa: Callable[..., torch.Tensor],
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    mask: torch.Tensor | None,
    causal: bool,
) -> Call:
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    gqa = q.shape[1] != k.shape[1]
    return lambda: sdpa(q, k, v, attn_mask=mask, is_causal=causal, enable_gqa=gqa)


def _torch(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    mask: torch.Tensor | None,
    causal: bool,
) -> Call:
    is_flash = mask is None and q.itemsize == 2 and q.shape[3] <= _MAX_FLASH_DIM
    if q.is_cuda and not is_flash:  # Its memory-efficient kernel has no GQA.
        k, v = (x.repeat_interleave(q.shape[2] // x.shape[2], 2) for x in (k, v))
    return _attend(
        torch.nn.functional.scaled_dot_product_attention, q, k, v, mask, causal
    )


def reference(*inputs: Any) -> Any:
    return _torch(*inputs)()


def _fa3(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    mask: torch.Tensor | None,
    causal: bool,
) -> Call:
    if mask is not None or q.itemsize != 2 or q.shape[3] > _MAX_FLASH_DIM:
        raise NotImplementedError("it takes half types, no mask and heads up to 256")
    batch, length = q.shape[:2]
    starts = attention.starts_on(q.device, [length] * batch)
    attend = functools.partial(
        vllm("vllm_flash_attn").flash_attn_varlen_func,
        *(x.flatten(0, 1) for x in (q, k, v)),
        max_seqlen_q=length,
        cu_seqlens_q=starts,
        max_seqlen_k=length,
        cu_seqlens_k=starts,
        causal=causal,
        fa_version=3,
    )
    return lambda: attend().unflatten(0, [batch, length]).transpose(1, 2)


CONTENDERS: dict[str, Contender] = {
    "infiniops": functools.partial(_attend, ops.scaled_dot_product_attention),
    "torch": _torch,
    "cudnn": attention_torch.on_cudnn(_torch),
    "vllm/fa3": _fa3,
}
