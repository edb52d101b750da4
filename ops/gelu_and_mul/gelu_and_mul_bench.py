import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Random, allocating, into, row_cases


def cases(device: str) -> list[Case]:
    widths = [14336 if device == "cuda" else 4096]
    return [
        *row_cases(
            device, lambda rows, d: [Random(rows, 2 * d), "none"], widths, " out"
        ),
        *row_cases(
            device, lambda rows, d: [Random(rows, 2 * d), "tanh"], widths, " out, tanh"
        ),
    ]


def reference(input: torch.Tensor, approximate: str) -> torch.Tensor:
    gate, up = input.chunk(2, dim=-1)
    return torch.nn.functional.gelu(gate, approximate=approximate) * up


def _flashinfer(input: torch.Tensor, approximate: str) -> Call:
    from flashinfer.activation import gelu_and_mul, gelu_tanh_and_mul

    return into(gelu_tanh_and_mul if approximate == "tanh" else gelu_and_mul)(input)


CONTENDERS: dict[str, Contender] = {
    "infiniops": into(ops.gelu_and_mul),
    "torch": allocating(reference),
    "flashinfer": _flashinfer,
}
