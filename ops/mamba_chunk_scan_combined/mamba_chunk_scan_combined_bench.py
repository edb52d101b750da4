"""One prompt of Mamba-2, from a state in float32."""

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
from infini.ops.bench.models import NEMOTRON_H, Recurrence

FAMILY = Family.RECURRENT
COMPILES = False
SLACK = 2  # Tensor cores round what passes from one product to the next.
_VLLM_CHUNK = 128  # As Nemotron-H's configuration has it.


def _arguments(model: Recurrence, tokens: int) -> list[object]:
    return [
        recurrent.pool(0, *model.state),
        *recurrent.mamba_operands(model, tokens),
    ]


def cases(device: str) -> list[Case]:
    return recurrent.prefills(device, NEMOTRON_H, _arguments)


def reference(
    states: torch.Tensor,
    x: torch.Tensor,
    dt: torch.Tensor,
    a: torch.Tensor,
    b: torch.Tensor,
    c: torch.Tensor,
    d: torch.Tensor,
) -> torch.Tensor:
    """Takes a chunk at a time, so that the work is GEMMs."""
    dt = torch.nn.functional.softplus(dt.float())
    b, c = (recurrent.per_head(keys, len(a)) for keys in (b, c))
    state, results = states[0].mT, []
    for updates, logs, k, q in zip(
        *recurrent.in_chunks(dt[..., None] * x, a * dt, b, c), strict=True
    ):
        sums = logs.cumsum(-1)
        decays, from_start = recurrent.decays_within(sums), sums.exp()[..., None]
        results.append(from_start * (q @ state) + q @ k.mT * decays @ updates)
        state = state * from_start[:, -1:] + k.mT @ (decays[:, -1, :, None] * updates)
    return (torch.cat(results, 1).transpose(0, 1) + d[:, None].float() * x).to(x.dtype)


def _ours(states: torch.Tensor, *inputs: torch.Tensor) -> Call:
    x, dt, a, b, c, d = inputs
    starts = recurrent.starts(x, len(x), len(x))
    return lambda: ops.mamba_chunk_scan_combined(
        x,
        dt,
        a,
        b,
        c,
        d,
        initial_states=states,
        cu_seqlens=starts,
        dt_softplus=True,
        return_final_states=True,
    )[0]


def _vllm(states: torch.Tensor, *inputs: torch.Tensor) -> Call:
    scan = vllm("model_executor.layers.mamba.ops.ssd_combined")
    x, dt, a, b, c, d = inputs
    chunks = recurrent.starts(x, len(x), _VLLM_CHUNK)
    options = {
        "chunk_size": _VLLM_CHUNK,
        "cu_seqlens": recurrent.starts(x, len(x), len(x)),
        "cu_chunk_seqlens": chunks,
        "last_chunk_indices": chunks.new_tensor([len(chunks) - 2]),
        "seq_idx": torch.zeros_like(chunks[1:]),
        "D": d,
        "initial_states": states,
        "dt_softplus": True,
        "state_dtype": states.dtype,
    }

    def call() -> torch.Tensor:
        out = torch.empty_like(x)
        scan.mamba_chunk_scan_combined_varlen(x, dt, a, b, c, out=out, **options)
        return out

    return call


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm_triton": _vllm,
}
