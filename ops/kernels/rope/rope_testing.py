"""What the tests of the operators with RoPE share."""

import torch

from tests.harness import Index, N, Refused
from tests.harness.compare import assert_same_bits


def mrope(name, *section, tokens=(N,), **others):
    """Returns M-RoPE's arguments, for positions that are called `name`."""
    return {name: Index(3, *tokens, below=50), "mrope_section": section} | others


def cosines_and_sines(table, positions, mrope_section=(), mrope_interleaved=False):
    """Returns each as [tokens..., 1, pairs]."""
    factors = table[positions].unflatten(-1, [2, table.shape[1] // 2])
    if mrope_section and positions.dim() > 1:
        time, height, width = mrope_section
        if mrope_interleaved:
            sections = slice(1, 3 * height, 3), slice(2, 3 * width, 3)
        else:
            sections = slice(time, time + height), slice(time + height, None)
        for axis, pairs in enumerate(sections, start=1):
            factors[0, ..., pairs] = factors[axis, ..., pairs]
        factors = factors[0]
    return factors.tensor_split(2, dim=-2)


def refused_sections(name, sample):
    """`sample` rotates four pairs."""
    return tuple(
        Refused(ValueError, message, **sample | change)
        for message, change in [
            ("needs an `mrope_section`", dict(mrope_interleaved=True)),
            ("`cos_sin_cache`, 4; got (2, 1, 2)", mrope(name, 2, 1, 2)),
            ("`mrope_section` must be three counts", mrope(name, 2, 2)),
            ("`mrope_section` must be three counts", mrope(name, 5, -1, 0)),
            (
                f"`{name}` must have rank 1 or a first size of 3",
                mrope(name, 2, 1, 1) | {name: Index(2, N, below=50)},
            ),
        ]
    )


def check_strays_on_each_axis(op, name, sample, dtype):
    """The CPU raises. A GPU rotates no pair of the token."""
    values = op.values(sample, dtype)
    cos, sin = values["cos_sin_cache"][0].chunk(2)
    cos[:], sin[:], values[name][:, 2] = 1, 0, 0
    expected = op.results(values)
    for axis in range(3):
        for stray in sample[name].strays:
            values[name][:, 2] = torch.tensor([1, 2, 3])
            values[name][axis, 2] = stray
            if op.device == "cpu":
                op.assert_refused(IndexError, f"`{name}` must hold indexes", values)
            else:
                assert_same_bits(op.run_guarded(values, expected), expected)
