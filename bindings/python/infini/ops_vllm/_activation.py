"""Gated activations."""

from typing import Any

import torch
from vllm.model_executor.layers import activation

from infini import ops
from infini.ops_vllm import _layers


def _silu(layer: Any, x: torch.Tensor) -> torch.Tensor:
    return ops.silu_and_mul(x)


def _gelu(layer: Any, x: torch.Tensor) -> torch.Tensor:
    return ops.gelu_and_mul(x, layer.approximate)


def _swigluoai(layer: Any, x: torch.Tensor) -> torch.Tensor:
    return ops.swigluoai_and_mul(x, layer.alpha, layer.limit)


def register() -> None:
    for theirs, forward in [
        (activation.SiluAndMul, _silu),
        (activation.GeluAndMul, _gelu),
        (activation.SwigluOAIAndMul, _swigluoai),
    ]:
        _layers.substitute_forward("activation", theirs, forward)
