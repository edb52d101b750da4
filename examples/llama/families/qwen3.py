"""Qwen3, dense or with experts: Llama with a norm on each query and key head."""

from examples.llama.checkpoint import Weights
from examples.llama.config import SILU, Config, check, windows
from examples.llama.layers.attention import Attention
from examples.llama.layers.experts import Experts, SoftmaxRouter
from examples.llama.layers.mlp import Mlp
from examples.llama.model import FeedForward, Layer, Model
from examples.llama.rotary import Rope


def has_experts(config: Config, layer: int) -> bool:
    return bool(
        config.num_experts > 0
        and layer not in config.mlp_only_layers
        and (layer + 1) % config.decoder_sparse_step == 0
    )


def read_experts(config: Config, weights: Weights) -> Experts:
    count, hidden = config.num_experts, config.hidden_size
    gate = weights.plain("gate", count, hidden)
    router = SoftmaxRouter(gate, config.num_experts_per_tok, config.norm_topk_prob)
    inner = config.moe_intermediate_size
    return Experts(weights / "experts", router, count, hidden, inner)


def build(config: Config, weights: Weights) -> Model:
    check(vars(config), {"hidden_act": SILU})
    is_moe = config.model_type == "qwen3_moe"
    if is_moe:  # transformers would apply them to the cache, and not to the prompt.
        check(vars(config), {"layer_types": [None]})
    rope, window = Rope.of(config), windows(config)

    def layer(i: int, weights: Weights) -> Layer:
        attention = Attention(
            config,
            weights / "self_attn",
            rope,
            window[i],
            qkv_bias=config.attention_bias,
            output_bias=config.attention_bias,
            qk_norm=True,
        )
        mlp: FeedForward
        if is_moe and has_experts(config, i):
            mlp = read_experts(config, weights / "mlp")
        else:
            mlp = Mlp(weights / "mlp", config.hidden_size, config.intermediate_size)
        return Layer.pre_norm(config, weights, attention, mlp)

    return Model(config, weights, layer)
