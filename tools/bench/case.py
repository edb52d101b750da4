"""One row of the benchmark, before it is measured."""

import dataclasses
import enum
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from .models import LLAMA3_8B, PREFILL, Model

SIZES = ("usual", "odd")
_CPU_TOKENS = 512
_CPU_DRAWS = 1_000_003  # A prime, so that no two nearby rows repeat each other.

Maker = Callable[[str, torch.dtype], Any]  # Of the device and the dtype under test.
Batches = Mapping[Model, Sequence[int]]  # Numbers of tokens.


class Family(enum.Enum):
    """The rows that share a mean. A run takes them in this order."""

    DECODE = "Attention: decode"
    PREFILL = "Attention: prefill"
    GEMM = "GEMM"
    QUANTIZED_GEMM = "Quantized GEMM"
    EXPERTS = "Experts"
    ROUTING = "Routing"
    RECURRENT = "Recurrent layers"
    NORM = "Norms"
    ACTIVATION = "Gated activations"
    ROPE = "RoPE"
    KV_CACHE = "KV cache"
    QUANTIZATION = "Quantization"
    SAMPLING = "Softmax and sampling"
    CONVOLUTION = "Convolution"
    ELEMENTWISE = "Elementwise"
    HOST = "Host time"  # Of a call from Python. It has no mean.


class Random:
    """A normal tensor, by default of the dtype under test.

    Its columns are contiguous if it is `transposed`.
    """

    def __init__(
        self,
        *shape: int,
        std: float = 1.0,
        dtype: torch.dtype | None = None,
        transposed: bool = False,
    ) -> None:
        self._shape = shape
        self._std = std
        self._dtype = dtype
        self._transposed = transposed

    def __call__(self, device: str, dtype: torch.dtype) -> torch.Tensor:
        count = math.prod(self._shape)
        # A CPU would take longer to draw a layer's weights than to time the layer.
        draws = min(count, _CPU_DRAWS) if device == "cpu" else count
        values = torch.empty(draws, device=device, dtype=self._dtype or dtype)
        values.normal_(std=self._std)
        if draws < count:
            values = values.repeat(-(-count // draws))[:count]
        tensor = values.view(self._shape)
        return tensor.mT.contiguous().mT if self._transposed else tensor


@dataclasses.dataclass(frozen=True)
class Case:
    label: str
    arguments: Sequence[Any]  # Each is a `Maker`, or the input itself.
    flops: float = 0
    family: Family | None = None  # By default, that of its operator.
    takes_float32: bool = True
    sizes: str = "usual"  # Of SIZES.
    slack: float = 1  # A factor on the error allowed to all.
    peer_slack: float = 1  # A factor on the error allowed to peers alone.

    def inputs(self, device: str, dtype: torch.dtype) -> list[Any]:
        """Returns the same values in every run."""
        torch.manual_seed(0)
        return [a(device, dtype) if callable(a) else a for a in self.arguments]


def sizes_of(tokens: int) -> str:
    """Returns "odd" for a batch that is no power of two."""
    return "odd" if tokens & (tokens - 1) else "usual"


def each_batch(device: str, batches: Batches) -> Iterator[tuple[Model, int]]:
    """Yields each model with each number of tokens. A CPU gets short prefills."""
    for model, counts in batches.items():
        capped = (min(n, _CPU_TOKENS) if device == "cpu" else n for n in counts)
        yield from ((model, tokens) for tokens in dict.fromkeys(capped))


def row_cases(
    device: str,
    arguments: Callable[[int, int], Sequence[Any]],
    batches: Batches,
    width: Callable[[Model], int] = lambda model: model.hidden,
    note: str = "",
) -> list[Case]:
    """Returns the cases of `arguments(tokens, width)`."""
    return [
        Case(
            f"{model.name}, {tokens} x {width(model)}{note}",
            arguments(tokens, width(model)),
            sizes=sizes_of(tokens),
        )
        for model, tokens in each_batch(device, batches)
    ]


def pointwise_cases(device: str) -> list[Case]:
    """Returns a decode step and a prefill, of one tensor of hidden states."""
    return row_cases(
        device, lambda *shape: [Random(*shape)], {LLAMA3_8B: [32, PREFILL]}
    )
