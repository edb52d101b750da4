"""What the tests of the sampling operators share."""

import torch

from tests.harness import N, T


def for_each(dtype, low, high):
    """A setting with a value for each row."""
    return T(N, dtype=dtype, between=(low, high))


def as_probs(tensor):
    """Returns float64 with the values that the operators take `tensor` to have."""
    x = tensor.double()
    return torch.where(x > 0, x.clamp(max=torch.finfo(torch.float32).max), 0)


def column(setting):
    return torch.as_tensor(setting).reshape(-1, 1)


def renormalized(probs, stays):
    """`stays(count, share)` gets how many tokens are likelier, and their share."""
    falling, order = as_probs(probs).sort(descending=True)
    likelier = torch.searchsorted(-falling.contiguous(), -falling.contiguous())
    before = torch.nn.functional.pad(falling.cumsum(1), (1, 0))
    share = before.gather(1, likelier) / before[:, -1:]
    kept = torch.zeros_like(falling).scatter(1, order, falling * stays(likelier, share))
    return (kept / kept.sum(1, keepdim=True)).nan_to_num(0)


def assert_distributed_as(tokens, probabilities):
    """A chi-squared test that a right sampler fails once in a million."""
    counts = torch.bincount(tokens.long(), minlength=len(probabilities)).double()
    assert not counts[probabilities == 0].any()
    expected = probabilities * len(tokens)
    rare = expected < 20
    counts, expected = (
        torch.cat([x[~rare], x[rare].sum()[None]]) for x in (counts, expected)
    )
    statistic = ((counts - expected) ** 2 / expected.clamp(min=5)).sum()
    assert (
        torch.special.gammaincc(torch.tensor(len(counts) / 2).double(), statistic / 2)
        > 1e-6
    )
