"""Routed experts, plain and quantized. vLLM routes, runs shared experts and reduces."""

import functools
from typing import Any

import torch
from typing_extensions import override
from vllm.model_executor.layers.fused_moe import fused_moe_method_base, routed_experts
from vllm.model_executor.utils import set_weight_attrs

from infini import ops
from infini.ops_vllm import _formats, _layers, _parts, _releases

Tensor = torch.Tensor

_ACTIVATIONS = ("silu", "gelu", "gelu_tanh", "swigluoai")
_MOST_EXPERTS = 1024


def _loader_hints(stored: _formats.Stored) -> dict[str, Any]:
    if stored.rows is None:
        return dict(quant_method="tensor")
    kind = "channel" if stored.columns is None else "group"
    return dict(quant_method=kind, is_transposed=stored.is_transposed)


@_releases.checked
class InfiniMoEMethod(fused_moe_method_base.FusedMoEMethodBase):
    def __init__(self, moe: Any, format: _formats.Format) -> None:
        super().__init__(moe)
        self.format = format

    @override
    def maybe_roundup_sizes(
        self,
        hidden_size: int,
        intermediate_size_per_partition: int,
        act_dtype: torch.dtype,
        moe_parallel_config: Any,
    ) -> tuple[int, int]:
        """gpt-oss's loader gives each rank whole groups, and the last one fewer."""
        step = _formats.MXFP4_GROUP if self.format.name == "mxfp4" else 1
        return hidden_size, -(-intermediate_size_per_partition // step) * step

    @override
    def create_weights(
        self,
        layer: Any,
        num_experts: int,
        hidden_size: int,
        intermediate_size_per_partition: int,
        params_dtype: torch.dtype,
        **extra_weight_attrs: Any,
    ) -> None:
        def add(name: str, shape: tuple[int, ...], dtype: Any, **hints: Any) -> None:
            zeros = torch.zeros(num_experts, *shape, dtype=dtype or params_dtype)
            made = torch.nn.Parameter(zeros, requires_grad=False)
            set_weight_attrs(made, extra_weight_attrs | hints)
            layer.register_parameter(name, made)

        inner = intermediate_size_per_partition
        self._shards = {"w13": [inner, inner], "w2": [hidden_size]}
        for prefix, columns in [("w13", hidden_size), ("w2", inner)]:
            shards = self._shards[prefix]
            for name, stored in self.format.tensors.items():
                shape: tuple[int, ...] = stored.shape(sum(shards), columns)
                if stored.rows is None:
                    shape = (2,) if prefix == "w13" else ()
                add(f"{prefix}_{name}", shape, stored.dtype, **_loader_hints(stored))
            for name in self.format.unread:
                layer.register_parameter(
                    f"{prefix}_{name}", _formats.unread_parameter()
                )
            if self.moe.has_bias:
                add(f"{prefix}_bias", (sum(shards),), None)

    @override
    def process_weights_after_loading(self, layer: Any) -> None:
        if self.format is _formats.PLAIN:
            return
        for prefix, shards in self._shards.items():
            tensors = {}
            for name, stored in self.format.tensors.items():
                data = getattr(layer, f"{prefix}_{name}").data
                tensors[name] = data if stored.rows else data.view(len(data), -1)
            for name in [*tensors, *self.format.unread]:
                delattr(layer, f"{prefix}_{name}")
            setattr(layer, f"{prefix}_weight", self.format.pack(tensors, shards))

    @override
    def get_fused_moe_quant_config(self, layer: Any) -> None:
        return None

    @override
    def apply(
        self,
        layer: Any,
        x: Tensor,
        topk_weights: Tensor,
        topk_ids: Tensor,
        shared_experts: Any,
        shared_experts_input: Tensor | None,
    ) -> Tensor:
        return ops.fused_experts(
            x,
            layer.w13_weight,
            layer.w2_weight,
            topk_weights,
            topk_ids,
            expert_map=layer.expert_map,
            w1_bias=layer.w13_bias if self.moe.has_bias else None,
            w2_bias=layer.w2_bias if self.moe.has_bias else None,
            activation=layer.activation.value,
            apply_router_weight_on_input=layer.apply_router_weight_on_input,
            swiglu_alpha=layer.swiglu_alpha,
            swiglu_limit=layer.swiglu_limit,
            allow_float8=self.format.allow_float8,
        )


def _obstacle(layer: Any, moe: Any, format: _formats.Format) -> str | None:
    activation, parallel = moe.activation.value, moe.moe_parallel_config
    is_clamped = layer.swiglu_alpha is not None or layer.swiglu_limit is not None
    sizes = [moe.hidden_dim, moe.intermediate_size_per_partition]
    obstacles = {
        f"activation {activation}": activation not in _ACTIVATIONS
        or not moe.is_act_and_mul,
        f"a clamped {activation}": layer.swiglu_beta not in (None, 1.0)
        or (is_clamped and activation != "swigluoai"),
        f"over {_MOST_EXPERTS} experts": moe.num_experts > _MOST_EXPERTS,
        "all-to-all kernels": parallel.use_all2all_kernels,
        "load balancing": parallel.enable_eplb,
        "LoRA": moe.is_lora_enabled,
        "a shard cuts a group": format.name != "mxfp4"
        and not format.splits(sizes, sizes),
    }
    return next((name for name, holds in obstacles.items() if holds), None)


def _substitute(theirs: Any) -> None:
    class Experts(theirs):
        @override
        def _get_quant_method(
            self, prefix: str, quant_config: Any, moe_config: Any
        ) -> Any:
            make = functools.partial(
                super()._get_quant_method, prefix, quant_config, moe_config
            )
            # Making vLLM's method fails where it has no kernel, so plain experts put that off.
            method = None if quant_config is None else make()
            format = (
                _formats.of_method(method, self, prefix) if method else _formats.PLAIN
            )
            if format is None:
                _parts.takes("experts", type(method).__name__)
            elif _parts.takes("experts", _obstacle(self, moe_config, format)):
                return InfiniMoEMethod(moe_config, format)
            return method or make()

    _layers.substitute(theirs, Experts)


def register() -> None:
    for theirs in [routed_experts.RoutedExperts, *_releases.experts_of_models()]:
        _substitute(theirs)
