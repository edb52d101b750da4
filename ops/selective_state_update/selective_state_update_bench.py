"""A token of Mamba-2 for each sequence, with states in float32."""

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
IN_PLACE = True


def _arguments(model: Recurrence, sequences: int) -> list[object]:
    return [
        recurrent.slots(sequences),
        recurrent.pool(sequences, *model.state),
        *recurrent.mamba_operands(model, sequences),
    ]


def cases(device: str) -> list[Case]:
    return recurrent.decodes(device, NEMOTRON_H, _arguments)


def bytes_moved(_: object, states: torch.Tensor, *others: object) -> int:
    return 2 * states[1:].nbytes


def reference(
    slots: torch.Tensor,
    states: torch.Tensor,
    x: torch.Tensor,
    dt: torch.Tensor,
    a: torch.Tensor,
    b: torch.Tensor,
    c: torch.Tensor,
    d: torch.Tensor,
) -> torch.Tensor:
    dt = torch.nn.functional.softplus(dt.float())[..., None]
    b, c = (recurrent.per_head(keys, len(a)) for keys in (b, c))
    state = states[slots].mul_((a[:, None] * dt).exp()[..., None])
    states[slots] = state.addcmul_((dt * x)[..., None], b[:, :, None])
    return ((state @ c[..., None])[..., 0] + d[:, None].float() * x).to(x.dtype)


def _ours(slots: torch.Tensor, *inputs: torch.Tensor) -> Call:
    state, x, dt, a, b, c, d = inputs
    return lambda: ops.selective_state_update(
        state, x, dt, a, b, c, d, state_batch_indices=slots, dt_softplus=True
    )


def _vllm(
    slots: torch.Tensor,
    states: torch.Tensor,
    x: torch.Tensor,
    dt: torch.Tensor,
    a: torch.Tensor,
    b: torch.Tensor,
    c: torch.Tensor,
    d: torch.Tensor,
) -> Call:
    update = vllm("model_executor.layers.mamba.ops.mamba_ssm").selective_state_update
    d, bias = (t[:, None].expand_as(x[0]) for t in (d, torch.zeros_like(d)))
    inputs = x, dt[..., None].expand_as(x), a[:, None, None].expand_as(states[0]), b, c

    def call() -> torch.Tensor:
        out = torch.empty_like(x)
        update(states, *inputs, d, bias, None, True, slots, out=out)
        return out

    return call


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm_triton": _vllm,
}
