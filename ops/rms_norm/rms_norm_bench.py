import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Measure

_EPS = 1e-6


def cases(device: str) -> list[Case]:
    widths = [128, 512, 1024, 2048, 4096, 5120, 8192, 16384]
    large = [(512, 4096)] if device == "cpu" else [(2**27 // d, d) for d in widths]
    return [
        Case("1 x 4096", [[1, 4096], [4096]], Measure.LATENCY),
        *(Case(f"{rows} x {d}", [[rows, d], [d]]) for rows, d in large),
    ]


def reference(input: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    x = input.float()
    return (x * torch.rsqrt(x.square().mean(-1, keepdim=True) + _EPS) * weight).to(
        input.dtype
    )


def _infiniops(input: torch.Tensor, weight: torch.Tensor) -> Call:
    out = torch.empty_like(input)
    return lambda: ops.rms_norm(input, weight, _EPS, out)


def _torch(input: torch.Tensor, weight: torch.Tensor) -> Call:
    return lambda: torch.nn.functional.rms_norm(input, weight.shape, weight, _EPS)


def _liger(input: torch.Tensor, weight: torch.Tensor) -> Call:
    from liger_kernel.ops.rms_norm import rms_norm_forward

    return lambda: rms_norm_forward(input, weight, _EPS, 0.0, "llama", None)[0]


def _flashinfer(input: torch.Tensor, weight: torch.Tensor) -> Call:
    from flashinfer.norm import rmsnorm

    out = torch.empty_like(input)
    return lambda: rmsnorm(input, weight, _EPS, out)


CONTENDERS: dict[str, Contender] = {
    "infiniops": _infiniops,
    "torch": _torch,
    "liger": _liger,
    "flashinfer": _flashinfer,
}
