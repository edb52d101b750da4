"""The words that an operator's test is written in."""

import torch

from tests.harness.compare import compute_dtype

# The size of the batch dimension, which the harness chooses.
N = "N"


class T:
    """A tensor of random values, normal or else uniform `between` two numbers.

    With no `dtype`, it takes the one under test, and special values too.
    """

    may_repeat = True  # Whether all its elements may be equal.
    follows_rows = False  # Whether the batch's size alone gives its values.

    def __init__(self, *shape, dtype=None, between=None):
        self.shape = shape
        self.dtype = dtype
        self.between = between

    @property
    def batched(self):
        return self.shape[:1] == (N,)

    def values(self, dtype, rows, generator):
        dtype = self.dtype or dtype
        shape = [rows if size == N else size for size in self.shape]
        if not dtype.is_floating_point:
            low, high = self.between or (
                (0, 2) if dtype == torch.bool else (-(2**63), 2**63 - 1)
            )
            return torch.randint(low, high, shape, generator=generator).to(dtype)
        empty = torch.empty(shape, dtype=compute_dtype(dtype))
        if self.between:
            return empty.uniform_(*self.between, generator=generator).to(dtype)
        return empty.normal_(std=3, generator=generator).to(dtype)

    def rebatched(self, tensor):
        """Returns `tensor` as it must be, once its rows were picked or repeated."""
        return tensor

    def inexact(self):
        """Returns its like, with values whose sums depend on their order."""
        return self


class Index(T):
    """Indexes `below` a number. The `strays` are out of range."""

    def __init__(self, *shape, below, dtype=torch.int64):
        super().__init__(*shape, dtype=dtype, between=(0, below))
        self.strays = [below, -1, 2**32, -(2**63), 2**63 - 1]


class Starts(T):
    """Where each row of the batch starts if it is `length` long, and then the end."""

    follows_rows = True

    def __init__(self, length, dtype=torch.int32):
        super().__init__(dtype=dtype)
        self.length = length

    def values(self, dtype, rows, generator):
        return torch.arange(rows + 1, dtype=self.dtype) * self.length


class Given(T):
    """These very values."""

    def __init__(self, values, dtype=torch.int32):
        super().__init__(dtype=dtype)
        self.given = torch.as_tensor(values, dtype=dtype)

    def values(self, dtype, rows, generator):
        return self.given.clone()


class Refused:
    """Arguments that must raise `error`, with `message` in its text."""

    def __init__(self, error, message, **arguments):
        self.error = error
        self.message = message
        self.arguments = arguments


# The samples of an operator that maps each element of `input`.
POINTWISE = tuple(
    dict(input=T(*shape))
    for shape in [(N, 4096), (N, 13), (3, 144, 208), (2051,), (), (3, 0)]
)
