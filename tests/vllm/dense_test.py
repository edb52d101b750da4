def test_a_dense_model_gives_transformers_tokens_on_our_kernels(vllm):
    folder, peer = vllm.tiny("qwen3")
    run = vllm.generate(folder)
    run.assert_agrees(peer)
    assert run.answers[3]["cached"] == 64
    assert run.operators == {
        "FlashAttnVarlenFunc",
        "FusedAddRmsNorm",
        "Linear",
        "ReshapeAndCacheFlash",
        "RmsNorm",
        "RotaryEmbedding",
        "SiluAndMul",
    }
    assert run.summary.startswith("runs attention, linear, norm, rope, activation.")
