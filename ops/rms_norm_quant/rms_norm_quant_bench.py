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
    row_cases,
    vllm,
)
from infini.ops.bench.case import Batches, Maker
from infini.ops.bench.fused_quantization import (
    FLOAT8,
    Quantized,
    dequantizes_to,
    quantized,
    static_scale,
)
from infini.ops.bench.models import DEEPSEEK_V3, LLAMA3_8B, PREFILL

FAMILY = Family.QUANTIZATION
IN_PLACE = True
_EPS = 1e-6


def cases(device: str) -> list[Case]:
    def of(
        batches: Batches,
        note: str,
        has_residual: bool = False,
        scale: Maker | None = None,
        group_size: int | None = None,
    ) -> list[Case]:
        def arguments(rows: int, d: int) -> list[object]:
            residual = Random(rows, d) if has_residual else None
            return [Random(rows, d), Random(d), residual, scale, group_size]

        return row_cases(device, arguments, batches, note=note)

    llama = {LLAMA3_8B: [1, PREFILL]}
    return [
        *of(llama, ""),
        *of(llama, ", residual", has_residual=True),
        *of(llama, ", static", scale=static_scale),
        *of(llama, ", residual, static", has_residual=True, scale=static_scale),
        *of({DEEPSEEK_V3: [1, 45, PREFILL]}, ", in groups", group_size=128),
    ]


def bytes_moved(
    input: torch.Tensor, weight: torch.Tensor, residual: torch.Tensor | None, *_: object
) -> int:
    return input.numel() + input.nbytes * (1 if residual is None else 3)


def _norm(input: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(input, weight.shape, weight, _EPS)


def reference(
    input: torch.Tensor,
    weight: torch.Tensor,
    residual: torch.Tensor | None,
    scale: torch.Tensor | None,
    group_size: int | None,
) -> Quantized:
    total = input if residual is None else residual.add_(input)
    return quantized(_norm(total, weight), scale, group_size)


def is_right(
    results: Quantized,
    input: torch.Tensor,
    weight: torch.Tensor,
    residual: torch.Tensor | None,
    scale: torch.Tensor | None,
    group_size: int | None,
) -> bool:
    total = input if residual is None else input + residual
    return dequantizes_to(results, _norm(total.float(), weight.float()), scale)


def _ours(
    input: torch.Tensor,
    weight: torch.Tensor,
    residual: torch.Tensor | None,
    scale: torch.Tensor | None,
    group_size: int | None,
) -> Call:
    tensors = input, weight, residual, scale
    return functools.partial(
        ops.rms_norm_quant, *tensors, epsilon=_EPS, group_size=group_size
    )


def _vllm(
    input: torch.Tensor,
    weight: torch.Tensor,
    residual: torch.Tensor | None,
    scale: torch.Tensor | None,
    group_size: int | None,
) -> Call:
    kernels, shared = vllm(), (input, weight, _EPS, FLOAT8)
    if group_size is not None:
        by_block = kernels.rms_norm_per_block_quant
        return functools.partial(by_block, *shared, [1, group_size], residual=residual)
    if scale is None:
        by_token = kernels.rms_norm_dynamic_per_token_quant
        return functools.partial(by_token, *shared, residual=residual)

    def call() -> Quantized:
        out = torch.empty_like(input, dtype=FLOAT8)
        if residual is None:
            torch.ops._C.rms_norm_static_fp8_quant(out, input, weight, scale, _EPS)
        else:
            torch.ops._C.fused_add_rms_norm_static_fp8_quant(
                out, input, residual, weight, scale, _EPS
            )
        return out, scale

    return call


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": _vllm,
}
