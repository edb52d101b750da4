"""A token for each sequence, with states whose channels are adjacent."""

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
    recurrent,
    vllm,
)
from infini.ops.bench.models import QWEN3_NEXT, Recurrence

FAMILY = Family.RECURRENT
IN_PLACE = True


def _arguments(model: Recurrence, sequences: int) -> list[object]:
    channels, width = model.channels, model.conv_width
    return [
        Random(sequences, channels),
        Random(sequences + 1, channels, width - 1, transposed=True),
        Random(channels, width),
        recurrent.slots(sequences),
    ]


def cases(device: str) -> list[Case]:
    return recurrent.decodes(device, QWEN3_NEXT, _arguments)


def bytes_moved(
    x: torch.Tensor, states: torch.Tensor, weight: torch.Tensor, _: object
) -> int:
    return 2 * (x.nbytes + states[1:].nbytes) + weight.nbytes


def reference(
    x: torch.Tensor, states: torch.Tensor, weight: torch.Tensor, slots: torch.Tensor
) -> torch.Tensor:
    inputs = torch.cat([states.mT[slots], x[:, None]], 1)
    states.mT[slots] = inputs[:, 1:]
    return torch.nn.functional.silu((inputs.float() * weight.T).sum(1)).to(x.dtype)


def _ours(
    x: torch.Tensor, states: torch.Tensor, weight: torch.Tensor, slots: torch.Tensor
) -> Call:
    return functools.partial(
        ops.causal_conv1d_update, x, states, weight, None, slots, activation="silu"
    )


def _vllm(
    x: torch.Tensor, states: torch.Tensor, weight: torch.Tensor, slots: torch.Tensor
) -> Call:
    update = vllm("model_executor.layers.mamba.ops.causal_conv1d").causal_conv1d_update
    return functools.partial(update, x, states, weight, None, "silu", slots)


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm_triton": _vllm,
}
