"""Tiny random models that transformers makes, and ways to compare ours with them."""

import functools
import json
import tempfile
from pathlib import Path

import pytest
import safetensors.torch
import tokenizers
import torch
import transformers

from examples.llama import loader
from examples.llama.engine import Engine
from examples.llama.scheduler import Limits
from tests.harness.devices import NEEDS_GPU

DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_GPU)]
PROMPTS = [[5, 9, 2], [7], list(range(3, 40))]
LLAMA3_ROPE = dict(
    rope_type="llama3",
    rope_theta=5e4,
    factor=8.0,
    low_freq_factor=1.0,
    high_freq_factor=4.0,
    original_max_position_embeddings=64,
)
YARN = dict(
    rope_type="yarn", rope_theta=1e3, factor=4.0, original_max_position_embeddings=32
)
_SIZES = dict(
    vocab_size=200,
    hidden_size=96,
    intermediate_size=136,
    num_hidden_layers=2,
    num_attention_heads=6,
    num_key_value_heads=2,
    max_position_embeddings=128,
)
_EXPERTS = dict(num_experts=5, num_experts_per_tok=2, moe_intermediate_size=32)
_GEMMA = dict(
    head_dim=32,
    query_pre_attn_scalar=20,
    sliding_window=12,
    sliding_window_pattern=2,
    rope_scaling=dict(rope_type="linear", factor=8.0),
)
_DEEPSEEK = dict(
    num_key_value_heads=6,
    first_k_dense_replace=1,
    n_routed_experts=8,
    num_experts_per_tok=3,
    moe_intermediate_size=32,
)
MODELS = {
    "llama": ("llama", dict(tie_word_embeddings=True)),
    "llama3": ("llama", dict(rope_parameters=LLAMA3_ROPE, head_dim=32, mlp_bias=True)),
    "biased": (
        "llama",
        dict(attention_bias=True, mlp_bias=True, num_key_value_heads=3),
    ),
    "mistral": ("mistral", dict(sliding_window=12)),
    "qwen2": ("qwen2", dict(rope_parameters=dict(rope_type="linear", factor=2.0))),
    "layered": (
        "qwen2",
        dict(use_sliding_window=True, sliding_window=12, max_window_layers=1),
    ),
    "qwen3": ("qwen3", dict(head_dim=128, rope_parameters=YARN, attention_bias=True)),
    "qwen3_moe": (
        "qwen3_moe",
        _EXPERTS | dict(head_dim=32, num_hidden_layers=3, mlp_only_layers=[1]),
    ),
    "gemma3": ("gemma3_text", _GEMMA | dict(tie_word_embeddings=False)),
    "gpt_oss": (
        "gpt_oss",
        dict(
            head_dim=64,
            intermediate_size=64,
            sliding_window=12,
            num_local_experts=5,
            num_experts_per_tok=2,
            rope_parameters=YARN | dict(truncate=False),
        ),
    ),
    "deepseek_v3": (
        "deepseek_v3",
        _DEEPSEEK
        | dict(
            q_lora_rank=64,
            n_group=4,
            topk_group=2,
            rope_parameters=YARN | dict(mscale=1.0, mscale_all_dim=0.7),
        ),
    ),
    "deepseek_lite": (
        "deepseek_v3",
        _DEEPSEEK
        | dict(
            q_lora_rank=None,
            kv_lora_rank=32,
            qk_rope_head_dim=16,
            qk_nope_head_dim=24,
            v_head_dim=32,
            rope_interleave=False,
            attention_bias=True,
            n_group=1,
            topk_group=1,
            n_shared_experts=2,
            norm_topk_prob=False,
        ),
    ),
    "qwen3_next": (
        "qwen3_next",
        _EXPERTS
        | dict(
            head_dim=64,
            num_hidden_layers=3,
            layer_types=["linear_attention", "full_attention", "linear_attention"],
            linear_num_key_heads=3,
            linear_num_value_heads=6,
            linear_key_head_dim=16,
            linear_value_head_dim=32,
            shared_expert_intermediate_size=64,
        ),
    ),
}


