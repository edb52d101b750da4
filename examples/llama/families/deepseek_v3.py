"""DeepSeek V3: latent attention, and experts chosen by groups beside shared ones."""

import math

import torch

from examples.llama.checkpoint import Weights
from examples.llama.config import FULL, SILU, Config, check, layer_types
from examples.llama.layers.experts import Experts, Routing
from examples.llama.layers.latent_attention import LatentAttention
from examples.llama.layers.mlp import Mlp
from examples.llama.model import FeedForward, Layer, Model
from examples.llama.rotary import Rope
from infini import ops

_SIGMOID = 1  # A `scoring_func` of `grouped_topk`.


class _Moe:
    def __init__(self, config: Config, weights: Weights) -> None:
        count, hidden = config.n_routed_experts, config.hidden_size
        inner = config.moe_intermediate_size
        router = _GroupedRouter(config, weights)
        self.routed = Experts(weights / "experts", router, count, hidden, inner)
        inner *= config.n_shared_experts
        self.shared = Mlp(weights / "shared_experts", hidden, inner)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return ops.add(self.routed(x), self.shared(x))


class _GroupedRouter:
    def __init__(self, config: Config, weights: Weights) -> None:
        count = config.n_routed_experts
        self.weight = weights.plain("gate", count, config.hidden_size).pack()
        name = "gate.e_score_correction_bias"
        self.bias = weights.tensor(name, count, dtype=torch.float32)
        self.groups, self.top_groups = config.n_group, config.topk_group
        self.top_k, self.scale = (
            config.num_experts_per_tok,
            config.routed_scaling_factor,
        )
        self.renormalize = bool(config.norm_topk_prob)

    def __call__(self, x: torch.Tensor) -> Routing:
        return ops.grouped_topk(
            ops.linear(x, self.weight, out_dtype=torch.float32),
            self.bias,
            self.groups,
            self.top_groups,
            self.top_k,
            self.renormalize,
            self.scale,
            _SIGMOID,
        )


def _softmax_scale(config: Config) -> float:
    """YaRN sharpens the whole score here, and not only its rotated part."""
    rope, sharpening = config.rope_parameters, 1.0
    if rope["rope_type"] != "default" and rope.get("mscale_all_dim"):
        sharpening += 0.1 * rope["mscale_all_dim"] * math.log(max(rope["factor"], 1))
    return sharpening**2 / math.sqrt(config.qk_nope_head_dim + config.qk_rope_head_dim)


def build(config: Config, weights: Weights) -> Model:
    known = {
        "hidden_act": SILU,
        "num_key_value_heads": [config.num_attention_heads],
        "head_dim": [config.qk_rope_head_dim],
        "scoring_func": [None, "sigmoid"],
    }
    check(vars(config), known)
    layer_types(config, [FULL])
    rope, scale = Rope.of(config), _softmax_scale(config)
    # Further layers predict drafts.
    drafts = range(config.num_mtp_layers)
    weights.skip(*(f"model.layers.{config.num_hidden_layers + i}" for i in drafts))

    def layer(i: int, weights: Weights) -> Layer:
        attention = LatentAttention(config, weights / "self_attn", rope, scale)
        mlp: FeedForward
        if i >= config.first_k_dense_replace:
            mlp = _Moe(config, weights / "mlp")
        else:
            mlp = Mlp(weights / "mlp", config.hidden_size, config.intermediate_size)
        return Layer.pre_norm(config, weights, attention, mlp)

    return Model(config, weights, layer)
