"""What `INFINI_OPS_VLLM` turns on, and what stops a start."""

import pytest

_LOAD = "import vllm.plugins; vllm.plugins.load_general_plugins()"


@pytest.mark.parametrize("value", ["", "0"])
def test_without_the_variable_the_entry_points_import_nothing_heavy(vllm, value):
    program = """
import importlib.metadata, sys
points = importlib.metadata.distribution("infiniops").entry_points
assert [point.load()() for point in points] == [None, None]
assert not {"torch", "vllm", "infini.ops"} & set(sys.modules)
"""
    result = vllm.python("-c", program, INFINI_OPS_VLLM=value)
    assert not result.returncode, result.stdout


def test_a_list_turns_on_only_its_parts(vllm):
    folder, peer = vllm.tiny("qwen3")
    run = vllm.generate(folder, dict(INFINI_OPS_VLLM="attention, RoPE"))
    run.assert_agrees(peer)
    assert run.operators == {
        "FlashAttnVarlenFunc",
        "ReshapeAndCacheFlash",
        "RotaryEmbedding",
    }
    assert run.summary.startswith("runs attention, rope. vLLM runs")


def test_vllms_compiler_can_trace_the_norms(vllm):
    """On a GPU it does so to lower them. Its CPU platform calls them as they are."""
    program = """
import torch, vllm.ir
from torch.fx.experimental.proxy_tensor import make_fx
x, residual, weight = torch.ones(2, 8), torch.ones(2, 8), torch.ones(8)
for name, rows in [("rms_norm", [x]), ("fused_add_rms_norm", [x, residual])]:
    ours = getattr(vllm.ir.ops, name).impls["infini"].func_impl_fn
    traced = make_fx(lambda *given: ours(*given, 1e-5), tracing_mode="fake")
    assert f"infini.{name}" in traced(*rows, weight).code
"""
    result = vllm.python("-c", _LOAD + program)
    assert not result.returncode, result.stdout


@pytest.mark.parametrize("is_quantized", [False, True])
def test_the_compilers_pass_moves_an_activation_into_its_gemm(vllm, is_quantized):
    """vLLM runs it only on a GPU."""
    program = f"""
import torch
from infini import ops
from infini.ops_vllm._passes import GateFusion
x, weight, bias, linear = torch.randn(3, 32), torch.randn(64, 32), torch.randn(64), ops.linear
if {is_quantized}:
    blocks = torch.randint(4, 48, (64, 18), dtype=torch.uint8)
    weight, linear = ops.pack_weight("q4_0", blocks=blocks), ops.quantized_linear
def mlps(x):
    shared = linear(x, weight)
    gated = ops.silu_and_mul(linear(x, weight, bias)), ops.gelu_and_mul(linear(-x, weight), "tanh")
    return *gated, ops.gelu_and_mul(linear(2 * x, weight)), ops.silu_and_mul(shared), shared
expected = mlps(x)
options = dict(post_grad_custom_post_pass=GateFusion())
compiled = torch.compile(mlps, fullgraph=True, dynamic=True, options=options)
print("Compiled:", flush=True)
torch.testing.assert_close(compiled(x), expected, rtol=2e-5, atol=1e-5)
"""
    result = vllm.python("-c", _LOAD + program)
    assert not result.returncode, result.stdout
    trace = result.stdout.partition("Compiled:")[2]
    assert (trace.count("SiluAndMul"), trace.count("GeluAndMul")) == (1, 0)


_GONE = """
import vllm.model_executor.layers.fused_moe.routed_experts as module
del module.RoutedExperts._get_quant_method
"""
_GROWN = """
import vllm.v1.attention.backend as module
module.AttentionMetadataBuilder.build = lambda self, common_attn_metadata, mask: None
"""
_GROWN_PRODUCT = """
import vllm.model_executor.layers.linear as module
module.UnquantizedLinearMethod.apply = lambda self, layer, x, bias, scale: None
"""
_GROWN_WRITE = """
import vllm.v1.attention.backends.triton_attn as module
module.TritonAttentionImpl.do_kv_cache_update = lambda self, layer, key, scale: None
"""


@pytest.mark.parametrize(
    ("program", "variables", "message"),
    [
        ("", dict(INFINI_OPS_VLLM="atention"), "has no part 'atention'"),
        (_GONE, {}, "RoutedExperts has no _get_quant_method. It is tested with"),
        (_GROWN, {}, "build also takes mask. It is tested with"),
        (_GROWN_PRODUCT, {}, "UnquantizedLinearMethod.apply also takes scale"),
        (_GROWN_WRITE, {}, "do_kv_cache_update also takes scale"),
    ],
    ids=["part", "gone", "grown", "grown_product", "grown_write"],
)
def test_a_start_is_refused_with_its_cause(vllm, program, variables, message):
    result = vllm.python("-c", program + _LOAD, **variables)
    assert result.returncode
    assert message in result.stdout
