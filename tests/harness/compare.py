"""What counts as the right result."""

import torch

from tests.harness.layouts import bits

# The error that a computation may have, in epsilons of the type that it runs in.
_EPSILONS = 8


def compute_dtype(dtype):
    if not dtype.is_floating_point:
        return torch.int64
    return torch.float64 if dtype == torch.float64 else torch.float32


def _fail(wrong, actual, expected):
    first = tuple(wrong.nonzero()[0].tolist())
    raise AssertionError(
        f"{wrong.sum()} of {wrong.numel()} elements are wrong: at {first}, "
        f"got {actual[first].item()!r}, expected {expected[first].item()!r}"
    )


def assert_same_bits(actual, expected):
    """Compares two tensors, or two dicts of them."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for name in expected:
            assert_same_bits(actual[name], expected[name])
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = actual.cpu(), expected.cpu()
    if not torch.equal(bits(actual), bits(expected)):
        _fail(bits(actual) != bits(expected), actual, expected)


def assert_equal(actual, expected):
    """Asserts the same bits, but for those of NaN."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual = actual.cpu()
    both_nan = actual.float().isnan() & expected.float().isnan()
    if (wrong := (bits(actual) != bits(expected)) & ~both_nan).any():
        _fail(wrong, actual, expected)


def assert_close(actual, expected):
    """Compares as torch's own tests do, relative to the largest element."""
    actual, expected = actual.cpu(), expected.cpu().to(actual.dtype)
    if not actual.is_floating_point() or actual.itemsize == 1 or not actual.numel():
        return assert_same_bits(actual, expected)
    tolerance = max(
        torch.finfo(actual.dtype).eps, 1e-5 if actual.itemsize < 8 else 1e-12
    )
    largest = expected.nan_to_num(0, 0, 0).abs().max().item()
    torch.testing.assert_close(
        actual, expected, rtol=tolerance, atol=tolerance * largest, equal_nan=True
    )


def assert_rounds_from(actual, exact, magnitude=None):
    """Asserts that `actual` is `exact`, computed as promised and rounded once.

    A half type must be the correct rounding of some value within float32's error
    of `exact`. So arithmetic in the half type, or rounding twice, fails. The error
    is relative to `exact`, or to `magnitude` where terms may cancel.
    """
    actual = actual.cpu()
    assert actual.shape == exact.shape
    if not actual.dtype.is_floating_point:
        return assert_same_bits(actual, exact.to(actual.dtype))
    info = torch.finfo(compute_dtype(actual.dtype))
    exact = exact.double()
    scale = exact.abs() if magnitude is None else magnitude.double().fmax(exact.abs())
    error = (_EPSILONS * info.eps * scale.clamp(min=info.tiny)).nan_to_num(posinf=0)
    low, high = (exact - error).to(actual.dtype), (exact + error).to(actual.dtype)
    right = ((low <= actual) & (actual <= high)) | (exact.isnan() & actual.isnan())
    right &= (scale != 0) | (actual != 0) | (actual.signbit() == exact.signbit())
    if not right.all():
        _fail(~right, actual, exact)
