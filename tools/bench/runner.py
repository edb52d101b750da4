"""Checks each contender's result, then times those that are right."""

import functools
import importlib
import pkgutil
from collections.abc import Collection
from pathlib import Path
from types import ModuleType

import torch

from . import timing
from .case import OURS, Call, Case, Contender, Measure, Result

PEERS = ("torch", "compile", "liger", "flashinfer")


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


def _eligible_peers(case: Case, device: str, dtype: str) -> list[str]:
    if case.measure == Measure.CALL:  # The others spend far longer on the host.
        return ["torch"]
    if device == "cpu":
        return ["torch", "compile"]
    return [name for name in PEERS if (name, dtype) != ("flashinfer", "float32")]


def _compiled(module: ModuleType, *inputs: torch.Tensor) -> Call:
    torch.compiler.reset()  # It stops compiling a function that has seen many shapes.
    return functools.partial(torch.compile(module.reference, dynamic=False), *inputs)


def _check(name: str, result: torch.Tensor, expected: torch.Tensor) -> None:
    # Peers may round between their steps, or use approximate instructions.
    tolerance = torch.finfo(result.dtype).eps * (1 if result.itemsize == 2 else 16)
    tolerance *= 1 if name == OURS else 4
    if result.shape != expected.shape or not torch.allclose(
        result.float(), expected, rtol=tolerance, atol=tolerance
    ):
        raise ValueError(f"{name} gave a wrong result")


def run(
    op: str,
    module: ModuleType,
    case: Case,
    device: str,
    dtype: str,
    peers: Collection[str],
) -> Result:
    inputs = case.inputs(device, getattr(torch, dtype))
    expected = module.reference(*(tensor.float() for tensor in inputs))
    contenders: dict[str, Contender] = {
        **module.CONTENDERS,
        "compile": functools.partial(_compiled, module),
    }

    calls = {OURS: contenders[OURS](*inputs)}
    _check(OURS, calls[OURS](), expected)
    left_out = {}
    for name in _eligible_peers(case, device, dtype):
        if name not in peers or name not in contenders:
            continue
        try:
            call = contenders[name](*inputs)
            _check(name, call(), expected)
            calls[name] = call
        except Exception as error:  # A peer that is missing or fails is reported.
            left_out[name] = f"{type(error).__name__}: {error}".splitlines()[0]

    moved = sum(tensor.nbytes for tensor in inputs) + calls[OURS]().nbytes
    del expected
    seconds = timing.median_seconds(calls, device, case.measure)
    microseconds = {name: time * 1e6 for name, time in seconds.items()}
    return Result(
        op, case.label, dtype, case.measure.value, moved, microseconds, left_out
    )
