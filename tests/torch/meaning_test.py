"""A call that torch takes means the same here, or is refused."""

import itertools
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from infini import ops
from tools.generator.aten import model

OPERATORS = model.read(Path("ops/aten/names.toml"), Path("ops/aten/schemas.tsv"))
REFUSALS = (IndexError, RuntimeError, TypeError, ValueError)
X = torch.tensor([[0.8, 0.3], [0.2, 0.6]])
# Nearly any result on these has the shape of one of them, so it can be an output.
TENSORS = [X, X[0], torch.tensor(0.4), torch.tensor([[1, 0], [0, 1]]), torch.tensor(1)]
VALUES = {
    "Tensor": TENSORS,
    "Tensor[]": [[X, X.T]],
    "Scalar": [2, 0.5, False],
    "bool": [False, True],
    "float": [0.5],
    "int": [0, 2],
    "int[]": [0, [1, 1]],
}
LONGEST = 4

pytestmark = pytest.mark.filterwarnings("ignore")  # Many are deprecated.


def functions_of_torch(name):
    name = name.replace("internal_", "_")
    family, _, rest = name.partition("_")
    found = [getattr(home, name, None) for home in (torch, torch.ops.aten)]
    if name != "log_softmax":  # Its third parameter is private, and takes anything.
        found.append(getattr(F, name, None))
    if family in ("fft", "linalg", "special"):
        found.append(getattr(getattr(torch, family), rest, None))
    return [function for function in found if callable(function)]


def calls_of(form):
    """Yields short calls: some first inputs, in either order, and perhaps the outputs."""
    inputs = [p for p in form.parameters if not p.is_output]
    lists = {
        (*order[:count], *outputs): None
        for order in (inputs, sorted(inputs, key=lambda p: p.position))
        for count in range(1, len(inputs) + 1)
        for outputs in ([], form.outputs)
        if not any(p.is_required for p in order[count:])
    }
    for given in (given for given in lists if len(given) <= LONGEST):
        choices = [VALUES.get(p.type, []) + [None] * p.optional for p in given]
        yield from itertools.product(*choices)


def may_end_in_a_0d_output(op, call):
    """After all of a form's inputs, that is no number or flag, as it may be to torch."""
    is_whole = any(f.outputs and len(f.parameters) == len(call) for f in op.forms)
    return is_whole and torch.is_tensor(call[-1]) and call[-1].dim() == 0


def is_read_as_add_is(op, call):
    """torch has deprecated `sub(input, alpha, other)`, as it has that order of `add`."""
    return op.name == "sub" and len(call) == 3 and torch.is_tensor(call[2])


def outcome(function, call):
    """Returns the results, and the tensors after the call."""
    # Each place has other values, so that two arguments cannot change roles unseen.
    arguments = [
        (a * 0.9**i if a.is_floating_point() else a.clone())
        if torch.is_tensor(a)
        else a
        for i, a in enumerate(call)
    ]
    torch.default_generator.manual_seed(0)
    results = function(*arguments)
    results = tuple(results) if isinstance(results, tuple) else (results,)
    return results, tuple(filter(torch.is_tensor, arguments))


def are_alike(ours, torchs):
    return len(ours) == len(torchs) and all(
        (a.shape, a.dtype) == (b.shape, b.dtype) and a.allclose(b, equal_nan=True)
        for a, b in zip(ours, torchs, strict=True)
    )


@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.name)
def test_every_short_call(op):
    functions, wrong = functions_of_torch(op.name), []
    assert functions
    for call in itertools.chain(*map(calls_of, op.forms)):
        if may_end_in_a_0d_output(op, call) or is_read_as_add_is(op, call):
            continue
        try:
            ours = outcome(getattr(ops, op.name), call)
        except REFUSALS:
            continue
        agreements = []  # torch's functions do not all agree among themselves.
        for function in functions:
            try:
                torchs = outcome(function, call)
            except (*REFUSALS, AssertionError, AttributeError):
                continue
            agreements.append(all(map(are_alike, ours, torchs)))
        if agreements and not any(agreements):
            wrong.append(call)
    assert not wrong


def test_a_tensor_that_torch_reads_is_an_input():
    half = torch.tensor(0.5)
    assert_close(ops.max(X, half), X.clamp(min=0.5))
    assert_close(ops.min(X, half), X.clamp(max=0.5))
    assert_close(ops.linalg_pinv(X * 9, half), torch.linalg.pinv(X * 9, rcond=0.5))
    assert half == 0.5


def test_torchs_order_works_beside_ours():
    index = torch.tensor([[1, 0]])
    assert_close(ops.gather(X, 0, index), X.gather(0, index))
    assert_close(ops.gather(X, index, 0), X.gather(0, index))
    assert ops.random(torch.empty(99), 5).max() < 5


@pytest.mark.parametrize(
    ("name", "arguments", "ours", "torchs"),
    [
        ("argmax", (X, torch.tensor(1)), "out", "dim"),
        ("sum", (X.long(), torch.tensor(1)), "out", "dim"),
        ("hardshrink", (torch.tensor(2.0), torch.tensor(0.5)), "out", "lambd"),
        ("addcmul", (X, torch.tensor(2.0), X, X + 1), "out", "tensor2"),
        ("bernoulli", (X, X / 2), "out", "p"),
        ("tensordot", (X.long(), X.long(), torch.eye(2).long()), "out", "dims"),
        ("elu", (X, 1.0, False), "scale", "inplace"),
        ("mse_loss", (X, X, None, False, None), "reduce", "reduction"),
        ("std", (X, 0, 2), "correction", "unbiased"),
    ],
)
def test_the_error_asks_for_a_name(name, arguments, ours, torchs):
    with pytest.raises(TypeError, match=f"`{ours}` must be given by name.*`{torchs}`"):
        getattr(ops, name)(*arguments)


def test_an_output_that_torch_cannot_read_needs_no_name():
    total, row, best = torch.empty(()), torch.empty(1, 1), torch.empty(1, 1).long()
    assert ops.sum(X, total) is total
    assert_close(total, X.sum())
    ops.topk(X[1:], 1, row, best)
    assert (row, best) == (X[1, 1], 1)
    assert_close(ops.sub(X, 2, torch.empty(2, 2)), ops.add(X, -2, torch.empty(2, 2)))
    assert ops.all(X > 0, torch.tensor(False))
    assert ops.argmax(X[:1], -1, best[0]) == 0
