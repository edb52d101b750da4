"""Quantized checkpoints on two ranks, so that each tensor is also cut."""

import pytest

_SIZES = dict(
    hidden_size=256,
    intermediate_size=256,
    head_dim=128,
    num_attention_heads=2,
    num_hidden_layers=2,
)
# Every expert is chosen, since a half type's rounding could change a choice.
_EXPERTS = dict(moe_intermediate_size=256, num_experts=3, num_experts_per_tok=3)
_MODELS = {
    "dense": ("qwen2", {}),
    "experts": ("qwen3_moe", _EXPERTS | dict(mlp_only_layers=[])),
    "both": ("qwen3_moe", _EXPERTS),
}


@pytest.mark.parametrize(
    ("layers", "format"),
    [
        ("both", "awq"),
        ("dense", "gptq_symmetric"),
        ("experts", "gptq_symmetric"),
        ("both", "compressed_int4"),
        ("both", "compressed_fp8"),
        ("both", "fp8_by_tensor"),
        ("both", "fp8_by_block"),
    ],
)
def test_a_format_gives_the_tokens_of_its_dequantized_weights(vllm, layers, format):
    name, changes = _MODELS[layers]
    folder, peer = vllm.quantized(name, format, **_SIZES | changes)
    run = vllm.generate(folder, dtype="float16", tensor_parallel_size=2)
    run.assert_agrees(peer, tolerance=0.03)
    assert "QuantizedLinear" in run.operators
    assert ("FusedExperts" in run.operators) == (layers != "dense")
    assert "vLLM runs routing" in run.summary


def test_gpt_oss_in_mxfp4(vllm):
    # The second rank gets one group of three.
    folder, peer = vllm.quantized(
        "gpt_oss", "mxfp4", intermediate_size=96, num_experts_per_tok=5
    )
    run = vllm.generate(folder, dtype="bfloat16", tensor_parallel_size=2)
    run.assert_agrees(peer, tolerance=0.2)
    assert run.operators >= {"PackWeight", "FusedExperts"}
