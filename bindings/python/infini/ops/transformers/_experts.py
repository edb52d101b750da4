"""Implements `ExpertsInterface` of transformers."""

import warnings
from typing import Any

import torch
from transformers.integrations import moe

from infini import ops
from infini.ops.transformers._guards import (
    MOST_EXPERTS,
    NAME,
    activation_of,
    are_dense,
    are_plain,
    is_unpatched,
    is_watched,
)

_GPT_OSS = "transformers.models.gpt_oss.modeling_gpt_oss"


def _gate(module: Any) -> dict[str, Any] | None:
    """Returns the options of `fused_experts` for the module's gate function."""
    gate = getattr(module._apply_gate, "__func__", None)
    if is_unpatched(gate, moe.__name__, "_default_apply_gate"):
        activation = activation_of(module.act_fn)
        return None if activation is None else dict(activation=activation)
    if type(module).__module__ == _GPT_OSS and is_unpatched(
        gate, _GPT_OSS, "GptOssExperts._apply_gate"
    ):
        return dict(
            activation="swigluoai", swiglu_alpha=module.alpha, swiglu_limit=module.limit
        )
    return None


def _arguments(module: Any) -> dict[str, Any] | str:
    """Returns the module's part of a call of `fused_experts`, or why there is none."""
    if not module.has_gate:
        return "they have no gate"
    if module.__dict__.get("has_post_expert_norm"):
        return "a norm follows each of them"
    arguments = _gate(module)
    if arguments is None:
        return "their gate function or activation is unknown, patched or hooked"
    w1, w2 = module.gate_up_proj, module.down_proj
    for weight in w1, w2:
        if type(weight) not in (torch.Tensor, torch.nn.Parameter):
            return f"their weights are quantized or sharded, as {type(weight).__name__}"
    if w1.shape[0] > MOST_EXPERTS:
        return f"there are over {MOST_EXPERTS}"
    if module.is_transposed:
        w1, w2 = w1.mT, w2.mT
        if not w1.is_cpu and (w1.stride(2), w2.stride(2)) != (1, 1):
            return (
                "tensor cores need their weights in the layout that `swap` gives them"
            )
    if module.has_bias:
        arguments.update(
            w1_bias=module.gate_up_proj_bias, w2_bias=module.down_proj_bias
        )
    return arguments | dict(w1=w1, w2=w2)


def _in_torch(module: Any, *inputs: torch.Tensor) -> Any:
    functions = moe.ALL_EXPERTS_FUNCTIONS
    return functions["auto" if "auto" in functions else "grouped_mm"](module, *inputs)


def run(
    module: Any,
    hidden_states: torch.Tensor,
    top_k_index: torch.Tensor,
    top_k_weights: torch.Tensor,
) -> Any:
    """Takes tokens of `[T, hidden]`, and their experts and weights of `[T, k]`."""
    inputs = hidden_states, top_k_index, top_k_weights
    if is_watched():
        return _in_torch(module, *inputs)
    arguments = _arguments(module)
    if isinstance(arguments, str):
        warnings.warn(
            f'experts_implementation="{NAME}" leaves {type(module).__name__} to '
            f"transformers, since {arguments}",
            stacklevel=1,
        )
        return _in_torch(module, *inputs)
    weights = map(arguments.get, ("w1", "w2", "w1_bias", "w2_bias"))
    if not (
        are_plain(hidden_states, *weights)
        and are_plain(top_k_weights)
        and are_dense(top_k_index)
    ):
        return _in_torch(module, *inputs)
    # A module that is sharded gets a `forward`, and the id past its own for all others.
    if "forward" in module.__dict__ or module.__dict__.get("_is_expert_parallel"):
        top_k_index = top_k_index.masked_fill(top_k_index == len(arguments["w1"]), -1)
    return ops.fused_experts(
        hidden_states, topk_weights=top_k_weights, topk_ids=top_k_index, **arguments
    )


def lay_out(module: Any) -> None:
    """Makes transposed weights contiguous along K. Their shapes and values stay."""
    if module.is_transposed and module.has_gate:
        for weight in module.gate_up_proj, module.down_proj:
            if type(weight) is torch.nn.Parameter:
                with torch.inference_mode(weight.is_inference()), torch.no_grad():
                    weight.data = weight.mT.contiguous().mT
