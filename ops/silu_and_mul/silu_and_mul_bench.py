import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Random, allocating, into, row_cases


def cases(device: str) -> list[Case]:
    widths = [14336, 128, 1024, 4096, 16384] if device == "cuda" else [4096]
    return row_cases(device, lambda rows, d: [Random(rows, 2 * d)], widths, " out")


def reference(input: torch.Tensor) -> torch.Tensor:
    gate, up = input.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up


def _liger(input: torch.Tensor) -> Call:
    from liger_kernel.ops.swiglu import swiglu_fused_gate_up_forward

    return lambda: swiglu_fused_gate_up_forward(input)[1]


def _flashinfer(input: torch.Tensor) -> Call:
    from flashinfer.activation import silu_and_mul

    return into(silu_and_mul)(input)


CONTENDERS: dict[str, Contender] = {
    "infiniops": into(ops.silu_and_mul),
    "torch": allocating(reference),
    "liger": _liger,
    "flashinfer": _flashinfer,
}
