"""Runs every listed overload against torch."""

import ast
import contextlib
import warnings
from pathlib import Path

import pytest
import torch

from infini import ops
from tests.harness.devices import GPU, NEEDS_GPU
from tests.harness.layouts import Placed
from tests.torch import samples
from tools.generator.aten import model, pin

NAMES, SCHEMAS = Path("ops/aten/names.toml"), Path("ops/aten/schemas.tsv")
OPERATORS = model.read(NAMES, SCHEMAS)
FORMS = [form for op in OPERATORS for form in op.forms if not form.composed]
# torch has an input in its place.
NEED_A_NAMED_OUTPUT = {"bernoulli.out", "max.unary_out", "min.unary_out"}


def each_tensor(function, value):
    if isinstance(value, dict):
        return {name: each_tensor(function, member) for name, member in value.items()}
    if isinstance(value, list):
        return [each_tensor(function, member) for member in value]
    return function(value) if torch.is_tensor(value) else value


def dense(tensor):
    return tensor if tensor.layout is torch.strided else tensor.to_dense()


def column_major(tensor):
    if tensor.layout is not torch.strided:
        return tensor
    order = list(range(tensor.dim()))[::-1]
    return tensor.permute(order).contiguous().permute(order)


def first_row(tensor):
    return (
        tensor[0]
        if tensor.dim() > 1
        and tensor.is_floating_point()
        and tensor.layout is torch.strided
        else tensor
    )


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


class Output:
    """A spoiled output between guard bytes."""

    def __init__(self, like, layout):
        self.placed = None
        if like.layout is not torch.strided:
            self.tensor = like.clone().zero_()
            return
        values = torch.view_as_real(like.resolve_conj()) if like.is_complex() else like
        values = torch.full_like(values, 101, device="cpu")
        if layout == "as_torch" or like.is_complex():
            self.tensor = torch.full_like(like, 101).resolve_conj()
        else:
            self.placed = Placed(values, like.device, layout)
            self.tensor = self.placed.argument
        self.geometry = self.tensor.data_ptr(), self.tensor.shape, self.tensor.stride()

    def read(self):
        if self.tensor.layout is torch.strided:
            now = self.tensor.data_ptr(), self.tensor.shape, self.tensor.stride()
            assert now == self.geometry, "the output was moved, resized or restrided"
        return self.placed.read() if self.placed else self.tensor


