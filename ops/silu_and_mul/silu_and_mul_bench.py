import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Measure


def cases(device: str) -> list[Case]:
    widths = [128, 1024, 4096, 14336, 16384]
    large = [(512, 4096)] if device == "cpu" else [(2**27 // d, d) for d in widths]
    return [
        Case("1 x 14336 out", [[1, 2 * 14336]], Measure.LATENCY),
        *(Case(f"{rows} x {d} out", [[rows, 2 * d]]) for rows, d in large),
    ]


def reference(input: torch.Tensor) -> torch.Tensor:
    gate, up = input.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up


def _infiniops(input: torch.Tensor) -> Call:
    out = ops.silu_and_mul(input).zero_()
    return lambda: ops.silu_and_mul(input, out)


def _torch(input: torch.Tensor) -> Call:
    return lambda: reference(input)


def _liger(input: torch.Tensor) -> Call:
    from liger_kernel.ops.swiglu import swiglu_fused_gate_up_forward

    return lambda: swiglu_fused_gate_up_forward(input)[1]


def _flashinfer(input: torch.Tensor) -> Call:
    from flashinfer.activation import silu_and_mul

    out = silu_and_mul(input)
    return lambda: silu_and_mul(input, out)


CONTENDERS: dict[str, Contender] = {
    "infiniops": _infiniops,
    "torch": _torch,
    "liger": _liger,
    "flashinfer": _flashinfer,
}
