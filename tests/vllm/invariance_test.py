import random

import pytest

_PROMPT = list(range(3, 43))


def _batches(count):
    """Puts the prompt among others, which also decide where its chunks end."""
    draws = random.Random(0)
    for _ in range(count):
        lengths = [draws.randint(1, 39) for _ in range(draws.randint(0, 3))]
        batch = [draws.choices(range(200), k=length) for length in lengths]
        batch.insert(draws.randint(0, len(batch)), _PROMPT)
        yield batch


@pytest.mark.parametrize(
    ("name", "variable"),
    [("qwen3", "INFINI_OPS_BATCH_INVARIANT"), ("qwen3_moe", "VLLM_BATCH_INVARIANT")],
)
def test_one_prompt_among_200_batches_has_one_set_of_logits(vllm, name, variable):
    folder, _ = vllm.tiny(name)
    run = vllm.generate(
        folder,
        {variable: "1"},
        batches=list(_batches(200)),
        sampling=dict(max_tokens=2, logprobs=20),
        logprobs_mode="raw_logits",
    )
    answers = [answer for answer in run.answers if answer["prompt"] == _PROMPT]
    assert len(answers) == 200
    assert {answer["cached"] for answer in answers} == {0, 32}
    assert all(answer["best"] == answers[0]["best"] for answer in answers)
