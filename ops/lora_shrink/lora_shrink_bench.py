import torch

from infini import ops
from infini.ops.bench import Call, Case, Family, Random, lora, vllm
from infini.ops.bench.models import Model

FAMILY = Family.EXPERTS
COMPILES = False
SLACK = 2
_SCALING = 0.5


def cases(device: str) -> list[Case]:
    def arguments(model: Model, tokens: int) -> list[Random]:
        stack = Random(lora.ADAPTERS, lora.RANK, model.hidden)
        return [Random(tokens, model.hidden), stack, stack, stack]

    return lora.cases(device, arguments, lambda model: 3 * model.hidden)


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


def _ours(mapping: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor) -> Call:
    def call() -> torch.Tensor:
        out = x.new_empty(len(stacks), len(x), lora.RANK)
        ops.lora_shrink(x, stacks, mapping, _SCALING, out)
        return out

    return call


def _vllm(mapping: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor) -> Call:
    shrink, metadata = (
        vllm("lora.ops.triton_ops").lora_shrink,
        lora.vllm_metadata(mapping),
    )

    def call() -> torch.Tensor:
        # Its split-K adds to the output, which must therefore be float32.
        out = x.new_empty(len(stacks), len(x), lora.RANK, dtype=torch.float32)
        shrink(x, list(stacks), out, *metadata, _SCALING)
        return out

    return call


CONTENDERS = {"infiniops": _ours, "torch": _torch, "vllm_triton": _vllm}
