"""What a call through the ATen backend costs, beside `torch.ops.aten` itself."""

from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Family, Random

FAMILY = Family.HOST


def _ours(x: torch.Tensor, name: str) -> Call:
    out = torch.zeros_like(x)
    return {
        "neg": lambda: ops.neg(x, out),
        "addcmul": lambda: ops.addcmul(x, x, x, 2, out),
        "cumsum": lambda: ops.cumsum(x, 0, None, out),
        "neg, allocating": lambda: ops.neg(x),
        "mul, as implementation 8": lambda: ops.mul(x, x, out, implementation_index=8),
    }[name]


def _calls_of_torch(x: torch.Tensor) -> dict[str, Call]:
    out, aten = torch.zeros_like(x), torch.ops.aten
    return {
        "neg": lambda: aten.neg.out(x, out=out),
        "addcmul": lambda: aten.addcmul.out(x, x, x, value=2, out=out),
        "cumsum": lambda: aten.cumsum.out(x, 0, out=out),
        "neg, allocating": lambda: aten.neg.default(x),
        "mul, as implementation 8": lambda: aten.mul.out(x, x, out=out),
    }


def cases(device: str) -> list[Case]:
    names = _calls_of_torch(torch.empty(0))
    return [Case(name, [Random(1), name]) for name in names]


def reference(x: torch.Tensor, name: str) -> Any:
    return _calls_of_torch(x)[name]()


CONTENDERS = {
    "infiniops": _ours,
    "torch": lambda x, name: _calls_of_torch(x)[name],
}