def settings_of(name, **changes):
    model_type, options = MODELS[name]
    settings = json.loads(json.dumps(_SIZES | options | changes))  # It may change them.
    return transformers.AutoConfig.for_model(model_type, **settings)


def randomized(config):
    """Returns a random model whose tokens depend on all of their context."""
    torch.manual_seed(0)
    peer = transformers.AutoModelForCausalLM.from_config(config)
    for name, tensor in peer.state_dict().items():
        is_matrix = tensor.dim() > 1 and "conv1d" not in name
        std = 1.5 / tensor.shape[-1] ** 0.5 if is_matrix else 0.15
        tensor += std * torch.randn_like(tensor)
        if name.endswith("A_log"):  # Else a state is forgotten at once.
            tensor -= 4
        tensor.copy_(tensor.bfloat16())  # So all dtypes have the same weights.
    return peer.eval().requires_grad_(False)


def save_tiny(folder, name="llama", **changes):
    peer = randomized(settings_of(name, **changes))
    peer.save_pretrained(folder, max_shard_size="200KB")
    return peer


def save_words(folder):
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({f"w{i}": i for i in range(200)}, "w0")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)


def read_tensors(folder):
    files = sorted(folder.glob("model*.safetensors"))
    shards = map(safetensors.torch.load_file, files)
    return functools.reduce(dict.__or__, shards)


def load(path, device="cpu", dtype=torch.float32):
    return loader.load(loader.find(str(path)), device, dtype)


class Padding:
    """Stands in for `Graphs`: it pads, and repeats each size's first step, eagerly."""

    def __init__(self, device):
        self.device, self.steps = device, {}

    def run(self, size, step, staged):
        return self.steps.setdefault(size, step)(staged.to(self.device))


def poisoned(engine):
    """Fills the caches with NaN, which shows if an entry is read before it is written."""
    for cache in engine.runner.caches:
        for tensor in cache:
            if tensor.dim() > 2:  # The other is RoPE's table.
                tensor.fill_(torch.nan)
    return engine


def generate(model, prompts, count, sampling=None, seed=0):
    engine = Engine(model, Limits(len(prompts), 128), sampling)
    requests = [engine.submit(prompt, count, seed=seed) for prompt in prompts]
    list(poisoned(engine).run())
    return [request.answer for request in requests]


def logits_after(peer, prompt, answer):
    """Returns transformers' logits for each token of the answer."""
    tokens = torch.tensor([prompt + answer[:-1]])
    return peer(tokens, use_cache=False).logits[0, len(prompt) - 1 :].float()


def assert_greedy(peer, prompt, answer):
    assert answer == logits_after(peer, prompt, answer).argmax(1).tolist()


def logits_and_answer(model, prompt, count, kv_dtype=None):
    """Prefills in chunks and decodes, and returns each drawn token's logits."""
    engine = Engine(model, Limits(1, 128, step_tokens=24), kv_dtype=kv_dtype)
    engine.runner.graphs, rows = None, []

    class Recording(type(engine.runner.sampling)):
        def draw(self, logits, *others):
            rows.append(logits.float().cpu())
            return super().draw(logits, *others)

    engine.runner.sampling = Recording()
    request = engine.submit(prompt, count)
    list(poisoned(engine).run())
    return torch.cat(rows[-count:]), request.answer


def errors(logits, expected):
    return (logits - expected).norm(dim=1) / expected.norm(dim=1)


@functools.cache
def _saved(name):
    folder = tempfile.TemporaryDirectory()
    save_words(folder.name)
    return folder, save_tiny(folder.name, name)


def tiny(name):
    """Returns a folder and its peer, which all tests share and none may change."""
    folder, peer = _saved(name)
    return Path(folder.name), peer


def assert_as_close_in_bfloat16(model, peer, rounded_peer):
    """A rounding may change a token's experts, so the median token counts."""
    logits, answer = logits_and_answer(model, PROMPTS[2], 32)
    exact = logits_after(peer, PROMPTS[2], answer)
    theirs = errors(logits_after(rounded_peer, PROMPTS[2], answer), exact)
    assert logits.isfinite().all()
    assert errors(logits, exact).median() < 1.5 * theirs.median() < 0.25
