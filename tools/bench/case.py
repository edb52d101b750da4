"""One row of the benchmark, before and after it is measured."""

import dataclasses
import enum
from collections.abc import Callable, Sequence

import torch

OURS = "infiniops"

Call = Callable[[], torch.Tensor]
Contender = Callable[..., Call]


class Measure(enum.Enum):
    """What a row's times are."""

    CALL = "call"  # The host's time for a call from Python.
    LATENCY = "latency"  # The kernel's time, on data that the cache holds.
    THROUGHPUT = "throughput"  # The kernel's time, against the bandwidth limit.


@dataclasses.dataclass(frozen=True)
class Case:
    label: str
    shapes: Sequence[Sequence[int]]  # Of the random inputs.
    measure: Measure = Measure.THROUGHPUT
    transposed: int | None = None  # The input that lies column by column.

    def inputs(self, device: str, dtype: torch.dtype) -> list[torch.Tensor]:
        tensors = [
            torch.randn(shape, device=device, dtype=dtype) for shape in self.shapes
        ]
        if self.transposed is not None:
            tensors[self.transposed] = tensors[self.transposed].mT.contiguous().mT
        return tensors


@dataclasses.dataclass
class Result:
    op: str
    case: str
    dtype: str
    measure: str
    bytes: int  # Each input read once, and the output written once.
    microseconds: dict[str, float]  # By contender.
    left_out: dict[str, str]  # Why a peer has no time.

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
