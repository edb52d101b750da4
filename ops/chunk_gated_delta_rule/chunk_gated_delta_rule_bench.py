"""One prompt, from a state in float32, with the norm of queries and keys."""

import dataclasses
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
    allocating,
    recurrent,
    vllm,
)
from infini.ops.bench.models import QWEN3_NEXT, Recurrence

FAMILY = Family.RECURRENT
COMPILES = False
SLACK = 2  # Tensor cores round what passes from one product to the next.


def _arguments(model: Recurrence, tokens: int) -> list[object]:
    return [
        *recurrent.delta_operands(model, tokens),
        recurrent.pool(0, *model.state),
    ]


def cases(device: str) -> list[Case]:
    # Of a long prompt's rows, vLLM's worst is off by 7 epsilons.
    return [
        dataclasses.replace(case, peer_slack=4)
        for case in recurrent.prefills(device, QWEN3_NEXT, _arguments)
    ]


def reference(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    g: torch.Tensor,
    beta: torch.Tensor,
    states: torch.Tensor,
) -> torch.Tensor:
    """Solves for all of a chunk's updates at once, so that the work is GEMMs."""
    dtype, state = v.dtype, states[0].mT
    q, k = (
        recurrent.per_head(recurrent.unit(x[0].float()), v.shape[2]) for x in (q, k)
    )
    q, k, v, g, beta = recurrent.in_chunks(
        q * k.shape[-1] ** -0.5, k, v[0], g[0], beta[0, ..., None]
    )
    logs = g.cumsum(-1)
    decays, from_start = recurrent.decays_within(logs), logs.exp()[..., None]
    solved = torch.linalg.solve_triangular(
        beta * k @ k.mT * decays,
        beta * torch.cat([v, k * from_start], -1),
        upper=False,
        unitriangular=True,
    )
    fresh, recalls = solved.split([v.shape[-1], k.shape[-1]], -1)
    scores, to_end = q @ k.mT * decays, (k * decays[..., -1, :, None]).mT
    results = []
    for i in range(len(q)):
        updates = fresh[i] - recalls[i] @ state
        results.append(q[i] * from_start[i] @ state + scores[i] @ updates)
        state = state * from_start[i, :, -1:] + to_end[i] @ updates
    return torch.cat(results, 1).transpose(0, 1)[None].to(dtype)


def _with(function: Callable[..., Any], *inputs: torch.Tensor) -> Call:
    tokens = inputs[0].shape[1]
    options = {
        "initial_state": inputs[5],
        "cu_seqlens": recurrent.starts(inputs[0], tokens, tokens),
        "output_final_state": True,
        "use_qk_l2norm_in_kernel": True,
    }
    return lambda: function(*inputs[:5], **options)[0]


def _vllm(*inputs: torch.Tensor) -> Call:
    rule = vllm("third_party.flash_linear_attention.ops").chunk_gated_delta_rule
    # It lists the chunks on the host, once for all layers.
    index, tokens = (
        vllm("third_party.flash_linear_attention.ops.index"),
        inputs[0].shape[1],
    )
    starts = recurrent.starts(inputs[0], tokens, tokens)
    chunks = {
        "chunk_indices": index.prepare_chunk_indices(starts, recurrent.CHUNK),
        "chunk_offsets": index.prepare_chunk_offsets(starts, recurrent.CHUNK),
    }
    return _with(functools.partial(rule, **chunks), *inputs)


CONTENDERS: dict[str, Contender] = {
    "infiniops": functools.partial(_with, ops.chunk_gated_delta_rule),
    "torch": allocating(reference),
    "vllm_triton": _vllm,
}
