import pytest

from tests.vllm import invariance


@pytest.mark.parametrize(
    ("name", "variable"),
    [("qwen3", "INFINI_OPS_BATCH_INVARIANT"), ("qwen3_moe", "VLLM_BATCH_INVARIANT")],
)
def test_one_prompt_among_200_batches_has_one_set_of_logits(vllm, name, variable):
    folder, _ = vllm.tiny(name)
    invariance.assert_one_set_of_logits(vllm, folder, {variable: "1"})
