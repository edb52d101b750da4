"""A token for each sequence, with states in float32, and the norm of queries and keys."""

import functools
import math
from typing import Any

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    allocating,
    recurrent,
    vllm,
)
from infini.ops.bench.models import QWEN3_NEXT, Recurrence

FAMILY = Family.RECURRENT
IN_PLACE = True


def _arguments(model: Recurrence, sequences: int) -> list[object]:
    return [
        *recurrent.delta_operands(model, sequences),
        recurrent.pool(sequences, *model.state),
        recurrent.slots(sequences),
    ]


def cases(device: str) -> list[Case]:
    return recurrent.decodes(device, QWEN3_NEXT, _arguments)


def bytes_moved(*inputs: torch.Tensor) -> int:
    return 2 * inputs[5][1:].nbytes


def reference(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    g: torch.Tensor,
    beta: torch.Tensor,
    states: torch.Tensor,
    slots: torch.Tensor,
) -> torch.Tensor:
    q, k = (
        recurrent.per_head(recurrent.unit(x[0].float()), v.shape[2])[..., None]
        for x in (q, k)
    )
    state = states[slots].mul_(g[0, ..., None, None].exp())
    updates = beta[0, ..., None, None] * (v[0, ..., None] - state @ k)
    states[slots] = state.addcmul_(updates, k.mT)
    return (state @ q / math.sqrt(q.shape[2])).view_as(v).to(v.dtype)


def _options(states: torch.Tensor, slots: torch.Tensor) -> dict[str, Any]:
    return {
        "initial_state": states,
        "cu_seqlens": recurrent.starts(slots, len(slots), 1),
        "ssm_state_indices": slots,
        "use_qk_l2norm_in_kernel": True,
    }


def _ours(*inputs: Any) -> Call:
    return functools.partial(
        ops.fused_recurrent_gated_delta_rule, *inputs[:5], **_options(*inputs[5:])
    )


def _vllm(*inputs: torch.Tensor) -> Call:
    rule = vllm(
        "third_party.flash_linear_attention.ops"
    ).fused_recurrent_gated_delta_rule
    options = _options(*inputs[5:])
    return lambda: rule(*inputs[:5], **options)[0]


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm_triton": _vllm,
}
