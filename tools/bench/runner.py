"""Checks each contender's result, then times those that are right."""

import functools
import importlib
import pkgutil
from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from . import timing
from .case import OURS, Call, Case, Contender, Measure, Result

PEERS = ("torch", "compile", "cudnn", "liger", "flashinfer", "triton", "unquantized")


def operators() -> dict[str, ModuleType]:
    """Returns each operator's module of cases, by the operator's name."""
    names = [
        module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    ]
    return {
        name.removesuffix("_bench"): importlib.import_module(f".{name}", __package__)
        for name in names
        if name.endswith("_bench")
    }


def _eligible_peers(case: Case, device: str) -> tuple[str, ...]:
    if case.measure == Measure.CALL:  # The others spend far longer on the host.
        return ("torch", "triton")
    return ("torch", "compile", "unquantized") if device == "cpu" else PEERS


def _compiled(module: ModuleType, *inputs: Any) -> Call:
    torch.compiler.reset()  # It stops compiling a function that has seen many shapes.
    return functools.partial(torch.compile(module.reference, dynamic=False), *inputs)


def _tensors(value: Any) -> list[torch.Tensor]:
    if isinstance(value, tuple | list):
        return [tensor for member in value for tensor in _tensors(member)]
    return [value] if isinstance(value, torch.Tensor) else []


def _copies(inputs: list[Any], widened: torch.dtype | None = None) -> list[Any]:
    def copy(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(
            torch.float32 if tensor.dtype == widened else tensor.dtype, copy=True
        )

    return [
        copy(value) if isinstance(value, torch.Tensor) else value for value in inputs
    ]


def _is_close(
    name: str, slack: float, result: torch.Tensor, expected: torch.Tensor
) -> bool:
    if not expected.is_floating_point():
        return torch.equal(result, expected)
    # Peers may round between their steps, or use approximate instructions.
    coarser = max(torch.finfo(tensor.dtype).eps for tensor in (result, expected))
    tolerance = coarser * (1 if coarser > 1e-6 else 16) * (1 if name == OURS else 4)
    result, expected = result.float(), expected.float()
    floor = slack * tolerance * expected.abs().max().item() / 4
    return result.shape == expected.shape and torch.allclose(
        result, expected, rtol=tolerance, atol=floor
    )


def run(
    op: str,
    module: ModuleType,
    case: Case,
    device: str,
    dtype: str,
    peers: Collection[str],
) -> Result:
    inputs = case.inputs(device, getattr(torch, dtype))
    expected = _tensors(module.reference(*_copies(inputs, getattr(torch, dtype))))
    contenders: dict[str, Contender] = dict(module.CONTENDERS)
    if getattr(module, "COMPILES", True):
        contenders["compile"] = functools.partial(_compiled, module)

    def checked(name: str) -> Call:
        call = contenders[name](
            *(_copies(inputs) if getattr(module, "IN_PLACE", False) else inputs)
        )
        if hasattr(module, "is_right"):
            right = module.is_right(call(), *inputs)
        else:
            right = all(
                _is_close(name, getattr(module, "SLACK", 1), *pair)
                for pair in zip(_tensors(call()), expected, strict=True)
            )
        if not right:
            raise ValueError(f"{name} gave a wrong result")
        return call

    ours = checked(OURS)
    timers = {OURS: timing.make_timer(ours, device, case.measure)}
    left_out = {}
    for name in _eligible_peers(case, device):
        if name in peers and name in contenders:
            try:
                timers[name] = timing.make_timer(checked(name), device, case.measure)
            except Exception as error:  # A peer that is missing or fails is reported.
                left_out[name] = f"{type(error).__name__}: {error}".splitlines()[0]

    if hasattr(module, "bytes_moved"):
        moved = module.bytes_moved(*inputs)
    else:
        moved = sum(tensor.nbytes for tensor in _tensors([inputs, ours()]))
    expected.clear()
    microseconds = {name: time * 1e6 for name, time in timing.medians(timers).items()}
    return Result(
        op,
        case.label,
        dtype,
        case.measure.value,
        moved,
        microseconds,
        left_out,
        case.flops,
    )
