"""The fused operators, against transformers' layers and against our separate calls."""

import pytest
import torch
from torch.testing import assert_close
from transformers.models.gemma3 import modeling_gemma3
from transformers.models.mamba2.modeling_mamba2 import MambaRMSNormGated
from transformers.models.qwen2_vl import modeling_qwen2_vl
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated
from transformers.models.qwen3_vl import modeling_qwen3_vl
from transformers.models.zamba2.modeling_zamba2 import Zamba2RMSNormGated

from infini import ops
from tests.harness.compare import assert_same_bits


@pytest.fixture(autouse=True)
def _seeded_inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def randomized(layer):
    layer.weight.normal_()
    return layer


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("layer", "options"),
    [
        (Qwen3NextRMSNormGated(384), {}),
        (MambaRMSNormGated(384), dict(norm_before_gate=False)),
        (Zamba2RMSNormGated(384, 96), dict(norm_before_gate=False, group_size=96)),
    ],
    ids=["qwen3_next", "mamba2", "zamba2"],
)
def test_the_gated_norm_equals_transformers(layer, options, dtype):
    layer = randomized(layer.to(dtype))
    x, z = torch.randn(2, 3, 5, 384, dtype=dtype)
    assert_close(ops.rms_norm_gated(x, layer.weight, z=z, **options), layer(x, z))


def test_a_zero_centered_weight_equals_gemmas():
    layer = randomized(modeling_gemma3.Gemma3RMSNorm(64))
    x, residual = torch.randn(2, 5, 64)
    assert_close(ops.rms_norm(x, layer.weight, zero_centered_weight=True), layer(x))
    expected = layer(x + residual)
    ops.fused_add_rms_norm(x, residual, layer.weight, zero_centered_weight=True)
    assert_close(x, expected)


@pytest.mark.parametrize("interleaved", [False, True], ids=["qwen2_vl", "qwen3_vl"])
def test_mrope_equals_transformers(interleaved):
    if interleaved:
        config = modeling_qwen3_vl.Qwen3VLTextConfig()
        layer = modeling_qwen3_vl.Qwen3VLTextRotaryEmbedding(config)
    else:
        config = modeling_qwen2_vl.Qwen2VLTextConfig()
        layer = modeling_qwen2_vl.Qwen2VLRotaryEmbedding(config)
    positions, (q, k) = torch.randint(50, [3, 2, 5]), torch.randn(2, 2, 5, 4, 128)
    expected = modeling_qwen3_vl.apply_rotary_pos_emb(
        q, k, *layer(q, positions), unsqueeze_dim=2
    )
    angles = torch.outer(torch.arange(50), layer.inv_freq)
    table = torch.cat([angles.cos(), angles.sin()], dim=1)
    options = dict(mrope_section=layer.mrope_section, mrope_interleaved=interleaved)
    ops.rotary_embedding(positions, q, k, table, 128, **options)
    assert_close((q, k), expected)


def test_qk_norm_and_rope_equal_gemmas():
    norms = [randomized(modeling_gemma3.Gemma3RMSNorm(64)) for _ in "qk"]
    qkv, angles = torch.randn(5, 8 * 64), 7 * torch.rand(5, 32)
    q, k, v = qkv.view(5, 8, 64).split([4, 2, 2], dim=1)
    cos, sin = angles.cos(), angles.sin()
    rotated = modeling_gemma3.apply_rotary_pos_emb(
        norms[0](q), norms[1](k), cos.tile(2), sin.tile(2)
    )
    expected = torch.cat([*rotated, v], dim=1).flatten(1)
    inputs = *(norm.weight for norm in norms), torch.cat([cos, sin], 1), torch.arange(5)
    ops.fused_qk_norm_rope(qkv, *inputs, 4, 2, 2, 64, zero_centered_weight=True)
    assert_close(qkv, expected)


@pytest.mark.parametrize("is_neox", [True, False])
def test_with_no_norm_the_rotation_is_rotary_embeddings(is_neox):
    qkv, table = torch.randn(5, 8 * 64).bfloat16(), torch.rand(9, 48)
    positions, expected = torch.tensor([8, 0, 3, 3, 1]), qkv.clone()
    q, k, _ = expected.split([256, 128, 128], dim=1)
    ops.rotary_embedding(positions, q, k, table, 64, is_neox)
    # In vLLM's order.
    ops.fused_qk_norm_rope(
        qkv, 4, 2, 2, 64, 1e-6, None, None, table, is_neox, positions
    )
    assert_same_bits(qkv, expected)


@pytest.mark.parametrize(
    ("dtype", "quantize"),
    [(torch.float8_e4m3fn, ops.scaled_fp8_quant), (torch.int8, ops.scaled_int8_quant)],
    ids=["float8", "int8"],
)
def test_in_float32_quantized_outputs_are_those_of_separate_calls(dtype, quantize):
    x, weight = torch.randn(5, 2200), torch.randn(2200)
    for fused, results in [
        (ops.rms_norm_quant(x, weight, quant_dtype=dtype), ops.rms_norm(x, weight)),
        (ops.act_and_mul_quant(x, quant_dtype=dtype), ops.silu_and_mul(x)),
    ]:
        for result, expected in zip(fused, quantize(results), strict=True):
            assert_same_bits(result, expected)
