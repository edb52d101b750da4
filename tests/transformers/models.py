"""Tiny random models of transformers, and their results."""

import copy

import pytest
import torch
import transformers

from infini.ops.transformers import swap
from tests.harness import devices

_DYNAMIC = dict(rope_type="dynamic", factor=2.0, rope_theta=1e4)
_MOE = dict(num_experts_per_tok=2, moe_intermediate_size=32)
_WINDOW = dict(sliding_window=6, layer_types=["sliding_attention", "full_attention"])
_DEEPSEEK = _MOE | dict(
    num_key_value_heads=6,
    first_k_dense_replace=1,
    n_routed_experts=8,
    kv_lora_rank=32,
    qk_rope_head_dim=16,
    qk_nope_head_dim=24,
    v_head_dim=32,
)
FAMILIES = {
    "llama": dict(mlp_bias=True, rope_parameters=_DYNAMIC, max_position_embeddings=16),
    "mistral": dict(sliding_window=6),
    "ministral": _WINDOW | dict(head_dim=16),
    "qwen2": _WINDOW | dict(use_sliding_window=True),
    "qwen3": dict(head_dim=32),
    "qwen3_moe": _MOE | dict(num_experts=5, norm_topk_prob=True),
    "gemma3_text": _WINDOW | dict(head_dim=32, tie_word_embeddings=False),
    "gpt_oss": _WINDOW | dict(head_dim=16, num_local_experts=5, num_experts_per_tok=2),
    "deepseek_v3": _DEEPSEEK | dict(q_lora_rank=48, n_group=4, topk_group=2),
    "deepseek_v3/lite": _DEEPSEEK
    | dict(
        q_lora_rank=None,
        rope_interleave=False,
        n_group=1,
        topk_group=1,
        norm_topk_prob=False,
    ),
    "qwen3_next": _MOE
    | dict(
        num_experts=5,
        norm_topk_prob=False,
        head_dim=32,
        layer_types=["linear_attention", "full_attention"],
        linear_num_key_heads=2,
        linear_num_value_heads=4,
        linear_key_head_dim=16,
        linear_value_head_dim=24,
        shared_expert_intermediate_size=48,
    ),
}
# These have the two interfaces alone.
OTHERS = {
    "gemma2": _WINDOW
    | dict(head_dim=16, attn_logit_softcapping=0.5, tie_word_embeddings=False),
    "mixtral": dict(num_local_experts=4),
    # Its attention is not told of its window.
    "phimoe": dict(num_local_experts=4, sliding_window=6),
}
OURS = dict(attn_implementation="infini", experts_implementation="infini")
THEIRS = dict(attn_implementation="eager", experts_implementation="eager")

TOKENS = torch.tensor([[0, 0, 5, 9, 2], [7, 3, 4, 8, 6]])
TEXT = torch.arange(3, 3 + 7 * 20, 7).view(2, 10)
LEFT = torch.arange(10) >= torch.tensor([[3], [0]])
LAYERS = {"Linear", "RmsNorm", "RotaryEmbedding", "Swiglu"}
FLASH, CACHED, PACKED = (
    "FlashAttnFunc",
    "FlashAttnWithKvcache",
    "FlashAttnVarlenFunc",
)
MASKED = "ScaledDotProductAttention"
ATTENTIONS = {FLASH, CACHED, PACKED, MASKED}

on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param(devices.GPU, marks=devices.NEEDS_GPU)]
)


def config_of(name, **changes):
    sizes = dict(vocab_size=200, hidden_size=96, intermediate_size=136)
    counts = dict(num_hidden_layers=2, num_attention_heads=6, num_key_value_heads=2)
    options = sizes | counts | (FAMILIES | OTHERS).get(name, {}) | changes
    model_type = name.partition("/")[0]
    return transformers.AutoConfig.for_model(model_type, **copy.deepcopy(options))


def randomized(model):
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        is_scale = "norm" in name and tensor.dim() == 1
        tensor.normal_(0.5 * is_scale, 0.15 if tensor.dim() > 1 or is_scale else 0.3)
        if name.endswith("A_log"):  # Else a state is forgotten at once.
            tensor -= 3
    model.generation_config = transformers.GenerationConfig(pad_token_id=0)
    return model.eval()


def tiny(name="llama", how=None, **changes):
    auto = transformers.AutoModelForCausalLM
    return randomized(auto.from_config(config_of(name, **changes), **how or {}))


def pair(name, device="cpu", **changes):
    """Returns a model with as much of ours as it can have, and its eager self."""
    eager = tiny(name, THEIRS, **changes).to(device)
    if name in FAMILIES:
        return swap(copy.deepcopy(eager)), eager
    return tiny(name, OURS, **changes).to(device), eager


def close(result, expected):
    torch.testing.assert_close(result, expected, atol=1e-4, rtol=0)


@torch.no_grad()
def logits(model, tokens=TOKENS, **options):
    moved = {
        name: value.to(model.device) if torch.is_tensor(value) else value
        for name, value in options.items()
    }
    return model(tokens.to(model.device), **moved).logits.cpu()


def generated(model, tokens=TEXT, mask=LEFT, **options):
    """Returns the logits of each greedy step."""
    out = model.generate(
        tokens.to(model.device),
        attention_mask=mask.to(model.device).long(),
        max_new_tokens=8,
        output_logits=True,
        return_dict_in_generate=True,
        disable_compile=True,
        **options,
    )
    return torch.stack(out.logits)
