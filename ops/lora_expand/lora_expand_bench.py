import torch

from infini import ops
from infini.ops.bench import Call, Case, Family, Random, in_place, lora

FAMILY = Family.EXPERTS
COMPILES = False
IN_PLACE = True


def cases(device: str) -> list[Case]:
    def arguments(layer: lora.Layer, tokens: int) -> list[Random]:
        widths, rank = layer.widths, layer.rank
        stacks = [Random(layer.adapters, n, rank, std=0.1) for n in widths]
        x = Random(len(widths), tokens, rank, dtype=lora.dtype_between(device))
        return [Random(tokens, sum(widths)), x, *stacks]

    return lora.cases(device, arguments, lambda layer: sum(layer.widths))


def bytes_moved(
    mapping: torch.Tensor, out: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor
) -> int:
    return 2 * out[mapping >= 0].nbytes + lora.bytes_of_weights(mapping, stacks)


def _torch(
    mapping: torch.Tensor, out: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor
) -> Call:
    groups = lora.tokens_by_adapter(mapping)
    parts = out.split([stack.shape[1] for stack in stacks], dim=1)

    def call() -> torch.Tensor:
        for adapter, tokens in groups.items():
            inputs = x[:, tokens].to(out.dtype)
            for part, rows, stack in zip(parts, inputs, stacks, strict=True):
                part.index_add_(0, tokens, rows @ stack[adapter].T)
        return out

    return call


def reference(*inputs: torch.Tensor) -> torch.Tensor:
    out: torch.Tensor = _torch(*inputs)()
    return out


def _ours(
    mapping: torch.Tensor, out: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor
) -> Call:
    return in_place(ops.lora_expand, 5)(x, stacks, mapping, 0, True, out)


def _vllm(
    mapping: torch.Tensor, out: torch.Tensor, x: torch.Tensor, *stacks: torch.Tensor
) -> Call:
    expand = lora.punica("lora_expand", x, stacks, mapping, 0, True, like=out)
    return in_place(expand, 0)(out)


CONTENDERS = {"infiniops": _ours, "torch": _torch, "vllm_triton": _vllm}
