"""RMS norms. As operators of vLLM's IR, they stay open to its fusion passes."""

from typing import Any

import torch
from vllm import ir
from vllm.model_executor.layers import layernorm

from infini import ops
from infini.ops_vllm import _layers, _parts
from infini.ops_vllm._platform import PROVIDER

Tensor = torch.Tensor

# vLLM lowers its IR by tracing with fake tensors, which our functions would refuse.
_OPERATORS = torch.ops.infini


def _rms_norm(
    x: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None
) -> Tensor:
    y: Tensor = _OPERATORS.rms_norm.default(x, weight, epsilon)
    return y


def _fused_add_rms_norm(
    x: Tensor,
    x_residual: Tensor,
    weight: Tensor | None,
    epsilon: float,
    variance_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    _OPERATORS.fused_add_rms_norm.default(x, x_residual, weight, epsilon)
    return x, x_residual


def _fits(
    x: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None
) -> bool:
    return variance_size is None and (weight is None or weight.shape == x.shape[-1:])


def _fits_with_residual(
    x: Tensor,
    x_residual: Tensor,
    weight: Tensor | None,
    epsilon: float,
    variance_size: int | None = None,
) -> bool:
    alike = x_residual.dtype == x.dtype and x_residual.dim() == x.dim()
    return alike and _fits(x, weight, epsilon, variance_size)


def _gated(layer: Any, x: Tensor, z: Tensor | None = None) -> Tensor:
    return ops.rms_norm_gated(
        x,
        layer.weight,
        z=z,
        eps=layer.eps,
        group_size=layer.group_size,
        norm_before_gate=layer.norm_before_gate,
        activation=layer.activation,
    )


def register() -> None:
    _parts.takes("norm")
    ir.ops.rms_norm.register_impl(PROVIDER, supports_args=_fits)(_rms_norm)
    ir.ops.fused_add_rms_norm.register_impl(
        PROVIDER, supports_args=_fits_with_residual, inplace=True
    )(_fused_add_rms_norm)
    _layers.substitute_forward("norm", layernorm.RMSNormGated, _gated)
