"""Each family beside transformers."""

import copy
import json

import pytest
import torch
import transformers

from examples.llama.engine import Engine
from examples.llama.scheduler import Limits
from examples.llama.tests import models_testing as models
from examples.llama.tests.models_testing import DEVICES, MODELS, PROMPTS
from tests.harness.devices import NEEDS_GPU

_ARRIVALS = {  # At each of these steps: prompts, and how many tokens they want.
    0: [(PROMPTS[2], 20), (PROMPTS[0], 5), (list(range(90, 20, -1)), 9)],
    3: [(PROMPTS[1], 30)],
    12: [([11], 1), ([13], 12), (list(range(100, 117)), 16), ([4, 6], 25)],
    25: [([17], 8)],
}


def serve_arrivals(model, graphs=None):
    """Requests come and go, in chunks, with too few seats and pages for all at once."""
    engine = models.poisoned(Engine(model, Limits(5, 96, 16, cache_pages=10)))
    engine.runner.graphs = graphs or engine.runner.graphs
    engine.lookahead = 1
    requests = [engine.submit(*request) for request in _ARRIVALS[0]]
    for step, _ in enumerate(engine.run(), 1):
        requests += [engine.submit(*request) for request in _ARRIVALS.get(step, [])]
    counts = [count for arrivals in _ARRIVALS.values() for _, count in arrivals]
    assert [len(request.answer) for request in requests] == counts
    return requests


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("device", DEVICES)
def test_greedy_tokens_alone(name, device):
    folder, peer = models.tiny(name)
    (answer,) = models.generate(models.load(folder, device), PROMPTS[2:], 48)
    models.assert_greedy(peer, PROMPTS[2], answer)
    assert len(answer) == 48
    assert len(set(answer)) > 10


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("device", DEVICES)
def test_greedy_tokens_in_a_changing_batch(name, device):
    folder, peer = models.tiny(name)
    graphs = models.Padding(device) if device == "cpu" else None
    for request in serve_arrivals(models.load(folder, device), graphs):
        models.assert_greedy(peer, request.prompt, request.answer)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_logits_are_as_close_as_those_of_transformers(name, device):
    folder, peer = models.tiny(name)
    auto = transformers.AutoModelForCausalLM
    rounded = auto.from_pretrained(folder, dtype=torch.bfloat16).requires_grad_(False)
    model = models.load(folder, device, torch.bfloat16)
    models.assert_as_close_in_bfloat16(model, peer, rounded)


@NEEDS_GPU
@pytest.mark.parametrize("name", MODELS)
def test_graphs_give_the_tokens_of_eager_steps(name):
    model = models.load(models.tiny(name)[0], "cuda", torch.bfloat16)
    replayed, eager = (
        [request.answer for request in serve_arrivals(model, graphs)]
        for graphs in (None, models.Padding("cuda"))
    )
    assert replayed == eager


@pytest.mark.parametrize("name", ["llama", "gpt_oss", "deepseek_v3"])
@pytest.mark.parametrize("kv_dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
@pytest.mark.parametrize("device", DEVICES)
def test_a_float8_cache_is_that_of_transformers_rounded(name, kv_dtype, device):
    class Rounding(transformers.DynamicCache):
        def update(self, keys, values, *others, **named):
            keys, values = (x.to(kv_dtype).float() for x in (keys, values))
            return super().update(keys, values, *others, **named)

    folder, peer = models.tiny(name)
    model = models.load(folder, device)
    logits, answer = models.logits_and_answer(model, PROMPTS[2], 16, kv_dtype)
    tokens = torch.tensor([PROMPTS[2] + answer[:-1]])
    expected = peer(tokens, past_key_values=Rounding()).logits[0, -16:]
    effect = models.errors(models.logits_after(peer, PROMPTS[2], answer), expected)
    # A value on the edge between two of float8 may round either way.
    assert models.errors(logits, expected).median() < effect.median() / 4


def test_gemma3_with_vision_runs_its_text_model(tmp_path):
    vision = dict(
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        image_size=28,
        patch_size=14,
    )
    config = transformers.Gemma3Config(
        text_config=models.settings_of("gemma3"),
        vision_config=vision,
        mm_tokens_per_image=4,
    )
    peer = models.randomized(config)
    peer.save_pretrained(tmp_path)
    logits, answer = models.logits_and_answer(models.load(tmp_path), PROMPTS[2], 8)
    expected = models.logits_after(peer, PROMPTS[2], answer)
    assert models.errors(logits, expected).max() < 1e-4

    file = tmp_path / "config.json"
    other = {"transformers_weights": "other.safetensors"}
    file.write_text(json.dumps(json.loads(file.read_text()) | other))
    with pytest.raises(ValueError, match="`transformers_weights`"):
        models.load(tmp_path)


def test_experts_that_are_saved_as_stacks(tmp_path):
    peer = copy.deepcopy(models.tiny("qwen3_moe")[1])
    peer.save_pretrained(tmp_path, save_original_format=False)
    assert "model.layers.0.mlp.experts.down_proj" in models.read_tensors(tmp_path)
    (answer,) = models.generate(models.load(tmp_path), PROMPTS[:1], 16)
    models.assert_greedy(peer, PROMPTS[0], answer)
