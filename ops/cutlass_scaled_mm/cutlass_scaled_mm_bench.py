import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Random, allocating, gemms, vllm
from infini.ops.bench.case import Maker
from infini.ops.bench.models import LLAMA3_1B, LLAMA3_8B, PREFILL

COMPILES = False
SLACK = 2
_OUT = torch.bfloat16
_FORMATS = {"int8": torch.int8, "float8": torch.float8_e4m3fn}


def _arguments(format: torch.dtype, m: int, k: int, n: int) -> list[Maker]:
    def quantized(rows: int, device: str) -> torch.Tensor:
        return Random(rows, k, std=30)(device, _OUT).clamp(-127, 127).to(format)

    return [
        lambda device, _: quantized(m, device),
        lambda device, _: quantized(n, device).T,
        lambda device, _: (1 + torch.rand(m, 1, device=device)) / 200,
        lambda device, _: (1 + torch.rand(1, n, device=device)) / 200,
    ]


def cases(device: str) -> list[Case]:
    layers = {(LLAMA3_8B, "gate_up"): [1, 512], (LLAMA3_8B, "down"): [32, PREFILL]}
    if device == "cpu":
        layers = {(LLAMA3_1B, "qkv"): [1, 32]}
    return [
        case
        for name, format in _FORMATS.items()
        for case in gemms.cases(layers, functools.partial(_arguments, format), name)
    ]


def reference(
    a: torch.Tensor, b: torch.Tensor, scale_a: torch.Tensor, scale_b: torch.Tensor
) -> torch.Tensor:
    return a.float() @ b.float() * scale_a * scale_b


def _torch(
    a: torch.Tensor, b: torch.Tensor, scale_a: torch.Tensor, scale_b: torch.Tensor
) -> Call:
    if a.dtype != torch.int8:
        return lambda: torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=_OUT)
    if a.is_cuda and len(a) <= 16:
        raise NotImplementedError("its int8 GEMM takes over 16 rows")
    return lambda: (torch._int_mm(a, b) * scale_a * scale_b).to(_OUT)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(functools.partial(ops.cutlass_scaled_mm, out_dtype=_OUT)),
    "torch": _torch,
    "vllm": lambda *inputs: functools.partial(vllm().cutlass_scaled_mm, *inputs, _OUT),
}
