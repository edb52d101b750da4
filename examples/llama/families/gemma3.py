"""Gemma 3's text model: norms around each block, and local layers with their own RoPE."""

from examples.llama.checkpoint import Weights
from examples.llama.config import Config, check, windows
from examples.llama.layers.attention import Attention
from examples.llama.layers.mlp import Mlp
from examples.llama.layers.norm import Norm
from examples.llama.model import Layer, Model
from examples.llama.rotary import Rope

_SETTINGS: dict[str, list[object]] = {
    "hidden_activation": ["gelu_pytorch_tanh"],
    "attn_logit_softcapping": [None],
    "final_logit_softcapping": [None],
    "use_bidirectional_attention": [None, False],
}


def build(config: Config, weights: Weights) -> Model:
    check(vars(config), _SETTINGS)
    hidden, window = config.hidden_size, windows(config)
    for holder in (weights, weights / "model"):
        holder.skip("vision_tower", "multi_modal_projector")

    def layer(i: int, weights: Weights) -> Layer:
        def norm(name: str) -> Norm:
            return Norm.read(config, weights / f"{name}_layernorm", zero_centered=True)

        attention = Attention(
            config,
            weights / "self_attn",
            Rope.of(config, config.layer_types[i]),
            window[i],
            qkv_bias=config.attention_bias,
            output_bias=config.attention_bias,
            qk_norm=True,
            zero_centered=True,
            scale=config.query_pre_attn_scalar**-0.5,
        )
        return Layer(
            norm("input"),
            attention,
            norm("pre_feedforward"),
            Mlp(weights / "mlp", hidden, config.intermediate_size, "gelu_tanh"),
            after_mixer=norm("post_attention"),
            after_mlp=norm("post_feedforward"),
        )

    return Model(
        config, weights, layer, zero_centered=True, embedding_scale=hidden**0.5
    )
