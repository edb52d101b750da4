"""What counts as the right result."""

import torch

from tests.harness.layouts import bits

# The error that a computation may have, in epsilons of the type that it runs in.
_EPSILONS = 8


def compute_dtype(dtype):
    if not dtype.is_floating_point:
        return torch.int64
    return torch.float64 if dtype == torch.float64 else torch.float32


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    torch.testing.assert_close(bits(actual.cpu()), bits(expected.cpu()), rtol=0, atol=0)


def assert_rounds_from(actual, exact):
    """Asserts that `actual` is `exact`, computed as promised and rounded once.

    A half type must be the correct rounding of some value within float32's error
    of `exact`. So arithmetic in the half type, or rounding twice, fails.
    """
    actual = actual.cpu()
    assert actual.shape == exact.shape
    if not actual.dtype.is_floating_point:
        return assert_same_bits(actual, exact.to(actual.dtype))
    info = torch.finfo(compute_dtype(actual.dtype))
    exact = exact.double()
    error = (_EPSILONS * info.eps * exact.abs().clamp(min=info.tiny)).nan_to_num(posinf=0)
    low, high = (exact - error).to(actual.dtype), (exact + error).to(actual.dtype)
    right = ((low <= actual) & (actual <= high)) | (exact.isnan() & actual.isnan())
    right &= (exact != 0) | (actual != 0) | (actual.signbit() == exact.signbit())
    assert right.all(), (
        f"{(~right).sum()} of {right.numel()} are wrong: at {(~right).nonzero()[0].tolist()}, "
        f"got {actual[~right][0].item()!r}, expected {exact[~right][0].item()!r}"
    )
