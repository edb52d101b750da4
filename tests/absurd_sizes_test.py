"""Calls whose results could never exist are refused before any work.

The harness gives each operator a rank of 65, and an element count that overflows.
"""

import numpy as np
import pytest
import torch

from infini import ops


def _numpy(*shape, dtype="float32"):
    return np.broadcast_to(np.zeros((), dtype), shape)


def _torch(*shape, dtype="float32"):
    return torch.zeros((), dtype=getattr(torch, dtype)).expand(shape)


# Each gives an output of about `n` squared elements, from inputs that take no memory.
CALLS = {
    "add": lambda t, n: ops.add(t(n, 1), t(n)),
    "cat": lambda t, n: ops.cat([t(n, min(n, 2**23))] * 512),
    "embedding": lambda t, n: ops.embedding(t(n, dtype="int64"), t(1, n)),
    "linear": lambda t, n: ops.linear(t(n, 1), t(n, 1)),
    "matmul": lambda t, n: ops.matmul(t(n, 1, 1, 1), t(n, 1, 1)),
    "gemm": lambda t, n: ops.gemm(t(n, 1), t(1, n)),
    "conv1d": lambda t, n: ops.conv1d(t(n, 1, 1), t(n, 1, 1)),
    "scaled_dot_product_attention": lambda t, n: ops.scaled_dot_product_attention(
        t(n, 1), t(1, 1), t(1, n)
    ),
}


@pytest.mark.parametrize("make", [_numpy, _torch])
@pytest.mark.parametrize("name", CALLS)
def test_an_output_larger_than_memory(name, make):
    with pytest.raises((MemoryError, RuntimeError), match="allocate"):
        CALLS[name](make, 2**23)


@pytest.mark.parametrize("make", [_numpy, _torch])
@pytest.mark.parametrize("name", CALLS)
def test_an_output_whose_element_count_overflows(name, make):
    with pytest.raises(ValueError, match=rf"^{name}: `\w+` must span at most 2\^56"):
        CALLS[name](make, 2**32)


def test_an_output_of_rank_65():
    with pytest.raises(ValueError, match=r"^embedding: `out` must have at most 64"):
        ops.embedding(_torch(*[1] * 64, dtype="int64"), _torch(1, 1))
