import functools

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    allocating,
    in_place,
    vllm,
)
from infini.ops.bench.case import each_batch, sizes_of
from infini.ops.bench.models import (
    DEEPSEEK_V3,
    GEMMA3_12B,
    GPT_OSS_20B,
    LLAMA3_8B,
    PREFILL,
    Model,
)

FAMILY = Family.ROPE
IN_PLACE = True
_POSITIONS = PREFILL
_MAX_DECODES = 256  # More tokens are of a prompt.
_QWEN3_VL = Model("Qwen3-VL-8B", 4096, 12288, 32, 8, 128)
_SECTION = (24, 20, 20)  # Its M-RoPE's, which is interleaved.


def _case(model: Model, tokens: int) -> Case:
    # MLA rotates neighbours, in a part of each query and in one shared key.
    is_neox = not model.rope_dim
    head, kv_heads = (
        (model.head_dim, model.kv_heads) if is_neox else (model.rope_dim, 1)
    )

    def positions(device: str, _: torch.dtype) -> torch.Tensor:
        order = torch.randperm if tokens <= _MAX_DECODES else torch.arange
        time = order(_POSITIONS, device=device)[:tokens]
        # An image has 64 patches in a row.
        return (
            torch.stack([time, time // 64, time % 64]) if model == _QWEN3_VL else time
        )

    def cache(device: str, dtype: torch.dtype) -> torch.Tensor:
        angles = 7 * torch.rand(_POSITIONS, head // 2, device=device)
        return torch.cat([angles.cos(), angles.sin()], dim=1).to(dtype)

    heads = [Random(tokens, count * head) for count in (model.heads, kv_heads)]
    return Case(
        f"{model.name}, {tokens} x ({model.heads} + {kv_heads}) x {head}"
        + (", M-RoPE" if model == _QWEN3_VL else ""),
        [positions, *heads, cache, head, is_neox],
        sizes=sizes_of(tokens),
    )


def cases(device: str) -> list[Case]:
    batches = {
        LLAMA3_8B: [1, PREFILL],
        GPT_OSS_20B: [45],
        GEMMA3_12B: [128],
        DEEPSEEK_V3: [PREFILL],
        _QWEN3_VL: [1, PREFILL],
    }
    return [_case(*batch) for batch in each_batch(device, batches)]


def bytes_moved(
    positions: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    cache: torch.Tensor,
    *attributes: object,
) -> int:
    return 2 * (query.nbytes + key.nbytes) + cache[: len(query)].nbytes


def reference(
    positions: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    cache: torch.Tensor,
    head: int,
    is_neox: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    factors = cache[positions].unflatten(-1, [2, -1])
    if positions.dim() == 2:
        for axis in (1, 2):
            own = slice(axis, 3 * _SECTION[axis], 3)
            factors[0, ..., own] = factors[axis, ..., own]
        factors = factors[0]
    cos, sin = factors.chunk(2, dim=1)
    dim = -2 if is_neox else -1
    for tensor in (query, key):
        pairs = tensor.unflatten(
            1, [-1, 2, head // 2] if is_neox else [-1, head // 2, 2]
        )
        x, y = pairs.unbind(dim)
        pairs.copy_(torch.stack([x * cos - y * sin, y * cos + x * sin], dim))
    return query, key


def _ours(positions: torch.Tensor, *others: object) -> Call:
    if positions.dim() == 1:
        return in_place(ops.rotary_embedding, 1, 2)(positions, *others)
    rotate = functools.partial(
        ops.rotary_embedding, mrope_section=_SECTION, mrope_interleaved=True
    )
    return in_place(rotate, 1, 2)(positions, *others)


def _vllm(
    positions: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    cache: torch.Tensor,
    head: int,
    is_neox: bool,
) -> Call:
    if positions.dim() == 2:
        mrope = vllm("model_executor.layers.rotary_embedding.mrope").triton_mrope
        return lambda: mrope(
            query, key, *cache[positions].chunk(2, dim=-1), _SECTION, head, head, True
        )
    rotate = vllm().rotary_embedding
    return in_place(rotate, 1, 2)(positions, query, key, head, cache, is_neox)


def _flashinfer(
    positions: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    cache: torch.Tensor,
    head: int,
    is_neox: bool,
) -> Call:
    from flashinfer.rope import apply_rope_with_cos_sin_cache_inplace as rotate

    if positions.dim() == 2:
        raise NotImplementedError("it has no M-RoPE")
    return in_place(rotate, 1, 2)(positions, query, key, head, cache.float(), is_neox)


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": _vllm,
    "flashinfer": _flashinfer,
}
