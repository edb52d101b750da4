"""Qwen3-Next: Gated DeltaNet between gated attention, and a gated shared expert."""

import torch

from examples.llama.checkpoint import Weights
from examples.llama.config import FULL, LINEAR, SILU, Config, check, layer_types
from examples.llama.families import qwen3
from examples.llama.layers.attention import Attention
from examples.llama.layers.delta_net import GatedDeltaNet
from examples.llama.layers.linear import Linear
from examples.llama.layers.mlp import Mlp
from examples.llama.model import FeedForward, Layer, Mixer, Model
from examples.llama.rotary import Rope
from infini import ops


class _Moe:
    def __init__(self, config: Config, weights: Weights) -> None:
        hidden, inner = config.hidden_size, config.shared_expert_intermediate_size
        self.routed = qwen3.read_experts(config, weights)
        self.shared = Mlp(weights / "shared_expert", hidden, inner)
        self.gate = Linear(weights.plain("shared_expert_gate", 1, hidden))

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        shared = ops.mul(self.shared(x), ops.sigmoid(self.gate(x)))
        return ops.add(self.routed(x), shared)


def build(config: Config, weights: Weights) -> Model:
    check(vars(config), {"hidden_act": SILU})
    rope, kinds = Rope.of(config, partial=True), layer_types(config, [FULL, LINEAR])
    weights.skip("mtp")  # It predicts drafts.

    def layer(i: int, weights: Weights) -> Layer:
        mixer: Mixer
        if kinds[i] == LINEAR:
            mixer = GatedDeltaNet(config, weights / "linear_attn")
        else:
            mixer = Attention(
                config,
                weights / "self_attn",
                rope,
                qkv_bias=config.attention_bias,
                output_bias=config.attention_bias,
                qk_norm=True,
                zero_centered=True,
                gated=True,
            )
        mlp: FeedForward
        if qwen3.has_experts(config, i):
            mlp = _Moe(config, weights / "mlp")
        else:
            mlp = Mlp(weights / "mlp", config.hidden_size, config.intermediate_size)
        return Layer.pre_norm(config, weights, mixer, mlp, zero_centered=True)

    return Model(config, weights, layer, zero_centered=True)