class Case:
    """One form with one sample."""

    def __init__(self, form, sample, device):
        self.form, self.sample, self.device = form, sample, device
        self.function = getattr(ops, form.name)
        self.after = self.fresh()
        torch.manual_seed(0)
        self.expected = as_tuple(
            pin.find(form.functional or form.overload)(**self.after)
        )

    def fresh(self):
        return each_tensor(lambda t: t.clone().to(self.device), self.sample)

    def run(self, call, outputs):
        """`call` gets the arguments by our names."""
        inputs = self.fresh()
        given = {"input" if name == "self" else name: v for name, v in inputs.items()}
        tensors = [output.tensor for output in outputs]
        given |= {p.name: t for p, t in zip(self.form.outputs, tensors, strict=False)}
        torch.manual_seed(0)
        results = as_tuple(call(given))
        if outputs:
            assert all(a is b for a, b in zip(results, tensors, strict=True))
            results = [output.read() for output in outputs]
        elif not self.form.outputs:
            assert results[0] is given["input"]
        torch.testing.assert_close(
            [*map(dense, results), *each_tensor(dense, self.tensors_of(inputs))],
            [
                *map(dense, self.expected),
                *each_tensor(dense, self.tensors_of(self.after)),
            ],
            equal_nan=True,
            check_device=False,
        )

    @staticmethod
    def tensors_of(arguments):
        return [value for value in arguments.values() if torch.is_tensor(value)]

    def by_position(self, function, given, **options):
        arguments = [
            given[p.name] if p.name in given else ast.literal_eval(p.default)
            for p in self.form.parameters
        ]
        if self.form.overload in NEED_A_NAMED_OUTPUT:
            options["out"] = arguments.pop()
        return function(*arguments, **options)

    def outputs(self, layout):
        return [
            Output(like, layout) for like in self.expected[: len(self.form.outputs)]
        ]

    def check(self):
        op_class = getattr(ops, model.class_name(self.form.name))

        def positional(given):
            return self.by_position(self.function, given, implementation_index=8)

        def planned(given):
            return self.by_position(self.by_position(op_class, given), given)

        op_class.clear_cache()
        # A geometry's first call takes another way than the later ones.
        for layout in ["as_torch", "contiguous", "every_other"]:
            for call in (positional, planned):
                self.run(call, self.outputs(layout))
        if self.form.outputs:
            left_out = {p.name: None for p in self.form.outputs}
            self.run(lambda given: self.function(**given, **left_out), [])
            self.check_never_resizes(positional)
            self.check_a_narrower_output()
        # torch does not always check that the tensors fit together.
        is_unary = len(self.tensors_of(self.sample)) == 1
        for change in [column_major, *[first_row] * is_unary]:
            try:
                variant = Case(self.form, each_tensor(change, self.sample), self.device)
            except (IndexError, RuntimeError, ValueError):
                continue  # torch does not take it.
            variant.check_twice()

    def check_twice(self):
        getattr(ops, model.class_name(self.form.name)).clear_cache()
        for _ in range(2):
            self.run(
                lambda given: self.by_position(self.function, given),
                self.outputs("as_torch"),
            )

    def check_a_narrower_output(self):
        """Whether or not it is refused, nothing around it may change."""
        like = self.expected[0]
        if like.dtype != torch.float32 or like.layout is not torch.strided:
            return
        outputs = [
            Output(like.half(), "contiguous"),
            *self.outputs("contiguous")[1:],
        ]
        with contextlib.suppress(AssertionError, RuntimeError, TypeError):
            self.run(lambda given: self.by_position(self.function, given), outputs)
        outputs[0].read()

    def check_never_resizes(self, call):
        for i, like in enumerate(self.expected):
            if like.layout is not torch.strided:
                continue
            for shape in [(like.numel() + 1,), (2, 0, 7)]:
                outputs = self.outputs("contiguous")
                outputs[i] = Output(like.new_empty(shape), "contiguous")
                name = self.form.outputs[i].name
                with pytest.raises(ValueError, match=f"`{name}` must have shape"):
                    self.run(call, outputs)
                assert all(o.placed.is_unchanged() for o in outputs if o.placed)


def cases_of(form, device):
    """Raises what torch raises for a sample."""
    names = {"self" if p.name == "input" else p.name for p in form.parameters}
    given = samples.samples(pin.find(form.overload))
    if form.overload == "bernoulli.float_out":  # Without `p`, it is the other form.
        given = [{"p": 0.5} | sample for sample in given]
    return [Case(form, s, device) for s in given if s.keys() - {"input"} <= names]


@pytest.mark.parametrize("device", ["cpu", pytest.param(GPU, marks=NEEDS_GPU)])
def test_every_overload_equals_torch(device, capsys):
    warnings.simplefilter("ignore")  # Many are deprecated.
    not_run, wrong = {}, {}
    for form in FORMS:
        label = f"{form.name} ({form.overload})"
        if device == "cpu" and form.overload in samples.UNRUNNABLE:
            not_run[label] = samples.UNRUNNABLE[form.overload]
            continue
        try:
            cases = cases_of(form, device)
        except (AttributeError, RuntimeError) as error:
            not_run[label] = f"torch says: {str(error).splitlines()[0][:120]}"
            continue
        try:
            assert cases
            for case in cases:
                case.check()
        except (Exception, pytest.fail.Exception) as error:
            wrong[label] = f"{type(error).__name__}: {error}"

    ran = len(FORMS) - len(not_run)
    with capsys.disabled():
        print(f"\n{ran} of {len(FORMS)} overloads ran on {device}. The others:")
        for label, reason in not_run.items():
            print(f"  {label}: {reason}")
    assert not wrong, "\n".join(f"{label}: {why}" for label, why in wrong.items())
    assert ran >= 0.9 * len(FORMS)


def test_the_package_has_each_operator_of_the_list():
    assert ops.aten_operators() == [op.name for op in OPERATORS]
    for op in OPERATORS:
        assert getattr(ops, op.name).__doc__.startswith(f"{op.name}(")
        assert getattr(ops, op.class_name).active_implementation_indices("cpu") == [8]


def test_the_pinned_schemas_are_torchs():
    pinned = SCHEMAS.read_text()
    if torch.__version__.partition("+")[0] not in pinned.partition("\n")[0]:
        pytest.skip(f"they are not from torch {torch.__version__}")
    assert pin.schemas(NAMES) == pinned
