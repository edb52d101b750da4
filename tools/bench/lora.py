"""What the benchmarks of batched LoRA share. Each case adapts a QKV projection."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .case import Case, each_batch, sizes_of
from .contenders import vllm
from .models import LLAMA3_8B, PREFILL, Model

ADAPTERS = 8
_RANKS = {"cpu": [16], "cuda": [16, 128]}
_MAX_DECODES = 256  # More tokens are of prompts.
_PROMPTS = 4


def widths(model: Model) -> list[int]:
    return [n * model.head_dim for n in (model.heads, model.kv_heads, model.kv_heads)]


def dtype_between(device: str) -> torch.dtype | None:
    """Returns the dtype between the two calls. vLLM's split-K needs float32."""
    return torch.float32 if device == "cuda" else None


def cases(
    device: str,
    arguments: Callable[[Model, int, int], Sequence[Any]],
    size: Callable[[Model], int],
) -> list[Case]:
    """Returns the cases of `(mapping, *arguments)`, with `size` weights for each rank."""

    def case(model: Model, tokens: int, rank: int) -> Case:
        def mapping(device: str, _: torch.dtype) -> torch.Tensor:
            length = 1 if tokens <= _MAX_DECODES else tokens // _PROMPTS
            requests = torch.arange(tokens, dtype=torch.int32, device=device) // length
            return (requests + 1) % (ADAPTERS + 1) - 1

        return Case(
            f"{model.name} qkv, {tokens} tokens, {ADAPTERS} adapters of rank {rank}",
            [mapping, *arguments(model, tokens, rank)],
            flops=2 * tokens * rank * size(model),
            takes_float32=False,
            sizes=sizes_of(tokens),
        )

    return [
        case(*batch, rank)
        for rank in _RANKS[device]
        for batch in each_batch(device, {LLAMA3_8B: [1, 45, PREFILL]})
    ]


def tokens_by_adapter(mapping: torch.Tensor) -> dict[int, torch.Tensor]:
    adapters = sorted(set(mapping.tolist()) - {-1})
    return {adapter: (mapping == adapter).nonzero()[:, 0] for adapter in adapters}


def bytes_of_weights(mapping: torch.Tensor, stacks: Sequence[torch.Tensor]) -> int:
    return len(tokens_by_adapter(mapping)) * sum(stack[0].nbytes for stack in stacks)


def punica(
    name: str,
    x: torch.Tensor,
    stacks: Sequence[torch.Tensor],
    mapping: torch.Tensor,
    *options: Any,
    like: torch.Tensor,
) -> Callable[[torch.Tensor], Any]:
    """Returns vLLM's operator `name`, as a function of an output `like` that one.

    The tokens are sorted here, as vLLM does once for all layers.
    """
    package = vllm("lora.ops.triton_ops")
    metadata = package.LoRAKernelMeta.make(len(stacks[0]), len(mapping), mapping.device)
    metadata.prepare_tensors(mapping)
    arguments = *metadata.meta_args(len(mapping), False), *options

    def call(out: torch.Tensor) -> Any:
        return getattr(package, name)(x, list(stacks), out, *arguments)

    # A first call uploads the weights' strides, and keeps them by their addresses,
    # which an earlier case may have had.
    for table in (package.utils._LORA_A_PTR_DICT, package.utils._LORA_B_PTR_DICT):
        table.pop(tuple(stack.data_ptr() for stack in stacks), None)
    call(torch.zeros_like(like))
    return call
