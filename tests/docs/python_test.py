"""Runs the manual's Python examples, with the names that each takes for granted."""

import os
import re
from pathlib import Path

import pytest
import torch
import transformers

from infini import ops
from tests.docs.blocks import blocks, pages
from tests.harness.devices import GPU, NEEDS_GPU

_NEEDS_TRITON = pytest.mark.skipif(
    ops._C._gpu_platform != "nvidia", reason="this build has no Triton backend"
)
close = torch.testing.assert_close


def run(page, number, device="cpu", **given):
    """Returns the names after the block has run."""
    torch.manual_seed(0)
    names = {k: torch.randn(8, 8, device=device) for k in ("a", "b", "x", "out")}
    names |= dict(ops=ops, torch=torch, weight=torch.randn(8, device=device)) | given
    exec(blocks(page, "python")[number], names)
    return type("Names", (), names)


def rms_norm(x, weight):
    return torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-5)


def test_the_readme_shows_transformers_as_its_page_does():
    assert blocks("README", "python")[0] == blocks("transformers", "python")[0]


def test_every_example_has_a_test():
    counts = {
        page: tuple(len(blocks(page, *kind)) for kind in (["python"], ["c", "cpp"]))
        for page in pages()
    }
    assert {page: count for page, count in counts.items() if any(count)} == {
        "README": (2, 1),  # wheel_test and install_test run the last two.
        "adding-a-kernel": (0, 4),
        "adding-an-operator": (3, 2),
        "attention": (3, 0),
        "batch-invariance": (1, 0),
        "c": (0, 2),
        "cpp": (0, 7),
        "experts": (3, 0),
        "fusions": (5, 0),
        "lora": (1, 0),
        "migrating": (1, 0),
        "operators": (2, 0),
        "python": (3, 0),
        "quantized-weights": (1, 0),
        "recurrent": (1, 0),
        "sampling": (2, 0),
        "torch": (3, 1),  # bridge_test runs the C++.
        "transformers": (2, 0),
        "triton": (3, 0),
    }


@pytest.mark.parametrize("page", pages().values(), ids=str)
def test_links_lead_to_a_heading_of_a_page(page):
    for name, anchor in re.findall(
        r"\]\(([\w./-]+\.md)?(?:#(\S+?))?\)", page.read_text()
    ):
        target = Path(os.path.normpath(page.parent / name)) if name else page
        if target.parent.name == "docs" or anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
            assert not anchor or anchor in slugs, (target, anchor)


def test_the_files_of_relu_are_shown_as_they_are():
    page = pages()["adding-an-operator"].read_text()
    shown = dict(
        re.findall(r"^`(ops/relu/\S+)`\n\n```\w+\n(.*?)^```", page, re.S | re.M)
    )
    assert shown == {str(path): path.read_text() for path in Path("ops/relu").iterdir()}


def test_the_lines_of_a_kernel_are_shown_as_they_are():
    sources = [path for path in Path("ops/kernels").rglob("*") if path.is_file()]
    code = "".join("".join(path.read_text().split()) for path in sources)
    for block in blocks("adding-a-kernel", "cpp"):
        assert "".join(block.split()) in code


def test_functions():
    after = run("python", 0)
    close(after.out, after.a + after.b)
    close(after.y, rms_norm(after.x, after.weight))


def test_workspace():
    after = run("python", 1, weight=torch.randn(5, 8))
    assert after.size == 0
    close(after.y, after.x @ after.weight.T)


def test_operator_objects():
    after = run("python", 2)
    close(after.out, rms_norm(after.x, after.weight))


def test_migrating():
    after = run("migrating", 0)
    close(after.out, after.a - after.b)
    assert ops.Add.active_implementation_indices("cpu") == [0, 8]


def attention(q, k, v, **options):
    """Takes `[length, heads, size]`, and computes in float32."""
    out = torch.nn.functional.scaled_dot_product_attention(
        *(x.float().transpose(0, 1) for x in (q, k, v)), enable_gqa=True, **options
    )
    return out.transpose(0, 1).to(q.dtype)


def test_attention_over_a_float8_cache():
    after = run("attention", 0)
    k, v = 0.5 * after.k.float(), 2 * after.v.float()
    close(after.out[:5], attention(after.q[:5], k[3, :5], v[3, :5], is_causal=True))
    decoded = (x[[0, 7, 2]].flatten(0, 1)[:40] for x in (k, v))
    close(after.out[5:], attention(after.q[5:], *decoded))
    assert after.lse.shape == (8, 6)


