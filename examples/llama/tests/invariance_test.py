"""With batch invariance, a request's logits do not depend on what else is served."""

import random

import pytest
import torch

from examples.llama.engine import Engine
from examples.llama.sampling import Sampling
from examples.llama.scheduler import Limits
from examples.llama.tests import models_testing as models
from infini import ops
from tests.harness.promises_batch import batch_invariance

_PROMPT, _COUNT = models.PROMPTS[2], 3


def _logits_in_a_random_batch(model, draws):
    """The others decide the prompt's seat, its pages, and where its chunks end."""
    limits = Limits(draws.randint(1, 12), 64, step_tokens=draws.randint(16, 96))
    prompts = [
        draws.choices(range(200), k=draws.randint(1, 20))
        for _ in range(draws.randint(0, limits.sequences))
    ]
    prompts.insert(draws.randint(0, len(prompts)), _PROMPT)
    rows = []

    class Recording(Sampling):
        def draw(self, logits, seeds, lengths):
            rows.append(logits[(seeds == 1) & (lengths >= len(_PROMPT))])
            return super().draw(logits, seeds, lengths)

    engine = Engine(model, limits, Recording())
    engine.runner.graphs = None
    for prompt in prompts:
        engine.submit(prompt, _COUNT, seed=prompt is _PROMPT)
    list(engine.run())
    logits = torch.cat(rows)
    assert len(logits) == _COUNT
    return tuple(logits.flatten().tolist())


def _distinct_logits(model, batches):
    draws = random.Random(0)
    return {_logits_in_a_random_batch(model, draws) for _ in range(batches)}


@pytest.mark.parametrize("device", models.DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("name", "batches"),
    [
        *(("llama", 200), ("qwen3_moe", 200)),
        *((name, 20) for name in ["gemma3", "gpt_oss", "deepseek_v3", "qwen3_next"]),
    ],
)
def test_one_prompt_among_random_batches_has_one_set_of_logits(
    name, batches, dtype, device
):
    with batch_invariance():
        model = models.load(models.tiny(name)[0], device, dtype)
        assert len(_distinct_logits(model, batches)) == 1


def test_without_the_switch_those_batches_change_its_logits():
    assert not ops.is_batch_invariant()
    assert len(_distinct_logits(models.load(models.tiny("llama")[0]), 20)) > 1
