"""What the benchmarks of batched LoRA share. Each case adapts a QKV projection."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .case import Case, each_batch, sizes_of
from .contenders import vllm
from .models import LLAMA3_8B, PREFILL, Model

ADAPTERS = 8
RANK = 16
_MAX_DECODES = 256  # More tokens are of prompts.
_PROMPTS = 4


def widths(model: Model) -> list[int]:
    return [n * model.head_dim for n in (model.heads, model.kv_heads, model.kv_heads)]


def cases(
    device: str,
    arguments: Callable[[Model, int], Sequence[Any]],
    size: Callable[[Model], int],
) -> list[Case]:
    """Returns the cases of `(mapping, *arguments)`, with `size` weights for each rank."""

    def case(model: Model, tokens: int) -> Case:
        def mapping(device: str, _: torch.dtype) -> torch.Tensor:
            length = 1 if tokens <= _MAX_DECODES else tokens // _PROMPTS
            requests = torch.arange(tokens, dtype=torch.int32, device=device) // length
            return (requests + 1) % (ADAPTERS + 1) - 1

        return Case(
            f"{model.name} qkv, {tokens} tokens, {ADAPTERS} adapters of rank {RANK}",
            [mapping, *arguments(model, tokens)],
            flops=2 * tokens * RANK * size(model),
            takes_float32=False,
            sizes=sizes_of(tokens),
        )

    return [case(*batch) for batch in each_batch(device, {LLAMA3_8B: [1, 45, PREFILL]})]


def tokens_by_adapter(mapping: torch.Tensor) -> dict[int, torch.Tensor]:
    adapters = sorted(set(mapping.tolist()) - {-1})
    return {adapter: (mapping == adapter).nonzero()[:, 0] for adapter in adapters}


def bytes_of_weights(mapping: torch.Tensor, stacks: Sequence[torch.Tensor]) -> int:
    return len(tokens_by_adapter(mapping)) * sum(stack[0].nbytes for stack in stacks)


def vllm_metadata(mapping: torch.Tensor) -> Any:
    """Returns the tokens as vLLM sorts them, once for all layers."""
    kind = vllm("lora.ops.triton_ops").LoRAKernelMeta
    metadata = kind.make(ADAPTERS, len(mapping), mapping.device)
    metadata.prepare_tensors(mapping)
    return metadata.meta_args(len(mapping), False)
