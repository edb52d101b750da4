"""The bytes that a decode must read, and how fast the device's memory is."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from infini import ops


@dataclasses.dataclass
class Traffic:
    """Counts weights and caches. Activations are small, and need not leave the chip."""

    bytes: int = 0
    experts: list[int] = dataclasses.field(default_factory=list)  # Of each layer.

    def _weight(
        self, x: torch.Tensor, weight: torch.Tensor, *_: Any, **__: Any
    ) -> None:
        self.bytes += weight.nbytes

    def _experts(self, *arguments: torch.Tensor, **_: Any) -> None:
        w1, w2, _weights, ids = arguments[1:5]
        self.experts.append(len(ids.unique()))
        self.bytes += self.experts[-1] * (w1[0].nbytes + w2[0].nbytes)

    def _attention(self, *arguments: torch.Tensor, **named: Any) -> None:
        keys, values = arguments[1:3]
        lengths, (left, _) = named["seqused_k"], named["window_size"]
        seen = lengths if left < 0 else lengths.clamp(max=left + 1)
        self.bytes += int(seen.sum()) * (keys[0, 0].nbytes + values[0, 0].nbytes)

    def _latents(self, *arguments: torch.Tensor, **_: Any) -> None:
        latents, _table, lengths = arguments[1:4]
        self.bytes += int(lengths.sum()) * latents[0, 0].nbytes

    def _states(self, **named: torch.Tensor) -> None:
        """They are read and written."""
        count = len(named["ssm_state_indices"])
        self.bytes += 2 * count * named["initial_state"][0].nbytes

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        """Watches the operators' calls, which a graph's replay does not make."""
        counters: dict[str, Callable[..., None]] = {
            "linear": self._weight,
            "quantized_linear": self._weight,
            "matmul": self._weight,
            "fused_experts": self._experts,
            "flash_attn_varlen_func": self._attention,
            "flash_mla_with_kvcache": self._latents,
            "fused_recurrent_gated_delta_rule": self._states,
        }

        def counted(name: str) -> Callable[..., Any]:
            operator = getattr(ops, name)

            def call(*arguments: Any, **named: Any) -> Any:
                counters[name](*arguments, **named)
                return operator(*arguments, **named)

            return call

        watched: dict[str, Any] = {name: counted(name) for name in counters}
        with mock.patch.multiple(ops, **watched):
            yield


def bandwidth(device: torch.device) -> float:
    """Returns the bytes per second of the best of several sums of 1 GiB tensors."""
    a, b = torch.ones(2, 2**28, device=device)

    def seconds() -> float:
        a[0].item()  # Waits for the device.
        start = time.perf_counter()
        for _ in range(repeats):
            ops.add(a, b, a)
        a[0].item()
        return (time.perf_counter() - start) / repeats

    repeats = 20 if a.is_cuda else 1
    return 3 * int(a.nbytes) / min(seconds() for _ in range(3))
