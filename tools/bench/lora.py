"""What the benchmarks of batched LoRA share."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .case import Case, each_batch, sizes_of
from .contenders import vllm
from .models import LLAMA3_8B, PREFILL, Model

_MAX_DECODES = 256  # More tokens are of prompts.
_PROMPTS = 4


@dataclasses.dataclass(frozen=True)
class Layer:
    model: Model
    projection: str
    adapters: int
    rank: int

    @property
    def depth(self) -> int:
        return self.model.projection(self.projection)[0]

    @property
    def widths(self) -> list[int]:
        """Those of its slices."""
        model = self.model
        if self.projection != "qkv":
            return [model.projection(self.projection)[1]]
        heads = model.heads, model.kv_heads, model.kv_heads
        return [count * model.head_dim for count in heads]


_ON_CPU = [Layer(LLAMA3_8B, "qkv", 8, 16)]
_ON_GPU = [*_ON_CPU, Layer(LLAMA3_8B, "qkv", 8, 128), Layer(LLAMA3_8B, "o", 2, 16)]


def dtype_between(device: str) -> torch.dtype | None:
    """Returns the dtype between the two calls. vLLM's split-K needs float32."""
    return torch.float32 if device == "cuda" else None


def cases(
    device: str,
    arguments: Callable[[Layer, int], Sequence[Any]],
    size: Callable[[Layer], int],
) -> list[Case]:
    """Returns the cases of `(mapping, *arguments)`, with `size` weights for each rank."""

    def case(layer: Layer, tokens: int) -> Case:
        def mapping(device: str, _: torch.dtype) -> torch.Tensor:
            length = 1 if tokens <= _MAX_DECODES else tokens // _PROMPTS
            requests = torch.arange(tokens, dtype=torch.int32, device=device) // length
            return (requests + 1) % (layer.adapters + 1) - 1

        return Case(
            f"{layer.model.name} {layer.projection}, {tokens} tokens, "
            f"{layer.adapters} adapters of rank {layer.rank}",
            [mapping, *arguments(layer, tokens)],
            flops=2 * tokens * layer.rank * size(layer),
            takes_float32=False,
            sizes=sizes_of(tokens),
        )

    return [
        case(layer, tokens)
        for layer in (_ON_CPU if device == "cpu" else _ON_GPU)
        for _, tokens in each_batch(device, {layer.model: [1, 45, PREFILL]})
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
