"""vLLM's ways to run a model."""

import contextlib
import importlib.metadata
import socket
import subprocess
import sys
import time

import httpx
import pytest

from examples.llama.tests import models_testing as models
from tests.vllm import engines


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("qwen3", {}),
        ("qwen3_moe", {}),
        ("qwen3_moe", dict(enable_expert_parallel=True)),
    ],
)
def test_two_ranks(vllm, name, options):
    folder, peer = vllm.tiny(name)
    run = vllm.generate(folder, tensor_parallel_size=2, **options)
    run.assert_agrees(peer)
    assert ("FusedExperts" in run.operators) == ("moe" in name)


def test_torch_compile(vllm):
    folder, peer = vllm.tiny("qwen3_moe")
    run = vllm.generate(folder, enforce_eager=False)
    run.assert_agrees(peer)
    assert run.operators >= {"Linear", "FusedAddRmsNorm", "RotaryEmbedding"}


def test_a_float8_cache(vllm):
    folder, peer = vllm.tiny("qwen3")
    vllm.generate(folder, kv_cache_dtype="fp8").assert_agrees(peer, tolerance=0.3)


@pytest.mark.parametrize("name", ["qwen3", "qwen3_next"])
def test_speculative_decoding(vllm, name):
    folder, peer = vllm.tiny(name)
    drafts = dict(method="ngram", num_speculative_tokens=2, prompt_lookup_min=1)
    # A random model would reject every draft, so vLLM accepts some by lot.
    drafts.update(
        rejection_sample_method="synthetic", synthetic_acceptance_rates=[0.8, 0.4]
    )
    if name == "qwen3_next" and importlib.metadata.version("vllm").startswith("0.26"):
        with pytest.raises(AssertionError, match="wrong tokens with `ngram` drafts"):
            vllm.generate(folder, speculative_config=drafts)
        return
    run = vllm.generate(folder, speculative_config=drafts)
    assert run.shortfalls(peer).max() > 0.1, "no draft was accepted"


@contextlib.contextmanager
def _server(vllm, folder, log):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in (engines.OPTIONS | dict(host="127.0.0.1", port=port)).items()
    ]
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", folder]
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False
    )
    with log.open("w") as file, client:
        server = subprocess.Popen(
            [*command, *flags], env=vllm.environment, stdout=file, stderr=file
        )
        try:
            while server.poll() is None:
                with contextlib.suppress(httpx.ConnectError):
                    if client.get("/health").is_success:
                        break
                time.sleep(1)
            assert server.poll() is None, engines.without_trace(log.read_text())
            yield client
        finally:
            server.terminate()
            server.wait(120)


def test_the_server_completes_a_prompt(vllm, tmp_path):
    (folder, peer), log = vllm.tiny("qwen3"), tmp_path / "log"
    request = dict(prompt=[5, 9, 2], max_tokens=6, temperature=0, return_token_ids=True)
    with _server(vllm, folder, log) as client:
        reply = client.post("/v1/completions", json=request).raise_for_status().json()
    answer = reply["choices"][0]["token_ids"]
    assert len(answer) == 6
    models.assert_greedy(peer, [5, 9, 2], answer)
    assert engines.operators_in(log.read_text()) >= {"Linear", "FlashAttnVarlenFunc"}
