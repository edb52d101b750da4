"""Streams a Llama-family model's answer to a prompt."""

import itertools
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from absl import app, flags

from examples.llama import config, options, parallel
from examples.llama.generation import Sampling, generate

_PROMPT = flags.DEFINE_multi_string(
    "prompt", "Why is the sky blue?", "Give several to run them as one batch."
)
_CHAT = flags.DEFINE_bool("chat", True, "Use the model's chat template, if it has one.")
_TOKENS = flags.DEFINE_integer("tokens", 256, "The most to generate.", lower_bound=1)
_TEMPERATURE = flags.DEFINE_float("temperature", 0, "0 is greedy.", lower_bound=0)
_TOP_K = flags.DEFINE_integer("top_k", 50, "0 is no limit.", lower_bound=0)
_TOP_P = flags.DEFINE_float("top_p", 1, "1 is no limit.", 0, 1)
_SEED = flags.DEFINE_integer("seed", 0, "Equal seeds repeat a text.", lower_bound=0)
flags.adopt_module_key_flags(options)


class _Numbers:
    """The tokenizer of a random model: bytes go in, and numbers come out."""

    chat_template = None

    def encode(self, text: str) -> list[int]:
        return list(text.encode())

    def decode(self, tokens: list[int], **_: object) -> str:
        return " ".join(map(str, tokens))


def _tokenizer(folder: Path | None) -> Any:
    if not folder:
        return _Numbers()
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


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
    model, folder = options.load()
    if parallel.rank() > 0:  # All ranks draw the same tokens.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with options.loading():
        tokenizer = _tokenizer(folder)
        stops, penalty = config.read_decoding(folder) if folder else config.Decoding()
    prompts = [_encode(tokenizer, text) for text in _PROMPT.value]
    if not all(prompts):
        raise app.UsageError("--prompt must not be empty.")
    sampling = Sampling(
        _TEMPERATURE.value, _TOP_K.value, _TOP_P.value, _SEED.value, penalty
    )

    # The first answer is printed as it comes, and the others once all have ended.
    streamer = transformers.TextStreamer(tokenizer)
    steps, times, running = [], [], set(range(len(prompts)))
    for tokens in generate(model, prompts, _TOKENS.value, sampling):
        steps.append(tokens)
        times.append(time.perf_counter())
        running -= {i for i, token in enumerate(tokens) if token in stops}
        if 0 in running:
            streamer.put(torch.tensor(tokens[:1]))
        if not running:
            break
    streamer.end()
    for answer in list(zip(*steps, strict=True))[1:]:
        said = itertools.takewhile(lambda token: token not in stops, answer)
        print(f"\n{tokenizer.decode(list(said))}")
    if len(steps) > 1 and parallel.rank() == 0:
        speed = (len(steps) - 1) / (times[-1] - times[0])
        print(f"\n{speed:.1f} tokens/s for each prompt", file=sys.stderr)


if __name__ == "__main__":
    app.run(main)
