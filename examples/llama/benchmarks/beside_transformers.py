"""Times greedy decoding beside transformers, and counts the tokens that agree."""

import copy
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

from examples.llama import options
from examples.llama.checkpoint import Checkpoint
from examples.llama.engine import Engine
from examples.llama.folder import Folder
from examples.llama.model import Model
from infini.ops.transformers import swap

_TEXT = "The history of computing begins long before the first electronic machine:"

Timed = tuple[list[int], list[float]]  # Tokens, and when each came.


def _run_ours(engine: Engine, prompt: list[int], count: int) -> Timed:
    request = engine.submit(prompt, count)
    return request.answer, [time.perf_counter() for grown in engine.run() if grown]


class _Clock:
    """A streamer for transformers, which gets the prompt and then each token."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        del self.times[0]


def _run_peer(peer: Any, prompt: list[int], count: int, **settings: str) -> Timed:
    clock = _Clock()
    tokens = peer.generate(
        torch.tensor([prompt], device=peer.device),
        max_new_tokens=count,
        streamer=clock,
        **settings,
    )
    return tokens[0, len(prompt) :].tolist(), clock.times


def _peer(checkpoint: Checkpoint, like: torch.Tensor) -> Any:
    auto: Any = transformers.AutoModelForCausalLM
    if isinstance(checkpoint, Folder):
        peer = auto.from_pretrained(checkpoint.path, dtype=like.dtype).to(like.device)
    else:
        with like.device:
            peer = auto.from_config(checkpoint.config, dtype=like.dtype)
    # Greedy, and with no token that ends the text.
    peer.generation_config = transformers.GenerationConfig()
    return peer.eval()


def compare(model: Model, checkpoint: Checkpoint, count: int, rounds: int) -> None:
    """Beside a GGUF file or a shape, transformers has plain, random weights."""
    prompt = checkpoint.tokenizer().encode(_TEXT)
    engine = options.engine(model, 1, len(prompt) + count)
    plain = _peer(checkpoint, model.embedding)
    swapped = swap(copy.deepcopy(plain))
    peer = functools.partial(_run_peer, plain, prompt, count)
    runs: dict[str, Callable[[], Timed]] = {
        "infiniops": functools.partial(_run_ours, engine, prompt, count),
        "transformers": peer,
        "swapped": functools.partial(_run_peer, swapped, prompt, count),
    }
    if model.embedding.is_cuda:  # A static cache has it compile, and use CUDA graphs.
        runs["compiled"] = functools.partial(peer, cache_implementation="static")

    tokens = {name: run()[0] for name, run in runs.items()}
    times = [{name: run()[1] for name, run in runs.items()} for _ in range(rounds)]
    for name in runs:
        seconds = statistics.median(t[name][-1] - t[name][0] for t in times)
        print(f"{name:13} {(count - 1) / seconds:7.1f} tokens/s")
    if not isinstance(checkpoint, Folder):
        return
    for name in "infiniops", "swapped":
        pairs = zip(tokens[name], tokens["transformers"], strict=True)
        same = [*(ours == theirs for ours, theirs in pairs), False].index(False)
        print(f"The first {same} of {name}'s {count} tokens agree.")
