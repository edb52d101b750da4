"""Scheduling, sampling and the forward pass's way through torch."""

import importlib
import itertools
import sys
from unittest import mock

import pytest
import torch

from examples.llama import graphs
from examples.llama.engine import Engine
from examples.llama.sampling import Sampling
from examples.llama.scheduler import Limits, Request, Scheduler
from examples.llama.tests import models_testing as models
from examples.llama.tests.models_testing import DEVICES, PROMPTS, generate
from infini import ops
from tests.harness.devices import NEEDS_GPU


def llama(device="cpu", dtype=torch.float32):
    return models.load(models.tiny("llama")[0], device, dtype)


def test_a_long_prompt_runs_in_chunks_beside_the_decodes():
    scheduler = Scheduler(Limits(2, 64, step_tokens=8))
    scheduler.add(Request([1] * 3, 4))
    scheduler.add(Request([1] * 20, 2))
    steps = iter(scheduler.schedule, [])
    assert [[chunk[1:] for chunk in step] for step in steps] == [
        [(0, 3), (0, 5)],
        [(3, 4), (5, 12)],
        [(4, 5), (12, 19)],
        [(5, 6), (19, 20)],
        [(20, 21)],
    ]


def test_requests_wait_for_pages_and_reuse_them():
    scheduler = Scheduler(Limits(4, 64, cache_pages=5))
    requests = [Request([1] * 20, count) for count in (3, 9, 5, 20, 2)]
    for request in requests:
        scheduler.add(request)
    for step in iter(scheduler.schedule, []):
        pages = [page for chunk in step for page in chunk.request.pages]
        assert len(step) <= 2
        assert sorted(pages + scheduler.free_pages) == list(range(5))
    assert all(request.scheduled == request.capacity for request in requests)
    assert len(scheduler.free_pages) == 5


def test_batch_sizes_share_few_graphs():
    sizes = [1, 2, 3, 4, 5, 8, 9, 128]
    assert list(map(graphs.padded, sizes)) == [1, 2, 4, 4, 8, 8, 16, 128]


def test_a_dense_layer_makes_eight_calls(monkeypatch):
    engine = Engine(llama(), Limits(1, 64))
    engine.submit(PROMPTS[0], 2)
    steps, watched = engine.run(), mock.Mock(wraps=ops)
    next(steps)
    for name, module in list(sys.modules.items()):
        if name.startswith("examples.llama.") and hasattr(module, "ops"):
            monkeypatch.setattr(module, "ops", watched)
    next(steps)
    norm, gemm = "fused_add_rms_norm", "linear"
    attention = [gemm, "fused_qk_norm_rope", "flash_attn_varlen_func", gemm]
    assert [name for name, *_ in watched.method_calls] == [
        *("embedding", "embedding", "fill"),
        *[norm, *attention, norm, gemm, gemm] * 2,
        *(norm, gemm, "argmax", "cast"),
    ]


@pytest.mark.parametrize("device", DEVICES)
def test_a_step_launched_past_a_stop_token_leaves_no_trace(device):
    model = models.load(models.tiny("qwen3_next")[0], device)
    whole = generate(model, PROMPTS, 12)
    stops = [answer[4] for answer in whole]
    engine = Engine(model, Limits(1, 64))
    engine.lookahead = 1
    requests = [engine.submit(prompt, 12, stops) for prompt in PROMPTS]
    list(engine.run())
    for request, answer in zip(requests, whole, strict=True):
        end = min(i for i, token in enumerate(answer) if token in stops)
        assert request.answer == answer[: end + 1]


@NEEDS_GPU
def test_a_launch_does_not_wait_for_the_gpu():
    engine = Engine(llama("cuda", torch.bfloat16), Limits(3, 64), Sampling(1, 5, 1, 2))

    def runs_ahead():
        for prompt in PROMPTS:
            engine.submit(prompt, 4)
        torch.cuda.synchronize()
        torch.cuda._sleep(10**9)  # Cycles.
        slept = torch.cuda.Event()
        slept.record()
        waits = list(map(engine.runner.launch, iter(engine.scheduler.schedule, [])))
        is_ahead = not slept.query()
        assert [len(wait()) for wait in waits] == [3] * 4
        return is_ahead

    # At first it captures, and pins memory, which may wait.
    assert any(runs_ahead() for _ in range(12))


@pytest.mark.parametrize("device", DEVICES)
def test_a_seed_repeats_a_sampled_text_in_any_batch(device):
    model = llama(device)
    first, other = (generate(model, PROMPTS, 20, Sampling(2.0), s) for s in (1, 2))
    alone = [generate(model, [prompt], 20, Sampling(2.0), 1)[0] for prompt in PROMPTS]
    assert first == alone != other
    assert all(len(set(answer)) > 10 for answer in first)


def test_a_tiny_temperature_is_greedy_in_float16():
    model = llama(dtype=torch.float16)
    cold, greedy = (generate(model, PROMPTS, 5, Sampling(t)) for t in (1e-5, 0))
    assert cold == greedy


@pytest.mark.parametrize("device", DEVICES)
def test_greedy_takes_the_first_of_tied_logits(tmp_path, device):
    peer = models.randomized(models.settings_of("mistral"))
    # A row with one weight gives the same logit in any order of summing.
    peer.lm_head.weight.copy_(torch.eye(50, 96).repeat(4, 1))
    peer.save_pretrained(tmp_path)
    for answer in generate(models.load(tmp_path, device), PROMPTS[:1] * 4, 16):
        models.assert_greedy(peer, PROMPTS[0], answer)


@pytest.mark.parametrize(
    ("words", "prompt", "count"),
    [
        ("token 200", [5, 200], 1),
        ("token -1", [-1, 5], 1),
        ("must have a token", [], 1),
        ("`count`", [5], 0),
        ("context of 32", [5] * 30, 3),
    ],
)
def test_a_bad_request_is_refused(words, prompt, count):
    engine = Engine(llama(), Limits(1, 32))
    with pytest.raises(ValueError, match=words):
        engine.submit(prompt, count)
    request = engine.submit([5] * 30, 2)
    assert list(itertools.chain(*engine.run())) == [request, request]


@pytest.mark.parametrize("device", DEVICES)
def test_the_compiled_model_equals_the_eager_one(tmp_path, device, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    importlib.import_module("infini.ops.torch")
    model = llama(device)
    eager, _ = models.logits_and_answer(model, PROMPTS[0], 2)
    model.logits = torch.compile(model.logits, fullgraph=True, dynamic=True)
    compiled, _ = models.logits_and_answer(model, PROMPTS[0], 2)
    assert torch.equal(compiled, eager)