def test_sparse_mla():
    after = run("attention", 1)
    keys = after.cache.flatten(0, 1)[[3, 200]]
    expected = attention(after.q[0, :1], keys, keys[..., :512], scale=192**-0.5)
    close(after.out[0, :1], expected)


def test_a_tree_of_drafts():
    after = run("attention", 2)
    seen = [*range(48), 49]
    expected = attention(after.q[0, 2:], after.k[0, seen], after.v[0, seen])
    close(after.out[0, 2:], expected)


def test_tf32():
    after = run("operators", 0, weight=torch.randn(5, 8))
    close(after.y, after.x @ after.weight.T)


@NEEDS_GPU
def test_sampling_in_a_graph():
    after = run(
        "operators",
        1,
        graph=torch.cuda.CUDAGraph(),
        logits=torch.zeros(64, 1000, device=GPU),
        seeds=torch.arange(64, device=GPU),
        steps=torch.zeros(64, dtype=torch.int64, device=GPU),
    )
    draws = [(after.graph.replay(), after.tokens.tolist())[1] for _ in range(2)]
    assert draws[0] != draws[1] and after.steps.tolist() == [2] * 64


def test_quantized_weights():
    qweight, qzeros = torch.full([8, 2], 0x55555555), torch.full([1, 2], 0x33333333)
    tensors = dict(qweight=qweight.int(), qzeros=qzeros.int(), scales=torch.rand(1, 16))
    after = run("quantized-weights", 0, **tensors)
    close(after.matrix, 2 * after.scales.T.expand(16, 8))
    close(after.y, after.x @ after.matrix.T)


def test_a_layer_of_experts():
    w1, w2 = torch.randn(6, 8), torch.randn(8, 3)
    stacks = dict(w1=w1.expand(4, 6, 8), w2=w2.expand(4, 8, 3))
    after = run("experts", 0, logits=torch.randn(8, 4), **stacks)
    gate, up = (after.x @ w1.T).chunk(2, 1)
    close(after.y, (gate * gate.sigmoid() * up) @ w2.T)


def test_quantized_products():
    weight = torch.randn(5, 8).to(torch.float8_e4m3fn)
    after = run("experts", 1, weight=weight, weight_scales=torch.rand(1, 5))
    factors = after.x_fp8.float() * after.scales, weight.float().T * after.weight_scales
    close(factors[0], after.x, rtol=2**-4, atol=1e-3)
    close(after.y, torch.mm(*factors))


def test_scales_aligned_for_tma():
    weight, blocks = (
        torch.randn(8, 256).to(torch.float8_e4m3fn),
        torch.tensor([[1, 0.5]]),
    )
    after = run("experts", 2, x=torch.randn(5, 256), weight=weight, block_scales=blocks)
    assert after.scales.stride() == (1, 8)
    scales = after.scales.repeat_interleave(128, 1)
    close(after.x_fp8.float() * scales, after.x, rtol=2**-4, atol=1e-3)
    matrix = weight.float() * blocks.repeat_interleave(128, 1)
    close(after.y, (after.x_fp8.float() * scales) @ matrix.T, rtol=1e-4, atol=1e-4)


def test_a_step_of_the_sampler():
    after = run("sampling", 0)
    assert after.tokens[0] in (0, 2)
    assert after.tokens[1] == after.logits[1].argmax()
    assert after.ids[:, 0].tolist() == after.tokens.tolist()
    assert sorted(after.ids[0, 1:3].tolist()) == [0, 2]
    close(after.logprobs, after.logits.log_softmax(1).gather(1, after.ids.long()))


def test_speculative_decoding():
    after = run("sampling", 1)
    assert ((after.p > 0).sum(2) <= 50).all()
    assert after.emitted.tolist() == ((after.out >= 0).sum(1) - 1).tolist()
    assert after.emitted[1] <= 2


def test_from_the_qkv_projection_to_attention():
    after = run("fusions", 0)
    _, k, v = after.qkv.view(3, 12, 64).split([8, 2, 2], dim=1)
    assert after.keys[1, 7:9].equal(k[:2]) and after.values[1, 7:9].equal(v[:2])
    assert after.keys.count_nonzero() == k[:2].numel()
    # Position 0 rotates nothing.
    close((after.q[2] / after.q_weight).square().mean(-1), torch.ones(8))


def test_quantized_outputs():
    after = run("fusions", 1)
    norm = rms_norm(after.residual, torch.ones(256))
    close(after.x_fp8.float() * after.x_scales, norm, rtol=2**-4, atol=1e-3)
    steps = ops.silu_and_mul(after.gate_up) / after.h_scales.repeat_interleave(128, 1)
    close(after.h_int8.float(), steps, rtol=0, atol=0.501)


