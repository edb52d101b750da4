from collections.abc import Sequence

import torch

from infini import ops
from infini.ops.bench import Call, Case, Family, Random, lora

FAMILY = Family.EXPERTS
COMPILES = False
SLACK = 2
_SCALING = 0.5


def cases(device: str) -> list[Case]:
    def arguments(layer: lora.Layer, tokens: int) -> list[Random]:
        stack = Random(layer.adapters, layer.rank, layer.depth)
        return [Random(tokens, layer.depth), *[stack] * len(layer.widths)]

    return lora.cases(device, arguments, lambda layer: len(layer.widths) * layer.depth)


def bytes_moved(mapping: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor) -> int:
    return x.nbytes + lora.bytes_of_weights(mapping, stacks)


def _torch(mapping: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor) -> Call:
    groups, weights = lora.tokens_by_adapter(mapping), torch.cat(stacks, dim=1)

    def call() -> torch.Tensor:
        out = x.new_zeros(len(x), weights.shape[1])
        for adapter, tokens in groups.items():
            out.index_copy_(0, tokens, x.index_select(0, tokens) @ weights[adapter].T)
        return out.mul_(_SCALING).view(len(x), len(stacks), -1).transpose(0, 1)

    return call


def reference(*inputs: torch.Tensor) -> torch.Tensor:
    out: torch.Tensor = _torch(*inputs)()
    return out


def _output(x: torch.Tensor, stacks: Sequence[torch.Tensor]) -> torch.Tensor:
    shape = len(stacks), len(x), stacks[0].shape[1]
    return x.new_empty(shape, dtype=lora.dtype_between(x.device.type))


def _ours(mapping: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor) -> Call:
    def call() -> torch.Tensor:
        out = _output(x, stacks)
        ops.lora_shrink(x, stacks, mapping, _SCALING, out)
        return out

    return call


def _vllm(mapping: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor) -> Call:
    like = _output(x, stacks)
    shrink = lora.punica("lora_shrink", x, stacks, mapping, _SCALING, like=like)

    def call() -> torch.Tensor:
        out = _output(x, stacks)
        shrink(out)
        return out

    return call


CONTENDERS = {"infiniops": _ours, "torch": _torch, "vllm_triton": _vllm}
