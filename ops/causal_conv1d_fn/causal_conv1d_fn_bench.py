"""One prompt with adjacent channels, as a projection leaves them."""

import types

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


def _arguments(model: Recurrence, tokens: int) -> list[object]:
    channels, width = model.channels, model.conv_width
    return [
        Random(channels, tokens, transposed=True),
        Random(channels, width),
        Random(2, channels, width - 1, transposed=True),
        recurrent.slots(1),
    ]


def cases(device: str) -> list[Case]:
    return recurrent.prefills(device, QWEN3_NEXT, _arguments)


def reference(
    x: torch.Tensor, weight: torch.Tensor, states: torch.Tensor, slots: torch.Tensor
) -> torch.Tensor:
    inputs = torch.cat([states[slots], x[None]], 2)
    states[slots] = inputs[..., -states.shape[2] :]
    sums = torch.nn.functional.conv1d(inputs, weight[:, None], groups=len(x))
    return torch.nn.functional.silu(sums[0])


def _ours(
    x: torch.Tensor, weight: torch.Tensor, states: torch.Tensor, slots: torch.Tensor
) -> Call:
    starts, goes_on = recurrent.starts(x, x.shape[1], x.shape[1]), slots > 0
    return lambda: ops.causal_conv1d_fn(
        x, weight, None, states, starts, slots, goes_on, out=torch.empty_like(x)
    )


def _vllm(
    x: torch.Tensor, weight: torch.Tensor, states: torch.Tensor, slots: torch.Tensor
) -> Call:
    convolve = vllm("model_executor.layers.mamba.ops.causal_conv1d").causal_conv1d_fn
    starts, goes_on = recurrent.starts(x, x.shape[1], x.shape[1]), slots > 0
    # It plans its blocks on the host, once for all layers.
    counts, sequences, offsets = vllm(
        "v1.attention.backends.utils"
    ).compute_causal_conv1d_metadata(starts.cpu(), device=x.device)
    plan = types.SimpleNamespace(
        nums_dict=counts, batch_ptr=sequences, token_chunk_offset_ptr=offsets
    )
    return lambda: convolve(
        x, weight, None, states, starts, slots, goes_on, metadata=plan
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm_triton": _vllm,
}
