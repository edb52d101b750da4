"""One prompt among 200 random batches."""

import random

_PROMPT = list(range(3, 43))


def _batches(count):
    """Puts the prompt among others, which also decide where its chunks end."""
    draws = random.Random(0)
    for _ in range(count):
        lengths = [draws.randint(1, 39) for _ in range(draws.randint(0, 3))]
        batch = [draws.choices(range(200), k=length) for length in lengths]
        batch.insert(draws.randint(0, len(batch)), _PROMPT)
        yield batch


def assert_one_set_of_logits(vllm, folder, variables, **options):
    run = vllm.generate(
        folder,
        variables,
        batches=list(_batches(200)),
        sampling=dict(max_tokens=2, logprobs=20),
        logprobs_mode="raw_logits",
        **options,
    )
    answers = [answer for answer in run.answers if answer["prompt"] == _PROMPT]
    assert len(answers) == 200
    assert {answer["cached"] for answer in answers} == {0, 32}
    assert all(answer["best"] == answers[0]["best"] for answer in answers)
