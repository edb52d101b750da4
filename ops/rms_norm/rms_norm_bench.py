import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Random, into, row_cases

_EPS = 1e-6


def cases(device: str) -> list[Case]:
    widths = [4096, 128, 512, 1024, 2048, 5120, 8192, 16384]
    return row_cases(device, lambda rows, d: [Random(rows, d), Random(d)], widths)


def reference(input: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    x = input.float()
    return (x * torch.rsqrt(x.square().mean(-1, keepdim=True) + _EPS) * weight).to(
        input.dtype
    )


def _torch(input: torch.Tensor, weight: torch.Tensor) -> Call:
    return lambda: torch.nn.functional.rms_norm(input, weight.shape, weight, _EPS)


def _liger(input: torch.Tensor, weight: torch.Tensor) -> Call:
    from liger_kernel.ops.rms_norm import rms_norm_forward

    return lambda: rms_norm_forward(input, weight, _EPS, 0.0, "llama", None)[0]


def _flashinfer(input: torch.Tensor, weight: torch.Tensor) -> Call:
    from flashinfer.norm import rmsnorm

    return into(rmsnorm)(input, weight, _EPS)


CONTENDERS: dict[str, Contender] = {
    "infiniops": into(ops.rms_norm),
    "torch": _torch,
    "liger": _liger,
    "flashinfer": _flashinfer,
}
