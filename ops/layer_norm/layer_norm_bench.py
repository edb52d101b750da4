import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    allocating,
    row_cases,
)
from infini.ops.bench.models import VIT_B, WHISPER

FAMILY = Family.NORM
_EPS = 1e-5


def cases(device: str) -> list[Case]:
    return row_cases(
        device,
        lambda rows, d: [Random(rows, d), Random(d), Random(d)],
        {WHISPER: [8 * WHISPER.encoder_tokens], VIT_B: [VIT_B.encoder_tokens]},
    )


def reference(
    input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    return torch.nn.functional.layer_norm(input, weight.shape, weight, bias, _EPS)


def _liger(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> Call:
    from liger_kernel.ops.layer_norm import layer_norm_forward

    return lambda: layer_norm_forward(input, weight, bias, _EPS)[0]


def _flashinfer(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> Call:
    if input.dtype != torch.bfloat16:
        raise NotImplementedError("it takes bfloat16 alone")
    from flashinfer.norm import layernorm

    return allocating(layernorm)(input, weight.float(), bias.float(), _EPS)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.layer_norm),
    "torch": allocating(reference),
    "liger": _liger,
    "flashinfer": _flashinfer,
}
