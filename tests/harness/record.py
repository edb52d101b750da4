"""The words that an operator's test is written in."""

import torch

# The size of the batch dimension, which the harness chooses.
N = "N"


class T:
    """A tensor of random values. With no `dtype`, it takes the one under test."""

    def __init__(self, *shape, dtype=None):
        self.shape = shape
        self.dtype = dtype

    @property
    def batched(self):
        return self.shape[:1] == (N,)

    def values(self, dtype, rows, generator):
        dtype = self.dtype or dtype
        shape = [rows if size == N else size for size in self.shape]
        if dtype.is_floating_point:
            normal = torch.randn(shape, dtype=torch.float64, generator=generator)
            return (3 * normal).to(dtype)
        low, high = (0, 2) if dtype == torch.bool else (-(2**63), 2**63 - 1)
        return torch.randint(low, high, shape, generator=generator).to(dtype)


class Refused:
    """Arguments that must raise `error`, with `message` in its text."""

    def __init__(self, error, message, **arguments):
        self.error = error
        self.message = message
        self.arguments = arguments
