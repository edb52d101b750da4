"""A CUDA graph for each batch size, which launches a whole step at once."""

from collections.abc import Callable

import torch

Step = Callable[[torch.Tensor], torch.Tensor]


def padded(size: int) -> int:
    """Rounds a batch size up to one that has a graph: 1, 2, 4, or a multiple of 8."""
    return size + -size % 8 if size > 4 else 1 << (size - 1).bit_length()


class Graphs:
    def __init__(self) -> None:
        # The graphs never run at once, so they can share their memory.
        self._pool = torch.cuda.graph_pool_handle()
        self._captured: dict[
            int, tuple[torch.cuda.CUDAGraph, torch.Tensor, torch.Tensor]
        ] = {}

    def run(self, size: int, step: Step, staged: torch.Tensor) -> torch.Tensor:
        """Runs `step` on a copy of the host's `staged`. The next run reuses the result."""
        if size in self._captured:
            graph, inputs, outputs = self._captured[size]
            inputs.copy_(staged, non_blocking=True)
            graph.replay()
            return outputs

        # A capture runs nothing. So the first step of a size is eager, and warms it up.
        inputs = staged.to("cuda", non_blocking=True)
        result = step(inputs)
        graph = torch.cuda.CUDAGraph()
        # NCCL has a thread of its own, which goes on during the capture.
        with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
            outputs = step(inputs)
        self._captured[size] = graph, inputs, outputs
        return result
