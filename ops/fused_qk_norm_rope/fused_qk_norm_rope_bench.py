import dataclasses
import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, Random, allocating, vllm
from infini.ops.bench.attention import PAGE
from infini.ops.bench.case import each_batch, sizes_of
from infini.ops.bench.fused_quantization import FLOAT8
from infini.ops.bench.models import LLAMA3_8B, PREFILL, QWEN3_30B, Model
from infini.ops.bench.paged_cache import pages_for, slot_mapping, stored, vllm_writer

FAMILY = Family.ROPE
IN_PLACE = True
_EPS = 1e-6


@dataclasses.dataclass
class _Inputs:
    model: Model
    qkv: torch.Tensor
    q_weight: torch.Tensor | None
    k_weight: torch.Tensor | None
    table: torch.Tensor
    positions: torch.Tensor
    slots: torch.Tensor | None = None
    caches: torch.Tensor | None = None  # Of the keys, and then of the values.
    scale: torch.Tensor | None = None  # Of float8 caches.

    def heads(self) -> tuple[torch.Tensor, ...]:
        counts = [self.model.heads, self.model.kv_heads, self.model.kv_heads]
        heads = self.qkv.view(len(self.qkv), -1, self.model.head_dim)
        return heads.tensor_split([counts[0], counts[0] + counts[1]], dim=1)

    def in_vllms_order(self) -> tuple[Any, ...]:
        model = self.model
        sizes = model.heads, model.kv_heads, model.kv_heads, model.head_dim
        weights = self.q_weight, self.k_weight
        return self.qkv, *sizes, _EPS, *weights, self.table, True, self.positions

    def of_caches(self) -> dict[str, Any]:
        """Returns the arguments that `reshape_and_cache_flash` has too."""
        if self.caches is None:
            return {}
        keys, values = self.caches
        paging: dict[str, Any] = dict(
            key_cache=keys, value_cache=values, slot_mapping=self.slots
        )
        if self.scale is None:
            return paging
        return paging | dict(
            kv_cache_dtype="fp8", k_scale=self.scale, v_scale=self.scale
        )

    def results(self) -> list[torch.Tensor]:
        return [self.qkv] if self.caches is None else [self.qkv, self.caches]


def _case(model: Model, tokens: int, writes_cache: bool, float8: bool) -> Case:
    size = model.head_dim

    def weight(device: str, dtype: torch.dtype) -> torch.Tensor:
        """Repeated calls with weights of other sizes would end in subnormal numbers."""
        return torch.randn(size, device=device).sign().to(dtype)

    def table(device: str, dtype: torch.dtype) -> torch.Tensor:
        angles = 7 * torch.rand(PREFILL, size // 2, device=device)
        return torch.cat([angles.cos(), angles.sin()], dim=1).to(dtype)

    def positions(device: str, _: torch.dtype) -> torch.Tensor:
        return torch.arange(tokens, device=device)

    def caches(device: str, dtype: torch.dtype) -> torch.Tensor:
        shape = 2, pages_for(tokens, PAGE), PAGE, model.kv_heads, size
        return torch.zeros(shape, device=device, dtype=FLOAT8 if float8 else dtype)

    def scale(device: str, _: torch.dtype) -> torch.Tensor | None:
        return torch.tensor(0.3, device=device) if float8 else None

    qkv = Random(tokens, model.projection("qkv")[1])
    norm = None if model == LLAMA3_8B else weight
    paging = [slot_mapping(tokens, PAGE), caches, scale] if writes_cache else []
    return Case(
        f"{model.name}, {tokens} x ({model.heads} + {model.kv_heads}) x {size}"
        + (", cached" if writes_cache else "")
        + (" in float8" if float8 else ""),
        [model, qkv, norm, norm, table, positions, *paging],
        sizes=sizes_of(tokens),
    )


def cases(device: str) -> list[Case]:
    return [
        _case(*batch, writes_cache, float8)
        for batches, writes_cache, float8 in [
            ({QWEN3_30B: [1, PREFILL]}, False, False),
            ({QWEN3_30B: [1, 45, PREFILL]}, True, False),
            ({LLAMA3_8B: [1, PREFILL]}, True, True),
        ]
        for batch in each_batch(device, batches)
    ]


def bytes_moved(*inputs: Any) -> int:
    given = _Inputs(*inputs)
    query, key, value = given.heads()
    cached = (
        0
        if given.caches is None
        else 2 * key.numel() * given.caches.itemsize + value.nbytes
    )
    return 2 * (query.nbytes + key.nbytes) + cached


def reference(*inputs: Any) -> list[torch.Tensor]:
    given = _Inputs(*inputs)
    query, key, value = given.heads()
    cos, sin = given.table[given.positions].unsqueeze(1).chunk(2, dim=-1)
    for heads, weight in [(query, given.q_weight), (key, given.k_weight)]:
        x, y = (
            heads
            if weight is None
            else torch.rms_norm(heads, weight.shape, weight, _EPS)
        ).chunk(2, dim=-1)
        heads.copy_(torch.cat([x * cos - y * sin, y * cos + x * sin], dim=-1))
    if given.caches is not None:
        for i, tokens in enumerate([key, value]):
            given.caches[i].flatten(0, 1)[given.slots] = stored(
                tokens, given.caches, given.scale
            )
    return given.results()


def _ours(*inputs: Any) -> Call:
    given = _Inputs(*inputs)
    call = functools.partial(
        ops.fused_qk_norm_rope, *given.in_vllms_order(), **given.of_caches()
    )
    results = given.results()
    return lambda: (call(), results)[1]


def _vllm(*inputs: Any) -> Call:
    given, kernels = _Inputs(*inputs), vllm()
    query, key, value = given.heads()
    steps: list[Call] = []
    if given.q_weight is None:
        operands = given.positions, query, key, given.model.head_dim, given.table, True
        steps.append(functools.partial(kernels.rotary_embedding, *operands))
    else:
        rotate = kernels.fused_qk_norm_rope
        steps.append(functools.partial(rotate, *given.in_vllms_order()))
    if given.caches is not None:
        paging = *given.caches, given.slots, given.scale
        steps.append(vllm_writer("reshape_and_cache_flash", key, value, *paging))
    results = given.results()
    return lambda: ([step() for step in steps], results)[1]


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": _vllm,
}
