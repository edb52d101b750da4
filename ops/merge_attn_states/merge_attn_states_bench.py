import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Random, allocating, vllm
from infini.ops.bench.case import each_batch, sizes_of
from infini.ops.bench.models import DEEPSEEK_V3, LLAMA3_8B, PREFILL, Model

_FLOAT8 = torch.float8_e4m3fn


def _case(model: Model, tokens: int, note: str = "") -> Case:
    def scale(device: str, _: torch.dtype) -> torch.Tensor:
        return torch.tensor(0.02, device=device)

    dim = model.v_head_dim or model.head_dim
    output = Random(tokens, model.heads, dim)
    lse = Random(model.heads, tokens, dtype=torch.float32)
    return Case(
        f"{model.name}, {tokens} x {model.heads} x {dim}{note and ', '}{note}",
        [output, lse, output, lse, scale if note == "float8" else None, note == "lse"],
        sizes=sizes_of(tokens),
    )


def cases(device: str) -> list[Case]:
    """A cascade's decode, and the chunks of context of MLA's prefill."""
    batches = {
        "": {LLAMA3_8B: [45, 256], DEEPSEEK_V3: [2048]},
        "lse": {DEEPSEEK_V3.shard(8): [PREFILL]},
        "float8": {DEEPSEEK_V3.shard(8): [PREFILL]},
    }
    return [
        _case(*batch, note)
        for note in batches
        for batch in each_batch(device, batches[note])
    ]


def reference(
    prefix: torch.Tensor,
    prefix_lse: torch.Tensor,
    suffix: torch.Tensor,
    suffix_lse: torch.Tensor,
    scale: torch.Tensor | None,
    return_lse: bool,
) -> list[torch.Tensor]:
    weight = torch.sigmoid(prefix_lse - suffix_lse).T[..., None]
    merged = prefix * weight + suffix * (1 - weight)
    if scale is not None:
        return [(merged / scale).clamp(-448, 448).to(_FLOAT8)]
    lses = [torch.logaddexp(prefix_lse, suffix_lse)] if return_lse else []
    return [merged.to(prefix.dtype), *lses]


def _ours(
    prefix: torch.Tensor,
    prefix_lse: torch.Tensor,
    suffix: torch.Tensor,
    suffix_lse: torch.Tensor,
    scale: torch.Tensor | None,
    return_lse: bool,
) -> Call:
    sides = prefix, prefix_lse, suffix, suffix_lse
    return functools.partial(
        ops.merge_attn_states, *sides, output_scale=scale, return_lse=return_lse
    )


def _vllm(
    prefix: torch.Tensor,
    prefix_lse: torch.Tensor,
    suffix: torch.Tensor,
    suffix_lse: torch.Tensor,
    scale: torch.Tensor | None,
    return_lse: bool,
) -> Call:
    merge = vllm().merge_attn_states

    def call() -> tuple[torch.Tensor, torch.Tensor | None]:
        output = torch.empty_like(prefix, dtype=None if scale is None else _FLOAT8)
        lse = torch.empty_like(prefix_lse) if return_lse else None
        merge(output, prefix, prefix_lse, suffix, suffix_lse, lse, output_scale=scale)
        return output, lse

    return call


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": _vllm,
}
