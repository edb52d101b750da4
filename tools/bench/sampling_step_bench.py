"""A decode step's whole way from logits to tokens: penalties, filters and a draw."""

import os
from typing import Any

import torch

from infini import ops

from . import sampling
from .case import Case, Family, Random
from .contenders import Call, Contender, allocating, vllm

FAMILY = Family.SAMPLING

_PROMPT, _OUTPUT = 2048, 512
_TOP_K = 50


def cases(device: str) -> list[Case]:
    def arguments(rows: int, vocab: int) -> list[Any]:
        return [
            Random(rows, vocab, std=3),
            *(sampling.tokens(rows, length, vocab) for length in (_PROMPT, _OUTPUT)),
            *(sampling.for_each(rows, x) for x in (0.5, 0.25, 1.1, 0.7, _TOP_K, 0.9)),
        ]

    note = f", {_PROMPT} + {_OUTPUT} tokens, k {_TOP_K}, p 0.9"
    return sampling.vocabulary_cases(device, arguments, note)


def _scaled(logits: torch.Tensor, *settings: torch.Tensor) -> torch.Tensor:
    *penalties, temperature, _, _ = settings
    return sampling.penalized(logits.float(), *penalties) / temperature[:, None]


def is_right(tokens: torch.Tensor, *inputs: torch.Tensor) -> bool:
    return sampling.may_be_drawn(tokens, _scaled(*inputs), _TOP_K, 0.9)


def reference(*inputs: torch.Tensor) -> torch.Tensor:
    return sampling.drawn(_scaled(*inputs), _TOP_K, inputs[-1][:, None])


def _infiniops(logits: torch.Tensor, *settings: torch.Tensor) -> Any:
    prompt, output, presence, frequency, repetition, temperature, k, p = settings
    wide = ops.cast(logits, torch.float32)  # As vLLM does, and it spares `logits`.
    ops.apply_penalties(wide, prompt, output, presence, frequency, repetition)
    return ops.top_k_top_p_sampling_from_logits(
        wide, k, p, seed=1, temperature=temperature
    )


def _vllm(logits: torch.Tensor, *settings: torch.Tensor) -> Call:
    """Its `Sampler`, spared the upload of the output tokens at each step."""
    prompt, output, presence, frequency, repetition, temperature, k, p = settings
    os.environ["VLLM_USE_FLASHINFER_SAMPLER"] = "0"  # That one is another peer.
    penalize = vllm("model_executor.layers.utils").apply_penalties
    sampler = vllm("v1.sample.sampler").Sampler()
    sampler.apply_penalties = lambda wide, *_: penalize(wide, *settings[:5])
    metadata = vllm("v1.sample.metadata").SamplingMetadata(
        temperature=temperature,
        all_greedy=False,
        all_random=True,
        top_p=p,
        top_k=k,
        generators={},
        max_num_logprobs=None,
        no_penalties=False,
        prompt_token_ids=prompt,
        frequency_penalties=frequency,
        presence_penalties=presence,
        repetition_penalties=repetition,
        output_token_ids=output,
        allowed_token_ids_mask=None,
        bad_words_token_ids={},
        logitsprocs=vllm("v1.sample.logits_processor").LogitsProcessors(),
    )

    def call() -> Any:
        # It would work in place on float32.
        wide = logits.to(torch.float32, copy=True)
        return sampler(wide, metadata).sampled_token_ids[:, 0]

    return call


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(_infiniops),
    "torch": allocating(reference),
    "vllm_triton": _vllm,
}
