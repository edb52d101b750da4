"""Gives every overload tensors of the wrong size, and indexes out of range."""

from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from infini import ops
from tests.torch import samples
from tools.generator.aten import model, pin

OPERATORS = model.read(Path("ops/aten/names.toml"), Path("ops/aten/schemas.tsv"))
FORMS = [
    form
    for op in OPERATORS
    for form in op.forms
    if not form.composed and form.overload not in samples.UNRUNNABLE
]
REFUSALS = (IndexError, RuntimeError, TypeError, ValueError)
MARGIN = 1024

pytestmark = pytest.mark.filterwarnings("ignore")  # Many are deprecated.


def is_strided(value):
    return torch.is_tensor(value) and value.layout is torch.strided


def spoiled(value):
    """Yields what a careless caller might give for a tensor, or a list of them."""
    if isinstance(value, list) and value and is_strided(value[0]):
        yield from ([first, *value[1:]] for first in spoiled(value[0]))
    if not is_strided(value):
        return
    for dim, size in enumerate(value.shape):
        yield from (value.narrow(dim, 0, length) for length in {0, 1, size - 1})
        yield torch.cat([value, value], dim)
    flat = value.flatten()
    yield from (value[None], value[..., None], torch.stack([value, value]))
    yield from (flat, flat[0], flat[:0], *torch.atleast_1d(value)[:1])
    yield value.bfloat16() if value.dtype == torch.float32 else value.char()
    if value.dtype in (torch.int32, torch.int64):
        for index in (-(2**28), -1, 2**28):
            yield flat.index_fill(0, torch.tensor(0), index).view_as(value)
            yield flat.index_fill(0, torch.tensor(-1), index).view_as(value)


def between_margins(function, arguments, filling):
    """Returns the results, or None for a refusal. Each tensor has `filling` around it."""
    margins = []

    def placed(value):
        if isinstance(value, list):
            return [placed(member) for member in value]
        if not is_strided(value):
            return value
        buffer = value.new_full([value.numel() + 2 * MARGIN], filling)
        margins.extend([buffer[:MARGIN], buffer[-MARGIN:]])
        return buffer[MARGIN:-MARGIN].view(value.shape).copy_(value)

    torch.default_generator.manual_seed(0)
    try:
        results = function(**{name: placed(v) for name, v in arguments.items()})
    except REFUSALS:
        return None
    assert all((margin == filling).all() for margin in margins), arguments
    return [r.to_dense() for r in (results if type(results) is tuple else [results])]


def check_each_spoiled(function, arguments):
    for name, value in arguments.items():
        for wrong in spoiled(value):
            given = arguments | {name: wrong}
            if (first := between_margins(function, given, 0)) is None:
                continue
            second = between_margins(function, given, 1)
            for a, b in zip(first, second, strict=True):
                assert a.equal(b) or a.allclose(b, equal_nan=True), (name, wrong)


def samples_of(overload):
    """Returns the one with the fewest arguments and the one with all, by our names."""
    return [
        {"input" if name == "self" else name: value for name, value in sample.items()}
        for sample in samples.samples(pin.find(overload))[:2]
    ]


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.overload)
def test_no_call_reaches_outside_a_tensor(form):
    names = {p.name for p in form.parameters}
    for sample in samples_of(form.overload):
        given = {name: value for name, value in sample.items() if name in names}
        check_each_spoiled(getattr(ops, form.name), given)


def test_nor_does_the_gradient_of_the_slow_convolution():
    given = samples_of("_slow_conv2d_forward.output")[0]
    given["grad_output"] = ops.internal_slow_conv2d_forward(**given)
    del given["bias"]
    assert ops.internal_slow_conv2d_backward(**given)[0].shape == given["input"].shape
    check_each_spoiled(ops.internal_slow_conv2d_backward, given)


def shorter(tensor):
    return tensor[:-1]


def far(tensor):
    return tensor + 1000


