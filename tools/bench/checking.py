"""Whether a contender's result is right."""

from typing import Any

import torch

_FLOAT32_TOLERANCE = 1e-5  # TF32 is off by thirty times as much.


def tensors(value: Any) -> list[torch.Tensor]:
    if isinstance(value, tuple | list):
        return [tensor for member in value for tensor in tensors(member)]
    return [value] if isinstance(value, torch.Tensor) else []


def _error(result: torch.Tensor, expected: torch.Tensor) -> float:
    """Returns the worst row's relative error. A small row counts as a typical one."""
    expected = expected.float()
    norms = torch.linalg.vector_norm(expected, dim=-1)
    errors = torch.linalg.vector_norm(result.float() - expected, dim=-1)
    subnormal = torch.finfo(result.dtype).tiny * result.shape[-1] ** 0.5
    floor = norms.mean().clamp(min=subnormal)
    return float((errors / norms.maximum(floor)).max())


def check_close(results: Any, expectations: Any, slack: float) -> None:
    """Raises unless each row is within `slack` epsilons of the coarser dtype."""
    for result, expected in zip(tensors(results), tensors(expectations), strict=True):
        if result.shape != expected.shape:
            raise ValueError(f"wrong result: {result.shape}, not {expected.shape}")
        if not expected.is_floating_point():
            if not torch.equal(result, expected):
                raise ValueError("wrong result: integers differ")
            continue
        epsilons = (torch.finfo(tensor.dtype).eps for tensor in (result, expected))
        error = _error(result, expected)
        if not error <= slack * max(_FLOAT32_TOLERANCE, *epsilons):
            raise ValueError(f"wrong result: a row's relative error is {error:.2g}")
