"""Routers under batch invariance. vLLM's may choose a kernel by the number of tokens."""

from typing import Any

import torch
from typing_extensions import override
from vllm.model_executor.layers import linear
from vllm.model_executor.layers.fused_moe.router import gate_linear

from infini import ops
from infini.ops_vllm import _layers, _linear


class _Router(gate_linear.GateLinear):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._is_plain = isinstance(self.quant_method, linear.UnquantizedLinearMethod)
        if self._is_plain:
            self.quant_method: Any = _linear.InfiniLinearMethod()

    @override
    def forward(self, x: torch.Tensor) -> Any:
        if not self._is_plain or self.skip_bias_add:
            return super().forward(x)
        x = x.to(self.weight.dtype)
        logits = ops.linear(x, self.weight, self.bias, out_dtype=torch.float32)
        logits = logits.to(self.out_dtype or x.dtype)
        return (logits, None) if self.return_bias else logits


def register() -> None:
    _layers.substitute(gate_linear.GateLinear, _Router)