@pytest.mark.parametrize(
    ("overload", "name", "change", "error"),
    [
        ("native_batch_norm.out", "running_mean", shorter, ValueError),
        ("native_batch_norm.out", "weight", lambda t: t[1:]._neg_view(), ValueError),
        ("_batch_norm_with_update.out", "running_var", shorter, ValueError),
        ("_native_batch_norm_legit.no_stats_out", "training", lambda _: False, ValueError),
        ("_chunk_cat.out", "tensors", lambda ts: [t[0, 0] for t in ts], ValueError),
        ("_compute_linear_combination.out", "coefficients", torch.t, ValueError),
        ("_convert_indices_from_coo_to_csr.out", "input", lambda t: t.flip(0), ValueError),
        ("_convert_indices_from_csr_to_coo.out", "crow_indices", far, ValueError),
        ("_fft_r2c.out", "dim", lambda dims: dims * 2, ValueError),
        ("_log_softmax_backward_data.out", "grad_output", shorter, ValueError),
        ("adaptive_max_pool2d_backward.grad_input", "indices", far, IndexError),
        ("avg_pool2d_backward.grad_input", "grad_output", shorter, ValueError),
        ("binary_cross_entropy_backward.grad_input", "target", lambda t: t[None], ValueError),
        ("linalg_ldl_solve.out", "pivots", lambda t: t * (t < 4) - (t == 4).int(), ValueError),
        ("lu_unpack.out", "LU_pivots", shorter, ValueError),
        ("max_pool3d_with_indices_backward.grad_input", "indices", lambda t: far(t.mT).contiguous().mT, IndexError),
        ("multi_margin_loss_backward.grad_input", "grad_output", lambda t: t.new_ones(0), ValueError),
        ("multilabel_margin_loss_forward.output", "input", lambda t: t[:0], ValueError),
        ("nll_loss2d_backward.grad_input", "grad_output", lambda t: t.new_ones(0), ValueError),
        ("nll_loss_backward.grad_input", "target", far, IndexError),
        ("reflection_pad2d_backward.grad_input", "grad_output", shorter, ValueError),
        ("slow_conv_transpose3d.out", "weight", lambda t: t[..., 1:], ValueError),
        ("smooth_l1_loss_backward.grad_input", "input", torch.Tensor.long, ValueError),
    ],
)  # fmt: skip
def test_the_error_names_the_argument_and_nothing_is_written(
    overload, name, change, error
):
    form = next(form for form in FORMS if form.overload == overload)
    function, given = getattr(ops, form.name), samples_of(overload)[0]
    if given[name] is None:
        given = samples_of(overload)[1]
    results = function(**given)
    results = results if type(results) is tuple else [results]
    given |= {p.name: t for p, t in zip(form.outputs, results, strict=True)}
    function(**given)  # The next call of this geometry would write directly.
    tensors = [t for t in given.values() if torch.is_tensor(t)]
    before = [t.clone() for t in tensors]
    with pytest.raises(error, match=f"{form.name}: `{name}` must"):
        function(**given | {name: change(given[name])})
    assert_close(tensors, before, rtol=0, atol=0, equal_nan=True)


def test_an_ignored_class_is_no_stray_index():
    x, classes = torch.rand(4, 3), torch.tensor([2, -100, 0, -100, 1, 1, -100, 7])
    for target in (classes[:4], classes[::2]):
        given = torch.ones(4), x, target, None, 0, -100, torch.ones(())
        expected = torch.ops.aten.nll_loss_backward(*given)
        assert_close(ops.nll_loss_backward(*given), expected)


def test_pivots_of_blocks_are_taken():
    matrix = torch.eye(4).flip(0)
    factors, pivots = torch.linalg.ldl_factor(matrix)
    assert (pivots < 0).all()
    assert_close(ops.linalg_ldl_solve(factors, pivots, matrix), torch.eye(4))
