"""gpt-oss: attention with sinks, and experts with biases and a clamped SwiGLU."""

from examples.llama.checkpoint import Weights
from examples.llama.config import Config, check, windows
from examples.llama.layers.attention import Attention
from examples.llama.layers.experts import Experts, SoftmaxRouter
from examples.llama.model import Layer, Model
from examples.llama.rotary import Rope


def build(config: Config, weights: Weights) -> Model:
    check(vars(config), {"swiglu_limit": [None, 7]})
    hidden, count = config.hidden_size, config.num_local_experts
    rope, window = Rope.of(config), windows(config)

    def layer(i: int, weights: Weights) -> Layer:
        attention = Attention(
            config,
            weights / "self_attn",
            rope,
            window[i],
            qkv_bias=config.attention_bias,
            output_bias=config.attention_bias,
            sinks=True,
        )
        gate = weights.plain("mlp.router", count, hidden, bias=True)
        experts = Experts(
            weights / "mlp.experts",
            SoftmaxRouter(gate, config.num_experts_per_tok, renormalize=True),
            count,
            hidden,
            config.intermediate_size,
            activation="swigluoai",
            bias=True,
        )
        return Layer.pre_norm(config, weights, attention, experts)

    return Model(config, weights, layer)
