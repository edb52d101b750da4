"""Each family of the Llama example, in vLLM."""

import pytest

_DELTA_RULE = {
    "CausalConv1dFn",
    "CausalConv1dUpdate",
    "ChunkGatedDeltaRule",
    "FusedRecurrentGatedDeltaRule",
    "RmsNormGated",
}


@pytest.mark.parametrize(
    ("name", "operators"),
    [
        ("llama3", {"Linear", "FlashAttnVarlenFunc"}),
        ("mistral", {"RotaryEmbedding", "FlashAttnVarlenFunc"}),
        ("qwen3_moe", {"FusedExperts"}),
        ("gemma3", {"GeluAndMul", "FlashAttnVarlenFunc"}),
        ("gpt_oss", {"FusedExperts", "FlashAttnVarlenFunc"}),
        ("qwen3_next", {"FusedExperts", *_DELTA_RULE}),
    ],
)
def test_a_family_gives_transformers_tokens(vllm, name, operators):
    folder, peer = vllm.tiny(name)
    run = vllm.generate(folder)
    run.assert_agrees(peer)
    assert run.operators >= operators


def test_mla_decodes_where_it_is_named(vllm):
    folder, peer = vllm.tiny("deepseek_v3")
    run = vllm.generate(
        folder,
        dict(INFINI_OPS_VLLM="1,mla"),
        enable_prefix_caching=False,
        max_num_batched_tokens=512,
    )
    run.assert_agrees(peer)
    assert run.operators >= {"ConcatAndCacheMla", "FlashMlaWithKvcache", "FusedExperts"}