def test_the_gated_norm():
    after = run("fusions", 2)
    groups = (after.x * after.z * after.z.sigmoid()).view(5, 4, 64)
    close(after.y, torch.rms_norm(groups, [64], eps=1e-6).flatten(1) * after.weight)


def test_gemmas_norm_and_a_float32_residual():
    after = run("fusions", 3)
    close(after.x, rms_norm(after.residual, 1 + after.weight.float()).bfloat16())


def test_mrope():
    after = run("fusions", 4)
    time, height, width = after.angles[after.positions]
    angles = torch.cat([time[:, :16], height[:, 16:40], width[:, 40:]], dim=1)
    cos, sin = angles.cos(), angles.sin()
    close(after.q, torch.cat([cos - sin, cos + sin], dim=1))


def test_lora():
    after = run("lora", 0)
    updates = torch.cat([b @ a for a, b in zip(after.a, after.b, strict=True)], dim=1)
    expected = 0.5 * torch.einsum("tnk,tk->tn", updates[after.adapters], after.x)
    expected[2] = 0
    close(after.qkv, expected, rtol=1e-5, atol=1e-4)


def test_autograd():
    after = run("torch", 0)
    close(after.y, rms_norm(after.x, after.weight))


def test_aten():
    after = run("torch", 1, logits=torch.randn(3, 20))
    close(after.out, after.a - after.b)
    close((after.values, after.indices), tuple(after.logits.kthvalue(5)))


def test_compiling():
    # Inductor would take half a minute to set up its C++ compiler.
    after = run("torch", 2, layer=lambda x, weight: ops.rms_norm(x, weight, 1e-5))
    with torch.compiler.set_stance(force_backend="aot_eager"):
        close(after.layer(after.x, after.weight), rms_norm(after.x, after.weight))


@pytest.mark.parametrize(
    ("number", "operator"), [(0, ops.FlashAttnFunc), (1, ops.RmsNorm)]
)
def test_a_model_of_transformers(number, operator, tmp_path):
    config = transformers.LlamaConfig(
        vocab_size=50, hidden_size=64, intermediate_size=64, num_hidden_layers=1
    )
    original = transformers.LlamaForCausalLM(config)
    original.save_pretrained(tmp_path)
    auto = transformers.AutoModelForCausalLM
    after = run("transformers", number, AutoModelForCausalLM=auto, name=tmp_path)
    tokens = torch.tensor([[1, 2, 3]])
    operator.clear_cache()
    with torch.no_grad():
        close(after.model(tokens).logits, original(tokens).logits)
    assert operator.cache_size()


@pytest.fixture
def soft_cap(tmp_path, monkeypatch):
    monkeypatch.setenv("INFINI_OPS_TRITON_CACHE_DIR", str(tmp_path))
    from examples.triton.own_kernel import soft_cap

    return soft_cap


@_NEEDS_TRITON
@NEEDS_GPU
def test_triton_operators(soft_cap):
    after = run("triton", 0, GPU)
    close(after.out, after.a + after.b)


@_NEEDS_TRITON
@NEEDS_GPU
def test_a_triton_function(soft_cap):
    logits = 50 * torch.randn(5000, device=GPU)
    after = run("triton", 1, soft_cap=soft_cap, logits=logits.clone(), n=5000)
    close(after.logits, 30 * torch.tanh(logits / 30), rtol=0, atol=1e-4)


@_NEEDS_TRITON
def test_precompiling(soft_cap, tmp_path):
    given = dict(x_on_cpu=torch.ones(64), n=64, config={"constexprs": {"BLOCK": 64}})
    run("triton", 2, kernel=ops.TritonKernel(soft_cap), **given)
    assert len(list(tmp_path.glob("v1/*/*"))) == 1


def test_recurrent_layers():
    names = run("recurrent", 0)
    options = {k: v for k, v in names.layer.items() if "state" not in k}
    pairs = zip(names.prompts, names.steps, strict=True)
    second = [torch.cat([prompts[:, 7:], steps[:, 1:]], 1) for prompts, steps in pairs]
    out, state = ops.chunk_gated_delta_rule(*second, output_final_state=True, **options)
    assert torch.equal(names.out[0, 1], out[0, -1])
    assert torch.equal(names.pool[2], state[0])


def test_batch_invariance():
    try:
        run("batch-invariance", 0)
        assert ops.is_batch_invariant()
    finally:
        ops.set_batch_invariant(False)
