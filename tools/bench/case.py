"""One row of the benchmark, before and after it is measured."""

import dataclasses
import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

OURS = "infiniops"
SIZES = ("usual", "odd")

Call = Callable[[], Any]
Contender = Callable[..., Call]


def allocating(function: Callable[..., Any]) -> Contender:
    """Returns the contender that calls `function` on the inputs."""
    return lambda *inputs: functools.partial(function, *inputs)


def in_place(function: Callable[..., object], *written: int) -> Contender:
    """Returns the contender whose results are the inputs at the places `written`."""

    def contender(*inputs: Any) -> Call:
        results = tuple(inputs[i] for i in written)
        return lambda: (function(*inputs), results)[1]

    return contender


def into(function: Callable[..., torch.Tensor]) -> Contender:
    """Returns the contender that also gives `function` its `out`."""
    return lambda *inputs: functools.partial(
        function, *inputs, out=function(*inputs).zero_()
    )


class Measure(enum.Enum):
    """What a row's times are."""

    CALL = "call"  # The host's time for a call from Python.
    LATENCY = "latency"  # The kernel's time, on data that the cache holds.
    THROUGHPUT = "throughput"  # The kernel's time, against the bandwidth limit.
    ARITHMETIC = "arithmetic"  # The kernel's time, as operations per second.


class Random:
    """A normal tensor of the dtype under test, with its columns contiguous if `transposed`."""

    def __init__(self, *shape: int, transposed: bool = False) -> None:
        self.shape = shape
        self.transposed = transposed

    def make(self, device: str, dtype: torch.dtype) -> torch.Tensor:
        tensor = torch.randn(self.shape, device=device, dtype=dtype)
        return tensor.mT.contiguous().mT if self.transposed else tensor


@dataclasses.dataclass(frozen=True)
class Case:
    label: str
    # Each is `Random`, a function of the device and the dtype, or the input itself.
    arguments: Sequence[Any]
    measure: Measure = Measure.THROUGHPUT
    flops: float = 0  # For Measure.ARITHMETIC.
    takes_float32: bool = True
    sizes: str = "usual"  # Of SIZES.

    def inputs(self, device: str, dtype: torch.dtype) -> list[Any]:
        makers = (a.make if isinstance(a, Random) else a for a in self.arguments)
        return [a(device, dtype) if callable(a) else a for a in makers]


def odd(*cases: Case) -> list[Case]:
    """Marks cases of awkward sizes: odd widths, and batches of middling size."""
    return [dataclasses.replace(case, sizes="odd") for case in cases]


def row_cases(
    device: str,
    arguments: Callable[[int, int], Sequence[Any]],
    widths: Sequence[int] = (4096,),
    note: str = "",
) -> list[Case]:
    """Returns one token and many, of `arguments(rows, width)`. The first width is typical."""

    def case(rows: int, d: int) -> Case:
        measure = Measure.THROUGHPUT if rows > 100 else Measure.LATENCY
        return Case(f"{rows} x {d}{note}", arguments(rows, d), measure)

    def large(d: int) -> Case:
        return case((2**21 if device == "cpu" else 2**27) // d, d)

    return [
        case(1, widths[0]),
        *map(large, widths[:1] if device == "cpu" else sorted(widths)),
        *odd(case(45, 3584), large(2881), large(77)),
    ]


def pointwise_cases(device: str) -> list[Case]:
    return row_cases(device, lambda rows, d: [Random(rows, d)])


@dataclasses.dataclass
class Result:
    op: str
    case: str
    dtype: str
    measure: str
    bytes: int  # Each input read once, and the output written once.
    microseconds: dict[str, float]  # By contender.
    left_out: dict[str, str]  # Why a peer has no time.
    flops: float = 0

    @property
    def best_peer(self) -> str | None:
        peers = [name for name in self.microseconds if name != OURS]
        return min(peers, key=self.microseconds.__getitem__, default=None)

    @property
    def speedup(self) -> float | None:
        """The best peer's time over ours."""
        peer = self.best_peer
        return self.microseconds[peer] / self.microseconds[OURS] if peer else None

    @property
    def bytes_per_second(self) -> float:
        return self.bytes / self.microseconds[OURS] * 1e6
