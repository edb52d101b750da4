import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Random, allocating, into, row_cases

_EPS = 1e-5


def cases(device: str) -> list[Case]:
    return row_cases(
        device,
        lambda rows, d: [Random(rows, d), Random(d), Random(d)],
        [4096, 768, 8192],
    )


def reference(
    input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    return torch.nn.functional.layer_norm(input, weight.shape, weight, bias, _EPS)


def _liger(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> Call:
    from liger_kernel.ops.layer_norm import layer_norm_forward

    return lambda: layer_norm_forward(input, weight, bias, _EPS)[0]


def _flashinfer(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> Call:
    from flashinfer.norm import layernorm

    return allocating(layernorm)(input, weight.float(), bias.float(), _EPS)


CONTENDERS: dict[str, Contender] = {
    "infiniops": into(ops.layer_norm),
    "torch": allocating(reference),
    "liger": _liger,
    "flashinfer": _flashinfer,
}
