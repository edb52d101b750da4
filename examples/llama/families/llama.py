"""Llama, Mistral and Qwen2, which differ in their biases and windows."""

from examples.llama.checkpoint import Weights
from examples.llama.config import FULL, SILU, Config, check, layer_types, windows
from examples.llama.layers.attention import Attention
from examples.llama.layers.mlp import Mlp
from examples.llama.model import Layer, Model
from examples.llama.rotary import Rope


def build(config: Config, weights: Weights) -> Model:
    check(vars(config), {"hidden_act": SILU})
    is_llama = config.model_type == "llama"
    if is_llama:
        layer_types(config, [FULL])
    rope, window = Rope.of(config), windows(config)
    attention_bias = is_llama and config.attention_bias

    def layer(i: int, weights: Weights) -> Layer:
        attention = Attention(
            config,
            weights / "self_attn",
            rope,
            window[i],
            qkv_bias=attention_bias or config.model_type == "qwen2",
            output_bias=attention_bias,
        )
        mlp = Mlp(
            weights / "mlp",
            config.hidden_size,
            config.intermediate_size,
            bias=is_llama and config.mlp_bias,
        )
        return Layer.pre_norm(config, weights, attention, mlp)

    return Model(config, weights, layer)
