"""Streams a model's answer to a prompt."""

import os
import random
import sys
import time
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from absl import app, flags

from examples.llama import options, parallel
from examples.llama.sampling import Sampling

_PROMPT = flags.DEFINE_multi_string(
    "prompt", "Why is the sky blue?", "Give several to run them as one batch."
)
_CHAT = flags.DEFINE_bool("chat", True, "Use the model's chat template, if it has one.")
_TOKENS = flags.DEFINE_integer("tokens", 256, "The most to generate.", lower_bound=1)
_TEMPERATURE = flags.DEFINE_float("temperature", 0, "0 is greedy.", lower_bound=0)
_TOP_K = flags.DEFINE_integer("top_k", 50, "0 is no limit.", lower_bound=0)
_TOP_P = flags.DEFINE_float("top_p", 1, "1 is no limit.", 0, 1)
_SEED = flags.DEFINE_integer("seed", 0, "Equal seeds repeat a text.", lower_bound=0)
_BATCH = flags.DEFINE_integer(
    "batch", 128, "The most prompts to run at once.", lower_bound=1
)
flags.adopt_module_key_flags(options)


def _encode(tokenizer: Any, text: str) -> list[int]:
    if not (_CHAT.value and tokenizer.chat_template):
        return list(tokenizer.encode(text))
    chat = [{"role": "user", "content": text}]
    return list(
        tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    )


def main(argv: Sequence[str]) -> None:
    if len(argv) > 1:
        raise app.UsageError(f"Unexpected arguments: {' '.join(argv[1:])}")
    model, checkpoint = options.load()
    if parallel.rank() > 0:  # All ranks draw the same tokens.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with options.loading():
        tokenizer = checkpoint.tokenizer()
        stops, penalty = checkpoint.decoding()
    prompts = [_encode(tokenizer, text) for text in _PROMPT.value]
    if not all(prompts):
        raise app.UsageError("--prompt must not be empty.")
    sampling = Sampling(_TEMPERATURE.value, _TOP_K.value, _TOP_P.value, penalty)
    context = max(map(len, prompts)) + _TOKENS.value
    engine = options.engine(model, min(len(prompts), _BATCH.value), context, sampling)
    seeds = random.Random(_SEED.value)
    first, *others = (
        engine.submit(prompt, _TOKENS.value, stops, seeds.getrandbits(31))
        for prompt in prompts
    )

    # The first answer is printed as it comes, and the others once all have ended.
    streamer = transformers.TextStreamer(tokenizer)
    times = []
    for grown in engine.run():
        if grown:
            times.append(time.perf_counter())
        if first in grown and first.answer[-1] not in stops:
            streamer.put(torch.tensor(first.answer[-1:]))
    streamer.end()
    for request in others:
        said = [token for token in request.answer if token not in stops]
        print(f"\n{tokenizer.decode(said)}")
    if len(times) > 1 and parallel.rank() == 0:
        speed = (len(times) - 1) / (times[-1] - times[0])
        print(f"\n{speed:.1f} tokens/s for each prompt", file=sys.stderr)


if __name__ == "__main__":
    app.run(main)
